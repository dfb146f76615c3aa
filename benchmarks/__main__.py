"""Measures every table of the manual again, and writes it into its page.

A page marks such a table with the script that prints it:

    <!-- timed: fits.py large -->
    ...
    <!-- end -->

A `timed` script runs alone. The `counted` ones, which measure seeded error rates, share the cores.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
MARKED = re.compile(r"<!-- (timed|counted): (.+?) -->\n(.*?)<!-- end -->", re.DOTALL)
INTERPRETERS = {"scorecards.py": ROOT / ".venv-adapters/bin/python"}  # which has JAX
ONE_CORE = {"OPENBLAS_NUM_THREADS": "1"}


class Table(NamedTuple):
    page: Path
    kind: str
    command: str

    def arguments(self):
        script, *options = map(os.path.expandvars, shlex.split(self.command))
        python = INTERPRETERS.get(script, sys.executable)
        if script.endswith(".py"):
            return [python, f"benchmarks/{script}", *options]
        return [python, "-m", f"benchmarks.{script}", *options]

    def measure(self):
        """The finished process and its seconds."""
        start, env = time.perf_counter(), os.environ | (ONE_CORE if self.kind == "counted" else {})
        done = subprocess.run(self.arguments(), capture_output=True, text=True, cwd=ROOT, env=env)
        return done, time.perf_counter() - start

    def write(self, printed):
        def renewed(match):
            if (match[1], match[2]) != (self.kind, self.command):
                return match[0]
            return f"<!-- {self.kind}: {self.command} -->\n\n{printed.strip()}\n\n<!-- end -->"

        self.page.write_text(MARKED.sub(renewed, self.page.read_text("utf-8")), "utf-8")


def tables():
    for page in sorted((ROOT / "docs").glob("*.md")):
        for kind, command, _ in MARKED.findall(page.read_text("utf-8")):
            yield Table(page, kind, command)


def renew(chosen, workers):
    """Yields each table whose script failed. What it printed is shown, and its page is left."""
    with ThreadPoolExecutor(workers) as pool:
        running = {pool.submit(table.measure): table for table in chosen}
        for future in as_completed(running):
            table, (done, seconds) = running[future], future.result()
            print(f"{seconds:6.0f} s  {table.page.name}: {table.command}", flush=True)
            if done.returncode:
                print(done.stdout, done.stderr[-2000:], sep="\n", flush=True)
                yield table
            else:
                table.write(done.stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="only tables whose mark or page has one of these")
    words = parser.parse_args().words or [""]
    chosen = [t for t in tables() if any(w in f"{t.page.name} {t.kind} {t.command}" for w in words)]
    failed = [
        *renew([table for table in chosen if table.kind == "counted"], os.cpu_count()),
        *renew([table for table in chosen if table.kind == "timed"], 1),
    ]
    if failed:
        sys.exit(f"Not measured: {'; '.join(table.command for table in failed)}")


if __name__ == "__main__":
    main()

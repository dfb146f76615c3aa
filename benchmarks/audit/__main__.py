"""Prints the tables of docs/audit.md. The exit status is 1 if any row misses its target."""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor

from benchmarks import audit
from benchmarks.audit import harness


def main() -> int:
    parser = argparse.ArgumentParser(description=audit.__doc__)
    parser.add_argument("parts", nargs="*", choices=audit.PARTS, help="(default: all)")
    parser.add_argument("--cells", default="", help="only the cells whose truth has this text")
    parser.add_argument("--effort", type=float, default=1.0, help="a factor on each cell's runs")
    parser.add_argument("--jobs", type=int, default=1, help="processes; no result depends on it")
    parser.add_argument("--times", action="store_true", help="each cell's CPU time, on stderr")
    args = parser.parse_args()
    # One thread to a worker, so that sums are taken in one order.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    missed, seconds = 0, 0.0
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
        tables = {
            part: [
                pool.submit(harness.audit, part, truth, args.effort)
                for truth in harness.cells_of(part)
                if args.cells in truth
            ]
            for part in args.parts or audit.PARTS
        }
        for at, (part, cells) in enumerate(item for item in tables.items() if item[1]):
            print("\n" * bool(at) + f"## {harness.heading(part)}\n\n{harness.HEADER}")
            for cell in cells:
                rows, took = cell.result()
                print(*rows, sep="\n", flush=True)
                missed, seconds = missed + sum(not row.met for row in rows), seconds + took
                if args.times:
                    print(f"{took:6.1f} s  {rows[0].truth}", file=sys.stderr)
    print(f"Rows that missed their target: {missed}. CPU time: {seconds:.0f} s.", file=sys.stderr)
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())

"""Prints the audit as Markdown. The exit status is 1 if any row misses its target."""

import argparse
import importlib
import pkgutil
import sys

from benchmarks import audit
from benchmarks.audit import harness

NOT_PARTS = {"harness", "__main__"}
PARTS = sorted({module.name for module in pkgutil.iter_modules(audit.__path__)} - NOT_PARTS)


def main() -> int:
    parser = argparse.ArgumentParser(description=audit.__doc__)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="(default: all)")
    parser.add_argument("--cells", default="", help="only the cells whose truth has this text")
    parser.add_argument("--effort", type=float, default=1.0, help="a factor on each cell's runs")
    args = parser.parse_args()
    missed = 0
    for name in args.parts or PARTS:
        part = importlib.import_module(f"benchmarks.audit.{name}")
        print(f"\n### {part.__doc__.splitlines()[0].rstrip('.')}\n\n{harness.HEADER}")
        for cell in part.cells():
            if args.cells in cell.truth:
                for row in harness.audit(cell, args.effort):
                    print(row, flush=True)
                    missed += not row.met
    print(f"\nRows that missed their target: {missed}.")
    return int(missed > 0)


sys.exit(main())

"""Every adapter on the sampler suite.

python benchmarks/scorecards.py [--samplers nutpie emcee ...] [--workers 2] [--keep FOLDER]

Needs the extras numpyro, blackjax and emcee. A cell gives the verdict, the error bound and, for a
pass, the ESS per 1,000 gradients. A second table gives ESS per second.
"""

import argparse
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

from veribayes import validation
from veribayes.parallel import map_tasks
from veribayes.validation.samplers.adapters import ADAPTERS

# Without gradients, larger targets take from many minutes to hours each.
WITHOUT_GRADIENTS = ("pymc-metropolis", "pymc-slice", "emcee")
LARGEST = 11


def score(task):
    sampler, target, folder = task
    path = folder / f"{sampler} {target}.csv"
    if not path.exists():
        validation.suite(sampler, target, seed=1).table.assign(sampler=sampler).to_csv(path)
    return pd.read_csv(path, index_col=0)


def cell(row):
    if row["verdict"] != "pass":
        return "error" if pd.isna(row["bound"]) else f"{MARKS[row['verdict']]} {row['bound']:.2g}"
    efficiency = 1000 * row["ess_per_gradient"]
    return f"pass {row['bound']:.2f}" + (
        "" if pd.isna(efficiency) else f" ({efficiency:.{int(efficiency < 10)}f})"
    )


MARKS = {"fail": "**fail**", "inconclusive": "?"}


def show(rows, cells, samplers):
    table = rows.assign(cell=cells).pivot(index="target", columns="sampler", values="cell")
    table = table.reindex(rows["target"].unique(), columns=samplers).fillna("not run").reset_index()
    lines = [table.columns, ["---"] * table.shape[1], *table.values]
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samplers", nargs="+", choices=ADAPTERS, default=list(ADAPTERS))
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="keep each result here, and reuse those found")
    args = parser.parse_args()
    pool = ProcessPoolExecutor(args.workers, get_context("spawn")) if args.workers > 1 else None
    with tempfile.TemporaryDirectory() as scratch, pool or nullcontext():
        folder = args.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        tasks = [
            (sampler, name, folder)
            for name, target in validation.targets().items()
            for sampler in args.samplers
            if sampler not in WITHOUT_GRADIENTS or target.dimension <= LARGEST
        ]
        rows = pd.concat(map_tasks(score, tasks, pool, "Scoring"), ignore_index=True)
    show(rows, rows.apply(cell, axis=1), args.samplers)
    show(
        rows,
        rows["ess_per_second"].map("{:,.0f}".format).where(rows["verdict"] == "pass", ""),
        args.samplers,
    )
    print(pd.crosstab(rows["sampler"], rows["verdict"]))
    for row in rows[rows["verdict"] == "fail"].itertuples():
        print(f"- {row.sampler}, {row.target}: {row.findings}")


if __name__ == "__main__":
    main()

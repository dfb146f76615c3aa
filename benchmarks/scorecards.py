"""Every adapter on the sampler suite.

python benchmarks/scorecards.py [--samplers nutpie emcee ...] [--targets coin wall ...]

Needs the extras numpyro, blackjax and emcee. A cell gives the verdict, the error bound and, for a
pass, the ESS per 1,000 gradients. All targets take a few hours.
"""

import argparse

import markdown_tables
import pandas as pd

from veribayes import validation
from veribayes.validation.samplers.adapters import ADAPTERS

TARGETS = [
    *("coin", "newcomb-raw", "eight-schools", "collinear", "wall", "rat-tumours"),
    *("mixture-unordered", "eight-schools-centred", "three-schools"),
]
# Without gradients, larger targets take from many minutes to hours each.
WITHOUT_GRADIENTS = ("pymc-metropolis", "pymc-slice", "emcee")
LARGEST = 11
MARKS = {"fail": "**fail**", "inconclusive": "?"}


def cell(sampler, target):
    if sampler in WITHOUT_GRADIENTS and target.dimension > LARGEST:
        return "not run"
    score = validation.suite(sampler, [target], seed=1).table.iloc[0]
    if pd.isna(score["bound"]):
        return "error"
    if score["verdict"] != "pass":
        return f"{MARKS[score['verdict']]} {score['bound']:.2g}"
    efficiency = 1000 * score["ess_per_gradient"]
    cost = "" if pd.isna(efficiency) else f" ({efficiency:.{int(efficiency < 10)}f})"
    return f"pass {score['bound']:.2f}{cost}"


def main():
    known = validation.targets()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samplers", nargs="+", choices=ADAPTERS, default=list(ADAPTERS))
    parser.add_argument("--targets", nargs="+", choices=known, default=TARGETS)
    args = parser.parse_args()
    markdown_tables.header("target", *args.samplers)
    for name in args.targets:
        markdown_tables.row(name, *(cell(sampler, known[name]) for sampler in args.samplers))


if __name__ == "__main__":
    main()

"""Pick the discoveries among many tests, from their z-scores or p-values.

The theoretical null is checked against the data. --details sets other methods side by side.
"""

from argparse import ArgumentParser, Namespace

import pandas as pd

from veribayes import analytic
from veribayes.analytic.evidence.effect_prior import ALTERNATIVES
from veribayes.display.result import Result
from veribayes.workflow.cli.options import add_file_options, read_columns


def add_options(parser: ArgumentParser) -> None:
    add_file_options(parser)
    scores = parser.add_mutually_exclusive_group(required=True)
    scores.add_argument("--z", metavar="COLUMN", help="the z-scores of all the tests")
    scores.add_argument("--p", metavar="COLUMN", help="the p-values of all the tests")
    scores.add_argument("--log10-p", metavar="COLUMN", help="-log10 p, or log10 p")
    option = parser.add_argument
    option("--labels", "--groups", metavar="COLUMN", help="the name of each test")
    option("--q", type=float, default=0.1, help="the false discovery rate to hold (default: 0.1)")
    option("--alternative", choices=ALTERNATIVES, default="two-sided", help="for z-scores")
    option(
        "--null",
        choices=["theoretical", "empirical"],
        help="take null scores as N(0, 1), or fit them to the central scores (default: the former, "
        "unless it seems too narrow)",
    )
    option("--tests", type=int, metavar="N", help="how many were made, if FILE has only the best")


def run(args: Namespace) -> Result:
    data = read_columns(
        args, numbers=["z"], p_values=["p"], log_p_values=["log10_p"], names=["labels"]
    )
    if (from_logarithms := data.pop("log10_p")) is not None:
        data["p"] = from_logarithms
    if data["labels"] is not None:  # a test with no name is called by its line
        named = zip(data["labels"], args.provenance.lines, strict=True)
        data["labels"] = [f"(line {line})" if pd.isna(name) else name for name, line in named]
    return analytic.false_discoveries(
        **data, q=args.q, alternative=args.alternative, null=args.null, tests=args.tests
    )

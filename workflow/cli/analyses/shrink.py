"""Improve the estimates of many groups by pulling them toward one another.

Name the columns of one kind of data: --successes and --trials, --counts, or --estimates and --se.
A prior is fitted to the groups, and the result is shown beside the full hierarchical fit.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from veribayes import analytic, inputs
from veribayes.analytic.empirical.empirical_bayes import METHODS, FittedPrior
from veribayes.display.result import Result
from veribayes.errors import InputError
from veribayes.workflow.cli.options import add_file_options, given, read_columns, refuse

FITTED = ("groups", "level", "plug_in_only")
# For each kind of data, named by its first column: its methods, and the options that each takes.
TAKES: dict[str, dict[str, tuple[str, ...]]] = {
    "successes": dict.fromkeys(map(str, METHODS), ("trials", *FITTED)),
    "counts": {
        **dict.fromkeys(map(str, METHODS), ("exposure", "frequencies", *FITTED)),
        "robbins": ("frequencies",),
    },
    "estimates": {
        **dict.fromkeys(map(str, METHODS), ("se", "sigma", *FITTED)),
        "james-stein": ("se", "sigma", "groups", "toward"),
    },
}


def add_options(parser: ArgumentParser) -> None:
    add_file_options(parser)
    kind = parser.add_mutually_exclusive_group(required=True).add_argument
    kind("--successes", metavar="COLUMN", help="binomial counts, for a Beta prior")
    kind("--counts", metavar="COLUMN", help="Poisson counts, for a Gamma prior")
    kind("--estimates", metavar="COLUMN", help="values with known errors, for a normal prior")
    option = parser.add_argument
    option("--trials", metavar="COLUMN", help="with --successes")
    option("--exposure", metavar="COLUMN", help="with --counts: the time or size (default: 1)")
    option("--frequencies", metavar="COLUMN", help="with --counts: how many units have each count")
    errors = parser.add_mutually_exclusive_group().add_argument
    errors("--se", metavar="COLUMN", help="with --estimates: their standard errors")
    errors("--sigma", type=float, metavar="NUMBER", help="with --estimates: one error for all")
    option("--groups", metavar="COLUMN", help="the name of each group")
    option(
        "--method",
        choices=[*METHODS, "james-stein", "robbins"],
        default="likelihood",
        help="james-stein is for estimates and robbins for counts (default: likelihood)",
    )
    option(
        "--toward", type=float, metavar="NUMBER", help="james-stein's target (default: the mean)"
    )
    full = parser.add_mutually_exclusive_group().add_argument
    full("--level", type=float, help="of the intervals (default: 0.95)")
    full("--plug-in-only", action="store_true", help="skip the full fit")


def run(args: Namespace) -> Result:
    kind = next(kind for kind in TAKES if getattr(args, kind) is not None)
    _check_options(args, kind)
    data = read_columns(
        args,
        counts=["successes", "trials", "counts", "frequencies"],
        numbers=["exposure", "estimates", "se"],
        labels=["groups"],
    )
    columns = {name: column for name, column in data.items() if column is not None}
    if args.sigma is not None:
        columns["se"] = inputs.positive("--sigma", args.sigma)
    if args.method == "robbins":
        return analytic.robbins(data["counts"], data["frequencies"])
    if args.method == "james-stein":
        toward: float | Literal["mean"] = "mean" if args.toward is None else args.toward
        moved = analytic.james_stein(
            data["estimates"], columns["se"], data["groups"], toward=toward
        )
        return replace(moved, subject=args.estimates)
    fitters: dict[str, Callable[..., FittedPrior]] = {
        "successes": analytic.fit_beta_prior,
        "counts": analytic.fit_gamma_prior,
        "estimates": analytic.fit_normal_prior,
    }
    subject = args.estimates or f"the rate of {getattr(args, kind)}"
    prior = replace(fitters[kind](**columns, method=args.method), subject=subject)
    if args.plug_in_only:
        return prior
    return prior.compare(**given(args, ["level"]))


def _check_options(args: Namespace, kind: str) -> None:
    if args.method not in TAKES[kind]:
        raise InputError(f"With --{kind}, --method must be one of {', '.join(TAKES[kind])}.")
    every = {name for methods in TAKES.values() for names in methods.values() for name in names}
    others = sorted(every - set(TAKES[kind][args.method]))
    refuse(args, others, f"does not go with --{kind} and --method {args.method}")
    if kind == "successes" and args.trials is None:
        raise InputError("--successes needs --trials.")
    if kind == "estimates" and args.se is None and args.sigma is None:
        raise InputError("--estimates needs their standard errors: --se COLUMN or --sigma NUMBER.")

"""A Bayesian t test: the Bayes factor, its robustness and the effect size.

Give one column (--x), two (--x and --y, perhaps --paired), or one column split by --groups.
Without a file, type the values, their summary (--n, --mean, --sd), or --t and --n.
"""

import math
from argparse import ArgumentParser, Namespace
from typing import Any

import pandas as pd

from veribayes import inputs
from veribayes.display.result import Result
from veribayes.errors import InputError
from veribayes.models.normal.ttest import TTest
from veribayes.workflow.cli import decision_options as shared
from veribayes.workflow.cli.options import add_file_options, read_columns

SUMMARY = ("n", "mean", "sd")


def add_options(parser: ArgumentParser) -> None:
    add_file_options(parser, required=False)
    option = parser.add_argument_group("the data").add_argument
    option("--x", metavar="COLUMN", help="the observations")
    option("--y", metavar="COLUMN", help="a second sample; the test is of x minus y")
    option("--paired", action="store_true", help="x and y are pairs")
    option("--groups", metavar="COLUMN", help="split x in two: the other group minus the control")
    option("--control", metavar="LEVEL", help="which value of --groups is the control")
    option("--pairs", metavar="COLUMN", help="with --groups: the subject that two rows share")
    option("--n", metavar="N[,N]", help="without a file: the size of each sample")
    option("--mean", metavar="X[,X]", help="with --n: each sample's mean")
    option("--sd", metavar="X[,X]", help="with --n: each sample's standard deviation")
    option("--t", type=float, metavar="X", help="with --n: a t statistic, for its Bayes factor")
    option = parser.add_argument_group("the test").add_argument
    option(
        "--mu", type=float, metavar="X", help="the mean or difference under the null (default 0)"
    )
    option("--sigma", type=float, metavar="X", help="the standard deviation, if it is known")
    option("--level", type=float, metavar="P", help="of the intervals (default 0.95)")
    option("--prior-null", type=float, metavar="P", help="P(null) before the data (default 0.5)")
    shared.add_effect_prior_options(parser)
    shared.add_rule_options(parser, monitor=True)


def run(args: Namespace) -> Result:
    if args.monitor:
        shared.refuse(args, ["level", "prior_null", "t"], "does not go with --monitor")
    else:
        shared.refuse(args, shared.RULE, "needs --monitor")
    if args.groups is None:
        shared.refuse(args, ["control", "pairs"], "needs --groups")
    data = _typed_in(args) if args.file is None else _read(args)
    model = TTest(**shared.given(args, ["paired", "mu", "sigma", *shared.EFFECT_PRIOR]) | data)
    if args.monitor:
        return model.monitor(shared.rule(args))
    if args.t is not None:
        return model.bayes_factor(**shared.given(args, ["prior_null"]))
    return model.report(**shared.given(args, ["level", "prior_null"]))


def _typed_in(args: Namespace) -> dict[str, Any]:
    shared.refuse(args, ["groups"], "needs a FILE")
    typed = shared.given(args, ["x", "y", *SUMMARY])
    data: dict[str, Any] = {name: shared.numbers(name, text) for name, text in typed.items()}
    if args.t is None:
        return data | {"missing": args.missing}
    shared.refuse(args, ["x", "y", "mean", "sd", "mu", "sigma", "level"], "does not go with --t")
    if "n" not in data:
        raise InputError("--t needs --n: the size of the sample, or of the two samples.")
    sizes = [inputs.whole("n", size, least=1) for size in data["n"]]
    mean = inputs.number("t", args.t) * math.sqrt(sum(1 / size for size in sizes))
    return {"n": sizes, "mean": [mean] + [0] * (len(sizes) - 1), "sd": [1] * len(sizes)}


def _read(args: Namespace) -> dict[str, Any]:
    shared.refuse(args, [*SUMMARY, "t"], "is typed in, and does not go with a FILE")
    if args.x is None:
        raise InputError("Name the column of the observations with --x.")
    if args.groups is not None:
        return _split(args)
    missing = args.missing
    if missing == "drop" and args.y is not None and not args.paired:
        args.missing = "keep"  # a gap in one sample must not cost the other its value
    return read_columns(args, numbers=["x", "y"]) | {"missing": missing}


def _split(args: Namespace) -> dict[str, Any]:
    shared.refuse(args, ["y"], "does not go with --groups")
    if args.paired and args.pairs is None:
        raise InputError("With --groups, name the column that matches the rows: --pairs COLUMN.")
    columns = read_columns(args, numbers=["x"], arms=["groups"], labels=["pairs"])
    x, treated = columns["x"], columns["groups"]
    if treated.all() or not treated.any():
        raise InputError(f"Column {args.groups!r} must name two groups, but has one.")
    if args.pairs is None:
        return {"x": x[treated], "y": x[~treated]}
    rows = pd.DataFrame({"pair": columns["pairs"], "treated": treated, "x": x})
    data = inputs.Columns(pairs=rows["pair"])
    data.require("pairs", ~rows.duplicated(["pair", "treated"]).to_numpy(), "occur once in a group")
    if args.missing == "raise":
        whole = rows.duplicated("pair", keep=False).to_numpy()
        data.require("pairs", whole, 'occur in both groups (or give missing="drop")')
    wide = rows.pivot(index="pair", columns="treated", values="x").loc[rows["pair"].unique()]
    return {"x": wide[True], "y": wide[False], "paired": True, "missing": args.missing}

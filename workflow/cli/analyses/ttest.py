"""A Bayesian t test: the difference, its Bayes factor and the effect size.

Give one column (--x), two (--x and --y, perhaps --paired), or one column split by --groups.
Without a file, type the values, their summary (--n, --mean, --sd), or --t and --n.
"""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Hashable

import numpy as np
import pandas as pd
import polars as pl

from veribayes import inputs
from veribayes.arms import find_arm, require_control
from veribayes.arrays import Array
from veribayes.display.result import Result
from veribayes.display.words import counted, in_a_row, labelled
from veribayes.errors import InputError, Option
from veribayes.models.normal.ttest import TTest
from veribayes.workflow.cli import decision_options as shared
from veribayes.workflow.cli.options import (
    Given,
    add_file_options,
    given,
    read_columns,
    refuse,
    typed_in,
)
from veribayes.workflow.tables import labels

SUMMARY = ("n", "mean", "sd")


def add_options(parser: ArgumentParser) -> None:
    add_file_options(parser, required=False)
    option = parser.add_argument_group("the data").add_argument
    option("--x", metavar="COLUMN", help="the observations")
    option("--y", metavar="COLUMN", help="a second sample; the test is of x minus y")
    option("--paired", action="store_true", help="x and y are pairs")
    option("--groups", metavar="COLUMN", help="split x: the test is of treatment minus control")
    option("--control", metavar="LEVEL", help="which value of --groups is the control")
    option("--treatment", metavar="LEVEL", help="and which is compared with it, if there are more")
    option("--pairs", metavar="COLUMN", help="with --groups: the subject that two rows share")
    option("--n", metavar="N[,N]", help="without a file: the size of each sample")
    option("--mean", metavar="X[,X]", help="with --n: each sample's mean")
    option("--sd", metavar="X[,X]", help="with --n: each sample's standard deviation")
    option("--t", type=float, metavar="X", help="with --n: a t statistic, for its Bayes factor")
    option = parser.add_argument_group("the test").add_argument
    option("--mu", type=float, metavar="X", help="the mean or difference under the null (0)")
    option("--sigma", type=float, metavar="X", help="the standard deviation, if it is known")
    option("--variances", choices=["auto", "equal", "separate"], help="of two samples (auto)")
    option("--level", type=float, metavar="P", help="of the intervals (default 0.95)")
    option("--prior-null", type=float, metavar="P", help="P(null) before the data (default 0.5)")
    shared.add_effect_prior_options(parser)
    shared.add_rule_options(parser, monitor=True)


def run(args: Namespace) -> Result:
    if args.monitor:
        refuse(args, ["level", "prior_null", "t"], "does not go with --monitor")
    else:
        refuse(args, shared.RULE, "needs --monitor")
    if args.groups is None:
        refuse(args, ["control", "treatment", "pairs"], "needs --groups")
    data, names = (_typed_in(args), {}) if args.file is None else _read(args)
    options = given(args, ["paired", "mu", "sigma", "variances", *shared.EFFECT_PRIOR])
    model = TTest(**options | data)
    model = model.with_source(names, model.dropped)
    if args.monitor:
        return model.monitor(shared.rule(args))
    if args.t is not None:
        return model.bayes_factor(**given(args, ["prior_null"]))
    return model.report(**given(args, ["level", "prior_null"]))


def _typed_in(args: Namespace) -> Given:
    refuse(args, ["groups"], "needs a FILE")
    data = typed_in(args, numbers=["x", "y", *SUMMARY])
    if args.t is None:
        return data | {"missing": args.missing}
    others = ["x", "y", "mean", "sd", "mu", "sigma", "level", "variances"]
    refuse(args, others, "does not go with --t")
    if "n" not in data:
        raise InputError("--t needs --n: the size of the sample, or of the two samples.")
    sizes = [inputs.whole("n", size, least=1) for size in data["n"]]
    mean = inputs.number("t", args.t) * math.sqrt(sum(1 / size for size in sizes))
    return {"n": sizes, "mean": [mean] + [0] * (len(sizes) - 1), "sd": [1] * len(sizes)}


def _read(args: Namespace) -> tuple[Given, dict[str, str]]:
    """The data, and the user's names for them."""
    refuse(args, [*SUMMARY, "t"], "is typed in, and does not go with a FILE")
    if args.x is None:
        raise InputError("Name the column of the observations with --x.")
    if args.groups is not None:
        return _split(args)
    missing = args.missing
    if missing == "drop" and args.y is not None and not args.paired:
        args.missing = "keep"  # a gap in one sample must not cost the other its value
    columns = read_columns(args, numbers=["x", "y"])
    return columns | {"missing": missing}, given(args, ["x", "y"])


def _split(args: Namespace) -> tuple[Given, dict[str, str]]:
    refuse(args, ["y"], "does not go with --groups")
    if args.paired and args.pairs is None:
        raise InputError("With --groups, name the column that matches the rows: --pairs COLUMN.")
    if args.similar_labels == "raise":  # with two groups, Control and control can only be one
        args.similar_labels = "merge"
    columns = read_columns(args, numbers=["x"], labels=["groups", "pairs"])
    x, groups = columns["x"], columns["groups"]
    known = _in_a_group(args, groups)
    treatment, control = _chosen(args, list(pd.unique(groups[known])))
    treated = groups == treatment
    used = treated | (groups == control)
    if others := int((known & ~used).sum()):
        args.provenance.remarks.append(f"Left out {counted(others, 'row')} of other groups.")
    names = {"x": labelled(treatment, args.groups), "y": labelled(control, args.groups)}
    names["outcome"] = args.x
    if args.pairs is None:
        return {"x": x[treated], "y": x[used & ~treated]}, names
    rows = pd.DataFrame({"pair": columns["pairs"], "group": groups, "x": x})
    data = inputs.Columns(pairs=rows["pair"])
    repeated = rows.duplicated(["pair", "group"]).to_numpy()
    data.require("pairs", ~(used & repeated), "occur once in a group")
    if args.missing == "raise":
        whole = rows.assign(used=used).duplicated(["pair", "used"], keep=False).to_numpy()
        remedy = " Leave such pairs out with ", Option("missing", "drop"), "."
        data.require("pairs", whole | ~used, "occur in both groups", *remedy)
    rows = rows[used]
    wide = rows.pivot(index="pair", columns="group", values="x").loc[rows["pair"].unique()]
    pairs = {"x": wide[treatment], "y": wide[control], "paired": True, "missing": args.missing}
    return pairs, names


def _in_a_group(args: Namespace, groups: Array) -> Array:
    """Which rows have a group. "NA" or "none" is no group, unless one of two or asked for."""
    levels = pl.Series(pd.unique(groups), dtype=pl.String)
    if len(levels) == 2 and args.control is not None:
        return np.ones(len(groups), bool)
    marks = set(levels.filter(labels.is_missing(levels))) - {args.control, args.treatment}
    known: Array = ~pd.Series(groups).isin(marks).to_numpy()
    if args.missing == "raise":
        remedy = " Leave such rows out with ", Option("missing", "drop"), "."
        inputs.Columns(groups=groups).require("groups", known, "name a group", *remedy)
    args.provenance.dropped += int((~known).sum())
    args.provenance.rows -= int((~known).sum())
    return known


def _chosen(args: Namespace, groups: list[Hashable]) -> tuple[Hashable, Hashable]:
    """The treatment and the control."""
    if len(groups) < 2:
        raise InputError(f"Column {args.groups!r} must name two groups, but has one.")
    if args.treatment is not None:
        treatment = groups.pop(find_arm(groups, args.treatment, "treatment"))
        alone = len(groups) == 1 and args.control is None
        return treatment, groups[0 if alone else require_control(groups, args.control)]
    if len(groups) > 2:
        raise InputError(
            f"Column {args.groups!r} has the groups {in_a_row(sorted(map(str, groups)), 8)}. "
            "Choose two, with ",
            Option("treatment"),
            " and ",
            Option("control"),
            ".",
        )
    control = groups.pop(require_control(groups, args.control))
    return groups[0], control

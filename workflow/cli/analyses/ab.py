"""Compare the success rates of two or more arms: P(best), expected loss, lift, stop or continue.

FILE has counts, or a row for each user if --trials is left out. Without a file, type the values:
veribayes ab --successes 120,150 --trials 1000,1000 --groups old,new
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from veribayes.analytic.evidence.effect_prior import ALTERNATIVES
from veribayes.display.result import Result
from veribayes.errors import InputError
from veribayes.models.counts.proportions import Proportions
from veribayes.workflow.building.from_table import build
from veribayes.workflow.cli import decision_options as shared
from veribayes.workflow.cli.options import add_file_options, read_columns, reading_settings
from veribayes.workflow.tables.labels import as_written

COMPARISON = ("level", "rope", "epsilon")


def add_options(parser: ArgumentParser) -> None:
    add_file_options(parser, required=False)
    option = parser.add_argument
    option("--successes", metavar="COLUMN", required=True, help="counts, or yes/no for each user")
    option("--trials", metavar="COLUMN", help="leave out if each row is one user")
    option("--groups", metavar="COLUMN", help="each row's arm")
    option("--periods", metavar="COLUMN", help="with --monitor: each row's day or batch")
    option("--control", metavar="ARM", help="by default control, A or 0, else the first arm")
    option("--level", type=float, metavar="P", help="of the intervals (default 0.95)")
    option(
        "--rope",
        type=float,
        nargs="+",
        action="extend",
        metavar="D",
        help="differences that count as none",
    )
    option("--epsilon", type=float, metavar="E", help="the loss in rate that does not matter")
    option("--bayes-factor", action="store_true", help="test whether the rates differ at all")
    option("--alternative", choices=ALTERNATIVES, help="with --bayes-factor, for two arms")
    shared.add_rate_options(parser)
    shared.add_rule_options(parser, monitor=True)


def run(args: Namespace) -> Result:
    if args.bayes_factor:
        others = [*COMPARISON, "monitor", "looks", "lower_is_better"]
        shared.refuse(args, others, "does not go with --bayes-factor")
    else:
        shared.refuse(args, ["alternative"], "needs --bayes-factor")
    if args.monitor:
        shared.refuse(args, COMPARISON, "does not go with --monitor, whose rule has --bound")
    else:
        names = [name for name in (*shared.RULE, "periods") if name != "looks"]
        shared.refuse(args, names, "needs --monitor")
    options = shared.given(args, ["prior", "control"])
    if args.file is not None and args.trials is None and args.groups is None:
        raise InputError("Name each user's arm with --groups, or the totals with --trials.")
    if args.file is not None and not args.monitor:  # the order does not matter, so the rows stream
        options |= shared.given(args, ["successes", "trials", "groups"]) | reading_settings(args)
        model = build(Proportions, args.file, options, args.provenance, sum_rows=False)
        args.provenance.dropped = model.dropped
    else:
        columns = _typed_in(args) if args.file is None else _read(args)
        periods = columns.pop("periods", None)
        if "control" in options:
            options["control"] = as_written(options["control"], columns.get("groups", ()))
        model = Proportions(**columns, **options)
    if args.monitor:
        return model.monitor(
            shared.rule(args), periods=periods, lower_is_better=args.lower_is_better
        )
    if args.bayes_factor:
        return model.bayes_factor(**shared.given(args, ["alternative"]))
    return model.compare(**shared.given(args, [*COMPARISON, "looks", "lower_is_better"]))


def _read(args: Namespace) -> dict[str, Any]:
    labels = ["groups", "periods"]
    if args.trials is not None:
        return read_columns(args, counts=["successes", "trials"], labels=labels)
    return read_columns(args, flags=["successes"], labels=labels)


def _typed_in(args: Namespace) -> dict[str, Any]:
    counts = shared.given(args, ["successes", "trials"])
    labels = shared.given(args, ["groups", "periods"])
    columns: dict[str, Any] = {name: shared.numbers(name, text) for name, text in counts.items()}
    arms = len(columns["successes"])
    lettered = {"groups": list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:arms])} if arms <= 26 else {}
    typed = {name: [label.strip() for label in text.split(",")] for name, text in labels.items()}
    return columns | lettered | typed

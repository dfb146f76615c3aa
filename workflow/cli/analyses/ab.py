"""Compare the arms of an A/B/n test: which is best, by how much, and whether to stop.

For conversion, give --successes: counts out of --trials, or a yes or no for each user.
For revenue, counts or several metrics, give --outcome, with a row for each user.
Without a file, type the values: veribayes ab --successes 120,150 --trials 1000 --groups old,new
"""

from argparse import ArgumentParser, Namespace
from string import ascii_uppercase
from typing import TYPE_CHECKING

from veribayes.analytic.evidence.effect_prior import ALTERNATIVES
from veribayes.display.result import Result
from veribayes.errors import InputError
from veribayes.workflow.cli import decision_options as shared
from veribayes.workflow.cli.options import (
    SEVERAL,
    add_file_options,
    given,
    read_columns,
    reading_options,
    refuse,
    typed_in,
)
from veribayes.workflow.experiments.ab_test import analyse
from veribayes.workflow.experiments.reading import Columns, read_cells
from veribayes.workflow.tables import Settings

if TYPE_CHECKING:
    from veribayes.models.counts.proportions import Proportions

COMPARISON = ("level", "rope", "epsilon")
MODEL = ("prior", "control", "split", "dispersion")
COLUMNS = ("successes", "trials", "groups", "periods")


def add_options(parser: ArgumentParser) -> None:
    add_file_options(parser, required=False)
    option = parser.add_argument_group("the data").add_argument
    option("--groups", metavar="COLUMN", help="each row's arm")
    option("--control", metavar="ARM", help="by default its name tells, such as control, old or A")
    option("--split", metavar="PLAN", help="even (default), any, or shares such as 90,10")
    option("--successes", metavar="COLUMN", help="counts, or yes/no for each user")
    option("--trials", metavar="COLUMN", help="leave out if each row is one user")
    option("--periods", metavar="COLUMN", help="with --successes: each row's day or batch")
    option("--outcome", metavar="COLUMN", help="a number for each user, or several", **SEVERAL)
    option("--covariate", metavar="COLUMN", help="measured before the test began", **SEVERAL)
    option("--segments", metavar="COLUMN", help="by which the effect may vary", **SEVERAL)
    option = parser.add_argument_group("the comparison").add_argument
    option("--level", type=float, metavar="P", help="of the intervals (default 0.95)")
    option("--rope", type=float, metavar="D", help="differences that count as none", **SEVERAL)
    option("--epsilon", type=float, metavar="E", help="the expected loss at which to stop")
    option("--dispersion", type=float, metavar="X", help="trials that count as one; 1 for binomial")
    option("--bayes-factor", action="store_true", help="test whether the rates differ at all")
    option("--alternative", choices=ALTERNATIVES, help="with --bayes-factor, for two arms")
    shared.add_rate_options(parser)
    shared.add_rule_options(parser, monitor=True)


def run(args: Namespace) -> Result:
    if args.outcome is not None:
        return _outcomes(args)
    refuse(args, ["covariate", "segments"], "needs --outcome, which may be a yes or no too")
    if args.successes is None:
        raise InputError("Name what is compared: --successes for a rate, or else --outcome.")
    if args.bayes_factor:
        others = [*COMPARISON, "monitor", "looks", "lower_is_better"]
        refuse(args, others, "does not go with --bayes-factor")
    else:
        refuse(args, ["alternative"], "needs --bayes-factor")
    if args.monitor:
        refuse(args, COMPARISON, "does not go with --monitor, whose rule has --bound")
        return _model(args).monitor(shared.rule(args), lower_is_better=args.lower_is_better)
    refuse(args, [name for name in shared.RULE if name != "looks"], "needs --monitor")
    if args.bayes_factor:
        return _model(args).bayes_factor(**given(args, ["alternative"]))
    return _model(args).compare(**given(args, [*COMPARISON, "looks", "lower_is_better"]))


def _outcomes(args: Namespace) -> Result:
    for_rates = ["successes", "trials", "periods", "prior", "dispersion", "alternative"]
    for_rates += ["bayes_factor", "monitor", *shared.RULE]
    refuse(args, for_rates, "does not go with --outcome")
    if args.file is None or args.groups is None:
        raise InputError("--outcome needs a FILE with a row for each user, and their --groups.")
    columns = Columns.of(args.outcome, args.groups, args.covariate, args.segments)
    settings = Settings.of(reading_options(args))
    cells = read_cells(args.file, columns, settings, args.provenance)
    options = given(args, [*COMPARISON, "control", "split", "lower_is_better"])
    return analyse(cells, columns, **options)


def _model(args: Namespace) -> "Proportions":
    # The models load xarray, which --outcome can do without.
    from veribayes.models.counts.proportions import Proportions
    from veribayes.workflow.building.from_table import build

    options = given(args, MODEL)
    if args.file is None:
        columns = typed_in(args, numbers=["successes", "trials"], labels=["groups", "periods"])
        if (arms := len(columns["successes"])) <= len(ascii_uppercase):
            columns.setdefault("groups", list(ascii_uppercase[:arms]))
        return Proportions(**columns, **options)
    if args.trials is None and args.groups is None:
        raise InputError("Name each user's arm with --groups, or the totals with --trials.")
    if args.monitor and args.trials is None:  # the order of the users matters, so they are kept
        columns = read_columns(args, flags=["successes"], labels=["groups", "periods"])
        return Proportions(**columns, **options)
    options |= given(args, COLUMNS) | reading_options(args)
    return build(Proportions, args.file, options, args.provenance, sum_rows=False)

"""Options that the commands ab, ttest and design share."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields

from veribayes.analytic.evidence.effect_prior import ALTERNATIVES, FAMILIES
from veribayes.analytic.sequential.stopping import CRITERIA, SHAPES, StoppingRule
from veribayes.workflow.cli.options import given

RULE = tuple(field.name for field in fields(StoppingRule))
EFFECT_PRIOR = ("prior", "scale", "location", "alternative")
PRIOR_OF_RATES = (
    "of each rate: uniform, jeffreys or 'beta(a, b)', and with data one for each arm, as in "
    "'old=beta(20, 80); new=uniform' (default: centred on the pooled rate)"
)


def add_rule_options(parser: ArgumentParser, *, monitor: bool) -> None:
    option = parser.add_argument_group("the stopping rule").add_argument
    if monitor:
        option("--monitor", action="store_true", help="apply the rule to the rows, in their order")
    option("--by", choices=CRITERIA, help="what the rule watches (default bayes-factor)")
    option("--bound", type=float, metavar="X", help="a Bayes factor (10), a level (0.95) or a loss")
    option("--null-bound", type=float, metavar="X", help="stop for the null at 1/X; inf for never")
    option("--shape", choices=SHAPES, help="of an interval or probability bound (default pocock)")
    option("--min-n", type=int, metavar="N", help="per group, at the first look (default 20)")
    option("--max-n", type=int, metavar="N", help="at the last look")
    option("--every", type=int, metavar="N", help="look after each N more per group")
    option("--looks", type=int, metavar="N", help="look N times, evenly spaced")


def add_effect_prior_options(parser: ArgumentParser) -> None:
    option = parser.add_argument_group("the prior on the effect size").add_argument
    option("--prior", metavar="FAMILY", help=f"{', '.join(FAMILIES)} (default cauchy)")
    option("--scale", type=float, metavar="X", help="in standard deviations (default 0.707)")
    option("--location", type=float, metavar="X", help="its centre (default 0)")
    option("--alternative", choices=ALTERNATIVES, help="(default two-sided)")


def add_rate_options(parser: ArgumentParser) -> None:
    option = parser.add_argument
    option("--prior", help=PRIOR_OF_RATES)
    option("--lower-is-better", action="store_true", help="for rates of errors, churn and the like")


def rule(args: Namespace) -> StoppingRule:
    return StoppingRule(**given(args, RULE))

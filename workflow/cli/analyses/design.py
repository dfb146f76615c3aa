"""Simulate a sequential test before running it: its power, false positives and sample sizes.

With --power in place of --max-n, the size is solved for that power.
With --alpha, the bound is solved for that false-positive rate.
"""

from argparse import ArgumentParser, Namespace

from veribayes.analytic.sequential.sequential_design import design_proportions, design_ttest
from veribayes.display.result import Result
from veribayes.workflow.cli import decision_options as shared
from veribayes.workflow.cli.options import given, typed_numbers, workers


def add_options(parser: ArgumentParser) -> None:
    tests = parser.add_subparsers(title="tests", metavar="TEST", dest="test", required=True)
    means = tests.add_parser("ttest", help="a test of means", description=__doc__)
    option = means.add_argument
    option("--effect", type=float, required=True, metavar="D", help="in standard deviations")
    option("--groups", type=int, choices=[1, 2], help="1 for one sample or pairs (default 2)")
    option("--sd", type=float, metavar="X", help="the unit of a loss and of the bias (default 1)")
    option("--known-sigma", action="store_true", help="a z test")
    shared.add_effect_prior_options(means)

    arms = tests.add_parser("ab", help="an A/B/n test", description=__doc__)
    arms.add_argument("--rates", required=True, metavar="P,P", help="true rates, the control first")
    shared.add_rate_options(arms)

    for test in (means, arms):
        shared.add_rule_options(test, monitor=False)
        option = test.add_argument_group("the simulation").add_argument
        option("--power", type=float, metavar="P", help="the power to solve --max-n for")
        option("--alpha", type=float, metavar="P", help="the false-positive rate to solve for")
        option("--experiments", type=int, metavar="N", help="for each hypothesis (default 10000)")
        option("--seed", type=int, default=0, metavar="N", help="(default 0)")
        option("--workers", type=int, default=1, metavar="N", help="processes (default 1)")


def run(args: Namespace) -> Result:
    rule, options = shared.rule(args), given(args, ["power", "alpha", "experiments", "seed"])
    with workers(args.workers) as executor:
        if args.test == "ab":
            options |= given(args, ["prior", "lower_is_better"])
            rates = typed_numbers("rates", args.rates)
            return design_proportions(rule, rates, executor=executor, **options)
        options |= given(args, ["groups", "sd", "known_sigma", *shared.EFFECT_PRIOR])
        return design_ttest(rule, args.effect, executor=executor, **options)

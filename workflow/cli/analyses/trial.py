"""Estimate a treatment's effect in a trial at several sites.

The answer is the average effect over the trial's subjects; then come that in the population of
sites, and that at a new site. The outcome is a number, or a yes or a no.
"""

from argparse import ArgumentParser, Namespace

from veribayes.display.result import Result
from veribayes.workflow.cli.options import SEVERAL, add_file_options, given, reading_options
from veribayes.workflow.studies.trial import trial_effects


def add_options(parser: ArgumentParser) -> None:
    add_file_options(parser)
    option = parser.add_argument
    option("--outcome", metavar="COLUMN", required=True, help="a number, or a yes or a no")
    option("--treated", metavar="COLUMN", required=True, help="each subject's arm")
    option("--groups", metavar="COLUMN", required=True, help="each subject's site")
    option("--covariates", metavar="COLUMN", help="known at baseline", **SEVERAL)
    option("--trials", metavar="COLUMN", help="the subjects in a row, if --outcome counts events")
    option("--control", metavar="LEVEL", help="which value of --treated is the control")
    option("--spread-prior", metavar="PRIOR", help="on the effect's sd between sites")


def run(args: Namespace) -> Result:
    options = given(args, ["outcome", "treated", "groups", "covariates", "trials", "spread_prior"])
    return trial_effects(args.file, **options, record=args.provenance, **reading_options(args))

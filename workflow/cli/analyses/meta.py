"""Pool studies in a random-effects meta-analysis, with a forest plot in --report.

Give each study's estimate and its precision, its 2×2 table, or each arm's n, mean and sd.
"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace

from veribayes.display.result import Result
from veribayes.workflow import tables
from veribayes.workflow.cli.options import (
    SAMPLING,
    SEVERAL,
    add_file_options,
    add_sampling_options,
    given,
    reading_options,
)
from veribayes.workflow.meta.analysis import meta
from veribayes.workflow.meta.effects import COUNTED, MEASURED
from veribayes.workflow.meta.request import ESTIMATES, PAIRS

ARMS = ("TREATED", "CONTROL")
CHOICES = ("confidence", "ratios", "log_ratios", "measure", "groups", "repeats", "moderators")


def add_options(parser: ArgumentParser) -> None:
    add_file_options(parser)
    option = parser.add_argument_group("from estimates").add_argument
    option("--estimates", metavar="COLUMN", help="each study's estimate")
    option("--se", metavar="COLUMN", help="its standard error; for a ratio, that of its log")
    option("--variances", metavar="COLUMN", help="or its variance")
    option("--lower", metavar="COLUMN", help="or the ends of its confidence interval")
    option("--upper", metavar="COLUMN")
    option("--confidence", type=float, default=0.95, metavar="LEVEL", help="of that (default 0.95)")
    option("--ratios", action=BooleanOptionalAction, help="the estimates are odds or other ratios")
    option("--log-ratios", action="store_true", help="they are natural logarithms of ratios")
    option = parser.add_argument_group("from two arms, with a column for each").add_argument
    option("--events", nargs=2, metavar=ARMS, help="with --n or --non-events")
    option("--non-events", nargs=2, metavar=ARMS)
    option("--n", nargs=2, metavar=ARMS, help="the arms' sizes")
    option("--means", nargs=2, metavar=ARMS, help="with --sds and --n")
    option("--sds", nargs=2, metavar=ARMS)
    option("--measure", choices=[*COUNTED, *MEASURED], help="(default odds-ratio, mean-difference)")
    option = parser.add_argument_group("the model").add_argument
    option("--groups", metavar="COLUMN", help="each row's study")
    option("--repeats", choices=["nested", "separate"], help="what rows with one name are")
    option("--moderators", default=[], metavar="COLUMN", help="or terms", **SEVERAL)
    option("--mean-prior", metavar="PRIOR", help="of mu: flat or normal(mean, sd)")
    option("--spread-prior", metavar="PRIOR", help="of tau: flat, half-normal(s) or half-cauchy(s)")
    add_sampling_options(parser)


def run(args: Namespace) -> Result:
    names = (*ESTIMATES, *PAIRS, *CHOICES, "mean_prior", "spread_prior", "exact")
    return meta(
        args.file,
        reading=tables.Settings.of(reading_options(args)),
        record=args.provenance,
        **{name: getattr(args, name) for name in names},
        **given(args, SAMPLING),
    )

"""Ask whether a saved fit's model suits its data, and what its intervals are worth if not."""

from argparse import ArgumentParser, Namespace

from veribayes.display.result import Result
from veribayes.validation.criticism.misspecification import criticise
from veribayes.workflow.fit.loading import load


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a fit that was saved with --save")
    parser.add_argument("--level", type=float, default=0.95, help="of the intervals (default 0.95)")


def run(args: Namespace) -> Result:
    return criticise(load(args.file), args.level)

"""Show a fit that was saved with --save or fit.save, or make its report."""

from argparse import ArgumentParser, Namespace

from veribayes.display.result import Result
from veribayes.workflow.fit.loading import load


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a saved fit")


def run(args: Namespace) -> Result:
    return load(args.file)

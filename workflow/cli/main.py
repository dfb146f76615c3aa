"""The entry point of the command line.

Only the chosen command's module is imported, so that `--help` starts at once.
"""

import argparse
import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from veribayes.workflow.cli.commands import COMMANDS

INTERRUPTED, BROKEN_PIPE = 130, 141


class CommandParser(argparse.ArgumentParser):
    """The parser of a command or of its subcommands, with the options that all of them take."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**{"allow_abbrev": False, **settings})
        # argparse alone would take the values -3,8 and -1e3 for options.
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf)")
        output = self.add_argument_group("output", argument_default=argparse.SUPPRESS)
        output.add_argument("--details", action="store_true", help="also print the diagnostics")
        output.add_argument("--json", action="store_true", help="print one JSON object")
        output.add_argument("--report", metavar="FILE", help="write a web page with the plots")
        output.add_argument("--csv", metavar="FILE", help="write the main table, with every row")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may not fit the locale's encoding
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        args = _parse(list(sys.argv[1:] if argv is None else argv))
        from veribayes.workflow.cli.running import run

        status = run(args)
        sys.stdout.flush()
    except SystemExit as stop:  # from argparse, which has said why
        return int(stop.code or 0)
    except KeyboardInterrupt:
        print("veribayes: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    return status


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="veribayes",
        description="Bayesian models that check their own answers.",
        epilog="Exit status: 0 done, 1 the verdict is not pass, 2 bad input.",
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(
        title="commands", metavar="COMMAND", required=True, parser_class=CommandParser
    )
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if argv[:1] == [name]:
            module = import_module(f"veribayes.workflow.cli.{module_name}")
            command.description = module.__doc__
            command.set_defaults(run=module.run)
            module.add_options(command)
    return parser.parse_args(argv or ["--help"], argparse.Namespace(argv=argv))

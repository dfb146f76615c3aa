"""The entry point of the command line.

Only the chosen command's module is imported, so that `--help` starts at once.
"""

import argparse
import atexit
import gc
import io
import os
import re
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

from veribayes.errors import NumericalError
from veribayes.workflow.cli.commands import COMMANDS

CANNOT_RUN, OUR_FAULT, INTERRUPTED, BROKEN_PIPE = 2, 3, 130, 141
STATUSES = (
    "Exit status: 0 done; 1 the verdict is not pass; 2 bad input, or a file cannot be read or "
    "written; 3 a fault of veribayes; 130 interrupted."
)


class CommandParser(argparse.ArgumentParser):
    """The parser of a command or of its subcommands, with the options that all of them take."""

    def __init__(self, **settings: Any) -> None:  # argparse's own, which vary by version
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
    if argv is None:  # searching the libraries for garbage would take a third of a short run
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label may not fit the locale's encoding
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        status = _run(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _stop(INTERRUPTED, "interrupted")
    except BrokenPipeError:
        return _stop(BROKEN_PIPE)
    except MemoryError:
        return _stop(CANNOT_RUN, "There is not enough memory for this much data.")
    except OSError as error:
        what = f"use {error.filename!r}" if error.filename else "write the output"
        return _stop(CANNOT_RUN, f"Cannot {what}: {error.strerror or error}.")
    except NumericalError as error:
        return _stop(OUR_FAULT, f"The computation failed, through no fault of the input. {error}")
    except BaseException:  # Python would end with status 1, which is a verdict's
        return _stop(OUR_FAULT, f"An unexpected error:\n{traceback.format_exc()}")
    return status


def _run(argv: list[str]) -> int:
    try:
        args = _parse(argv)
    except SystemExit as stop:  # from argparse, which has said why
        return int(stop.code or 0)
    from veribayes.workflow.cli.running import run

    return run(args)


def _stop(status: int, message: str = "") -> int:
    """Say why, if that can be done, and keep Python's last flush from changing the status."""
    with suppress(OSError):
        if message:
            print(f"veribayes: {message}", file=sys.stderr)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return status


def _version(argv: list[str]) -> str:
    if "--version" not in argv:
        return ""
    from importlib.metadata import version  # slow to import

    return f"veribayes {version('veribayes')}"


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="veribayes",
        description="Bayesian models that check their own answers.",
        epilog=STATUSES,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=_version(argv))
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

"""What happens around every command: its output, its messages and its exit status."""

import json
import shlex
import sys
import warnings
from argparse import Namespace
from itertools import combinations
from pathlib import Path

from veribayes.display.blocks import printable
from veribayes.display.result import Result, jsonable
from veribayes.errors import InputError, Message, Option, Part, ValidationWarning
from veribayes.interrupts import interrupts_noticed
from veribayes.outputs import writable
from veribayes.workflow.tables import Provenance

DONE, NOT_PASSED, BAD_INPUT = 0, 1, 2
OUTPUTS = ("report", "csv", "save")


def run(args: Namespace) -> int:
    """Run the parsed command, show and write its result, and return the exit status."""
    args.provenance = Provenance()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ValidationWarning)  # the result says the same
            warnings.showwarning = lambda message, *_, **__: _tell(message, args)
            _check_outputs(args)
            with interrupts_noticed():
                result = args.provenance.tell(args.run(args))
            try:
                _write(result, args)
            finally:
                _show(result, args)
    except InputError as error:
        _tell(error, args)
        return BAD_INPUT
    passed = getattr(result, "verdict", None) in (None, "pass")
    return DONE if passed and not getattr(result, "lacking", ()) else NOT_PASSED


def _check_outputs(args: Namespace) -> None:
    """Refuse, before any long work, an output that cannot be written or would destroy data."""
    outputs = {name: writable(path) for name in OUTPUTS if (path := getattr(args, name, None))}
    for (one, path), (other, other_path) in combinations(outputs.items(), 2):
        if path == other_path:
            raise InputError(f"--{one} and --{other} name the same file.")
    for name, path in outputs.items():
        if any(Path(file).expanduser().resolve() == path for file in _inputs(args)):
            raise InputError(f"--{name} would overwrite the input file. Choose another name.")


def _write(result: Result, args: Namespace) -> None:
    if getattr(args, "save", None) and hasattr(result, "save"):
        result.save(args.save)
    if "csv" in args:
        result.to_csv(args.csv)
    if "report" in args:
        result.to_html(args.report, [*args.provenance.sentences(), _command_line(args)])


def _command_line(args: Namespace) -> str:
    """The command as typed, but without the folders of its files, as a report travels."""
    line = shlex.join(["veribayes", *args.argv])
    for path in (*_inputs(args), *(getattr(args, name, None) for name in OUTPUTS)):
        line = line.replace(path, Path(path).name) if path else line
    return f"Command: {line}"


def _inputs(args: Namespace) -> list[str]:
    """The files that are read: FILE, or those of the options that the command lists in `inputs`."""
    values = [getattr(args, name, None) for name in getattr(args, "inputs", ["file"])]
    listed = [value if isinstance(value, list) else [value] for value in values if value]
    return [file for files in listed for file in files]


def _show(result: Result, args: Namespace) -> None:
    record: Provenance = args.provenance
    if "json" in args:
        read = {"input": {"rows": record.rows, "left_out": result.left_out}} if record.rows else {}
        print(json.dumps(jsonable(result) | read, allow_nan=False))
    else:
        print(result.text(details="details" in args))


def _tell(message: object, args: Namespace) -> None:
    """Print a message, with options as this command spells them and rows as lines of its file."""

    def spelled(part: Part) -> str:
        if isinstance(part, Option) and part.name in args:
            return part.flag()
        return str(args.provenance.locate(part))

    parts = message.parts if isinstance(message, Message) else [str(message)]
    print(f"veribayes: {printable(''.join(map(spelled, parts)))}", file=sys.stderr)

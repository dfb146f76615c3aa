"""The options of commands that read a table, and the columns that those options name."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from veribayes.errors import InputError, Option
from veribayes.inputs import SHARED
from veribayes.workflow import tables


def add_file_options(parser: ArgumentParser, *, required: bool = True) -> None:
    """Add FILE and the options that say how to read it."""
    parser.add_argument(
        "file",
        metavar="FILE",
        nargs=None if required else "?",
        help="a CSV, TSV, Excel, OpenDocument or Parquet file, or - for standard input",
    )
    option = parser.add_argument_group("reading the file").add_argument
    option("--missing", choices=["raise", "drop"], default="raise", help="rows that lack a value")
    option(
        "--na",
        nargs="+",
        action="extend",
        metavar="TEXT",
        help="other marks of a missing or hidden value, such as '<5' or -99",
    )
    option("--event", metavar="VALUE", help="the outcome that counts as a yes, such as died")
    option("--sheet", metavar="NAME", help="the sheet of a workbook")
    option("--delimiter", metavar="MARK", help="what parts the cells, such as ';' or tab")
    option("--decimal", metavar="MARK", help="what stands before the decimals: '.' or ','")
    option("--encoding", metavar="NAME", help="such as cp1251 or shift_jis")
    option("--totals", choices=["check", "drop", "keep"], default="check", help="rows named Total")
    option(
        "--similar-labels",
        choices=["raise", "merge", "keep"],
        default="raise",
        help="labels that differ only in letter case or a final dot",
    )


def read_columns(args: Namespace, **options: Sequence[str]) -> dict[str, Any]:
    """The columns that options point at, by option; None for an option that was not given.

    Each keyword is a kind of column (numbers, counts, flags, arms or labels) and lists options.
    An option that names several columns gives a DataFrame.
    """
    kinds: dict[str, Any] = {name: kind for kind, names in options.items() for name in names}
    names = {name: named for name in kinds if (named := getattr(args, name)) is not None}
    if args.file is None or not names:
        flags = " and ".join(f"--{name.replace('_', '-')}" for name in kinds)
        raise InputError(f"Give a file, and name its columns with {flags}.")
    request, settings = tables.Request(names, kinds), tables.Settings(**reading_settings(args))
    with request.reading(args.file, settings, args.provenance) as reader:
        return dict.fromkeys(kinds) | request.arrays(reader.read(), args.provenance)


def typed_in(
    args: Namespace, numbers: Sequence[str] = (), labels: Sequence[str] = ()
) -> dict[str, Any]:
    """The values of the options that were given without a file, parted by commas.

    As in Python, one number of trials, one exposure or one standard error stands for every row.
    """
    columns: dict[str, Any] = {}
    for name in (*numbers, *labels):
        if (text := getattr(args, name)) is None:
            continue
        if name in labels:
            columns[name] = [label.strip() for label in text.split(",")]
        else:
            values = typed_numbers(name, text)
            columns[name] = values[0] if name in SHARED and len(values) == 1 else values
    return columns


def typed_numbers(name: str, text: str) -> list[float]:
    """The numbers that were typed after an option."""
    if re.search(r"\d,0\d\d(,|$)", text):
        raise InputError(Option(name, text), ": commas part the values, so write 10000 for 10,000.")
    try:
        return [float(value) for value in text.split(",")]
    except ValueError:
        raise InputError(
            Option(name, text), ": give numbers parted by commas, or the FILE that has this column."
        ) from None


def reading_settings(args: Namespace) -> dict[str, Any]:
    """The options that say how to read the file."""
    return {f.name: getattr(args, f.name) for f in fields(tables.Settings) if f.name in args}

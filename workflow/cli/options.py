"""The options of commands that read a table, and the columns that those options name."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from veribayes.errors import InputError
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


def reading_settings(args: Namespace) -> dict[str, Any]:
    """The options that say how to read the file."""
    return {f.name: getattr(args, f.name) for f in fields(tables.Settings) if f.name in args}

"""The options of commands that read a table, and the columns that those options name."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import fields
from typing import cast

from veribayes.arrays import Arguments
from veribayes.errors import InputError, Option
from veribayes.inputs import SHARED
from veribayes.workflow import tables
from veribayes.workflow.tables.header import unnamed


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


def read_columns(args: Namespace, **options: Sequence[str]) -> Arguments:
    """The columns that options point at, by option; None for an option that was not given.

    Each keyword is a `tables.Kind` (with _ for -) and lists options. An option that names several
    columns gives a DataFrame. The option `labels` defaults to row names as R writes them.
    """
    kinds = {
        name: cast(tables.Kind, kind.replace("_", "-"))
        for kind, names in options.items()
        for name in names
    }
    names = {name: named for name in kinds if (named := getattr(args, name)) is not None}
    if args.file is None or not names:
        flags = " and ".join(Option(name).flag() for name in kinds)
        raise InputError(f"Give a file, and name its columns with {flags}.")
    settings, record = tables.Settings(**reading_settings(args)), args.provenance
    wanted = [column.name for column in tables.Request(names, kinds).columns.values()]
    with tables.open_source(args.file, wanted, settings) as source:
        if "labels" in kinds and source.names[0] == unnamed(0):
            names.setdefault("labels", source.names[0])
        request, record.file = tables.Request(names, kinds), args.file
        values = tables.TableReader(source, request.columns, settings, record).read()
    return dict.fromkeys(kinds) | request.arrays(values, record)


def typed_in(args: Namespace, numbers: Sequence[str] = (), labels: Sequence[str] = ()) -> Arguments:
    """The values of the options that were given without a file, parted by commas.

    As in Python, one number of trials, one exposure or one standard error stands for every row.
    """
    for name in ("na", "event", "sheet", "delimiter", "decimal", "encoding"):
        if getattr(args, name, None) is not None:
            raise InputError(Option(name), " is for reading a FILE.")
    columns: Arguments = {}
    for name in (*numbers, *labels):
        if (text := getattr(args, name)) is None:
            continue
        if not isinstance(text, str):  # an option that takes several columns
            raise InputError(Option(name), " needs a FILE.")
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


def reading_settings(args: Namespace) -> Arguments:
    """The options that say how to read the file."""
    return {f.name: getattr(args, f.name) for f in fields(tables.Settings) if f.name in args}

"""The options that many commands take, and the columns that those options name."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from typing import Any, cast

from veribayes import inputs
from veribayes.errors import InputError, Option
from veribayes.workflow import tables
from veribayes.workflow.tables.header import unnamed

type Given = dict[str, Any]  # options by name, from argparse, whose values have no types

SEVERAL: Given = {"nargs": "+", "action": "extend"}
SAMPLING = ("seed", "draws", "chains", "tune", "form", "sampler")
SETTINGS = tuple(field.name for field in fields(tables.Settings))


def given(args: Namespace, names: Iterable[str]) -> Given:
    """Those of the options `names` that the user gave."""
    values = {name: getattr(args, name) for name in names}
    return {name: v for name, v in values.items() if v is not None and v is not False}


def refuse(args: Namespace, names: Iterable[str], reason: str) -> None:
    """Raise if any of the options `names` was given, so that none is silently ignored."""
    for name in given(args, names):
        raise InputError(Option(name), f" {reason}.")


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
    option("--event", metavar="VALUE", help="the outcome that counts as a yes, such as died")
    option("--totals", choices=["check", "drop", "keep"], default="check", help="rows named Total")
    option(
        "--similar-labels",
        choices=["raise", "merge", "keep"],
        default="raise",
        help="labels that differ only in letter case or a final dot",
    )
    add_format_options(option)


def add_format_options(option: Callable[..., object]) -> None:
    """Add, with a parser's or a group's `add_argument`, those that say how a table is written."""
    marks = "other marks of a missing or hidden value, such as '<5' or -99"
    option("--na", metavar="TEXT", help=marks, **SEVERAL)
    option("--sheet", metavar="NAME", help="the sheet of a workbook")
    option("--delimiter", metavar="MARK", help="what parts the cells, such as ';' or tab")
    option("--decimal", metavar="MARK", help="what stands before the decimals: '.' or ','")
    option("--encoding", metavar="NAME", help="such as cp1251 or shift_jis")


def add_sampling_options(parser: ArgumentParser) -> None:
    parser.add_argument("--save", metavar="FILE", help="write the fit as netCDF")
    option = parser.add_argument_group("sampling").add_argument
    option("--exact", action="store_true", help="skip NUTS and give the posterior alone")
    option("--seed", type=int, metavar="N")
    option("--draws", type=int, metavar="N", help="in each chain (default 1000)")
    option("--chains", type=int, metavar="N", help="(default 4)")
    option("--tune", type=int, metavar="N", help="steps of warm-up (default 400)")
    option("--form", choices=["reduced", "joint"], help="(default reduced)")
    option("--sampler", choices=["nutpie", "pymc"], help="(default nutpie)")


def reading_options(args: Namespace) -> Given:
    """Those that say how to read the file."""
    return given(args, [name for name in SETTINGS if name in args])


def workers(count: int) -> AbstractContextManager[Executor | None]:
    """A pool of processes for --workers, unless one will do."""
    if inputs.whole("workers", count, 1, 1000) == 1:
        return nullcontext()
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    return ProcessPoolExecutor(count, get_context("spawn"))


def read_columns(args: Namespace, **options: Sequence[str]) -> Given:
    """The columns that options point at, by option; None for an option that was not given.

    Each keyword is a `tables.Kind` (with _ for -) and lists options. The option `labels` defaults
    to row names as R writes them.
    """
    kinds = {
        name: cast(tables.Kind, kind.replace("_", "-"))
        for kind, names in options.items()
        for name in names
    }
    names, settings = given(args, kinds), tables.Settings.of(reading_options(args))
    with tables.open_source(args.file, list(names.values()), settings) as source:
        if "labels" in kinds and source.names[0] == unnamed(0):
            names.setdefault("labels", source.names[0])
        columns = {key: tables.Column(name, kinds[key]) for key, name in names.items()}
        values = tables.TableReader(source, columns, settings, args.provenance).read()
    return dict.fromkeys(kinds) | {key: values[key].to_numpy() for key in columns}


def typed_in(args: Namespace, numbers: Sequence[str] = (), labels: Sequence[str] = ()) -> Given:
    """The values of the options that were given without a file, parted by commas.

    As in Python, one number of trials, one exposure or one standard error stands for every row.
    """
    refuse(
        args, ["na", "event", "sheet", "delimiter", "decimal", "encoding"], "is for reading a FILE"
    )
    columns: Given = {}
    for name, text in given(args, [*numbers, *labels]).items():
        if not isinstance(text, str):  # an option that takes several columns
            raise InputError(Option(name), " needs a FILE.")
        if name in labels:
            columns[name] = [label.strip() for label in text.split(",")]
        else:
            values = typed_numbers(name, text)
            columns[name] = values[0] if name in inputs.SHARED and len(values) == 1 else values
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

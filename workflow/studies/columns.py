"""The named columns of a file or a frame, as a regression takes them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from veribayes.errors import InputError
from veribayes.models.places import Places
from veribayes.models.regression.formulas.rows import Rows, Table
from veribayes.workflow.building.places import places_in
from veribayes.workflow.tables import Provenance, Request, Settings

type Source = str | Path | Table


def read_rows(
    table: Source,
    values: Sequence[str],
    labels: Sequence[str],
    settings: Settings,
    record: Provenance,
) -> Rows:
    """Complete rows of the columns `labels`, and of `values`, which hold numbers or labels."""
    names = [*values, *labels]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"The column {twice[0]!r} is given in two roles.")
    if not isinstance(table, str | Path):
        return Rows.of(table, names, labels, "drop" if settings.missing == "drop" else "raise")
    keys = {f"column {at}": name for at, name in enumerate(names)}
    request = Request(
        keys, {k: "labels" if name in labels else "values" for k, name in keys.items()}
    )
    with request.reading(table, settings, record) as reader:
        arrays = request.arrays(reader.read(), record)
    columns: Mapping[str, object] = {name: arrays[key] for key, name in keys.items()}
    text = [name for key, name in keys.items() if arrays[key].dtype == object]
    return Rows.of(columns, names, [*labels, *text])


def places_of(rows: Rows, record: Provenance) -> Places:
    """Where the rows that `read_rows` gave stood in their table."""
    places = Places.of(rows.places + 1)
    return places_in(record, places) or places


def listed(names: str | Sequence[str]) -> list[str]:
    """One column's name, or several."""
    return [names] if isinstance(names, str) else list(names)

"""A regression from a table of any size: a file, or a pandas, Polars or Dask frame."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl

from veribayes import inputs
from veribayes.arrays import Arguments
from veribayes.errors import InputError, Option
from veribayes.inputs import Missing
from veribayes.models.regression.formulas.rows import Table, column_names, require_columns
from veribayes.models.regression.formulas.syntax import Name
from veribayes.models.regression.formulas.terms import Formula
from veribayes.models.regression.model import Regression
from veribayes.workflow import tables
from veribayes.workflow.building.frames import frame_rows
from veribayes.workflow.building.places import places_in
from veribayes.workflow.building.streaming import CHANCE, Parts, read_parts, with_factors
from veribayes.workflow.tables import LINE, Provenance, Settings

SIZES = ("trials", "exposure", "se")


def regressions(
    table: object, formulas: Sequence[str], arguments: Mapping[str, Any], source: Provenance
) -> list[Regression]:
    """A regression for each formula, all on the same rows. What was read goes into `source`."""
    given = {name: value for name, value in arguments.items() if value is not None}
    reading = [f.name for f in fields(Settings) if f.name in given and f.name != "event"]
    settings = Settings(**{name: given.pop(name) for name in reading})
    for name in given:
        inputs.choice("An argument", name, [f.name for f in fields(Regression) if f.metadata])
    missing: Missing = "drop" if settings.missing == "drop" else "raise"
    if settings.na and not isinstance(table, str | Path):
        raise InputError(Option("na"), " is for files. In a frame, make such values null.")
    if isinstance(table, pd.DataFrame | pl.DataFrame):
        table = _without_totals(
            table, _parsed(formulas, column_names(table), given), settings, source
        )
    if isinstance(table, pd.DataFrame | pl.DataFrame | Mapping):
        made = _made(formulas, table, given | {"missing": missing})
        return [m.with_source({}, m.dropped, places_in(source, m.places)) for m in made]
    try:
        with ExitStack() as files:
            parsed, parts = _opened(table, formulas, given, settings, source, files)
            can_stream = len(parsed) == 1 and settings.similar_labels != "merge"
            rows, totals, dropped = read_parts(parts, parsed[0], given, missing, source, can_stream)
        source.lines = rows[LINE].to_numpy() if LINE in rows else None
        data = with_factors(rows.drop(LINE, CHANCE, strict=False), source)
        made = _made(formulas, data, given | {"missing": missing, "totals": totals})
    except InputError as error:
        error.reword(*map(source.locate, error.parts))
        raise
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The table cannot be used: {str(error).splitlines()[0]}") from None
    dropped += source.dropped
    return [m.with_source({}, m.dropped + dropped, places_in(source, m.places)) for m in made]


def _made(formulas: Sequence[str], data: Table, given: Mapping[str, Any]) -> list[Regression]:
    """Of several formulas, each gets the priors of its own terms. The first refuses any others."""
    if len(formulas) == 1:
        return [Regression(formulas[0], data, **given)]
    plain = {name: value for name, value in given.items() if name != "priors"}
    made = [Regression(formula, data, **plain) for formula in formulas]
    stated = given.get("priors", {})
    own = [model.applicable(stated) for model in made]
    own[0] |= {key: prior for key, prior in stated.items() if not any(key in its for its in own)}
    return [replace(model, priors=priors) for model, priors in zip(made, own, strict=True)]


def _parsed(formulas: Sequence[str], names: Sequence[str], given: Arguments) -> list[Formula]:
    return [
        Formula.of(text, names, **{size: given.get(size) for size in SIZES}) for text in formulas
    ]


def _used(parsed: list[Formula]) -> list[str]:
    return list(dict.fromkeys(name for formula in parsed for name in formula.columns))


def _columns(parsed: list[Formula]) -> dict[str, tables.Column]:
    """What each column must hold. Counts and studies are marked, so that totals are recognised."""
    first = parsed[0]
    roles = {
        role: node.text
        for role, node in {"response": first.response, **first.sizes}.items()
        if isinstance(node, Name)
    }
    counted = [roles.get("response"), roles.get("trials")] if "trials" in first.sizes else []
    keys = {roles.get("response"): "estimates", roles["se"]: "se"} if "se" in roles else {}
    valued = {name for formula in parsed for name in formula.columns if name not in formula.labels}

    def kind(name: str) -> tables.Kind:
        return "counts" if name in counted else "values" if name in valued else "labels"

    return {
        keys.get(name, f"column {at}"): tables.Column(name, kind(name))
        for at, name in enumerate(_used(parsed))
    }


def _without_totals(
    frame: pd.DataFrame | pl.DataFrame,
    parsed: list[Formula],
    settings: Settings,
    record: Provenance,
) -> pd.DataFrame | pl.DataFrame:
    require_columns(_used(parsed), column_names(frame))
    kept = frame_rows(frame, _columns(parsed), replace(settings, missing="keep"), record)[LINE]
    if not record.totals:
        return frame
    record.lines = kept.to_numpy()
    places = record.lines - 1
    return frame.iloc[places] if isinstance(frame, pd.DataFrame) else frame[places]


def _opened(
    table: Any,
    formulas: Sequence[str],
    given: dict[str, Any],
    settings: Settings,
    record: Provenance,
    files: ExitStack,
) -> tuple[list[Formula], Parts]:
    if not isinstance(table, str | Path):
        is_polars = isinstance(table, pl.LazyFrame)
        if not is_polars and not hasattr(table, "to_delayed"):
            raise InputError(f"table must be a path or a data frame, not a {type(table).__name__}.")
        names = table.collect_schema().names() if is_polars else list(table.columns)
        parsed = _parsed(formulas, names, given)
        require_columns(_used(parsed), names)
        if is_polars:
            rows = table.select(pl.selectors.by_name(_used(parsed))).with_row_index(LINE, 1)
            record.place = "in row"
            return parsed, Parts(lambda: _or_empty(rows))
        return parsed, Parts(dask=table[_used(parsed)])

    source = files.enter_context(
        tables.open_source(table, _used(_parsed(formulas, [], given)), settings)
    )
    parsed, record.file = _parsed(formulas, source.names, given), str(table)
    columns = _columns(parsed)
    keys = {key: column.name for key, column in columns.items()}
    reader = tables.TableReader(source, columns, settings, record)

    def settle(rows: pl.DataFrame) -> pl.DataFrame:
        return reader.settle(rows.rename({name: key for key, name in keys.items()})).rename(keys)

    return parsed, Parts(lambda: (batch.rename(keys) for batch in reader.batches()), settle=settle)


def _or_empty(rows: pl.LazyFrame) -> Iterable[pl.DataFrame]:
    yield rows.clear().collect()
    yield from rows.collect_batches()

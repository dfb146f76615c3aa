"""A regression from a table of any size: a file, or a pandas, Polars or Dask frame."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import cast

import pandas as pd
import polars as pl

from veribayes import inputs
from veribayes.errors import InputError
from veribayes.inputs import Missing
from veribayes.models.regression.formulas.rows import column_names, require_columns
from veribayes.models.regression.formulas.syntax import Name
from veribayes.models.regression.formulas.terms import Formula
from veribayes.models.regression.model import Regression
from veribayes.priors import PriorLike
from veribayes.workflow import tables
from veribayes.workflow.building.rows import NA_IS_FOR_FILES, with_factors, without_totals
from veribayes.workflow.building.streaming import CHANCE, Parts, read_parts
from veribayes.workflow.tables import LINE, Provenance, Settings
from veribayes.workflow.tables.formats import frames

SIZES = ("trials", "exposure", "se")


def regressions(
    table: object, formulas: Sequence[str], arguments: Mapping[str, object], record: Provenance
) -> list[Regression]:
    """A regression for each formula, all on the same rows. What was read goes into `record`."""
    given = {name: value for name, value in arguments.items() if value is not None}
    settings = Settings.taken_from(given)
    settings = replace(settings, event=None)
    given["event"] = arguments.get("event")  # which is left to the model
    for name in given:
        inputs.choice("An argument", name, [argument.name for argument in Regression.declared()])
    missing: Missing = "drop" if settings.missing == "drop" else "raise"
    given["missing"] = missing
    if settings.na and not isinstance(table, str | Path):
        raise InputError(*NA_IS_FOR_FILES)
    if isinstance(table, pd.DataFrame | pl.DataFrame):
        parsed = _parsed(formulas, column_names(table), given)
        table = without_totals(table, _columns(parsed), settings, record)
    if isinstance(table, pd.DataFrame | pl.DataFrame | Mapping):
        made, dropped = _made(formulas, given | {"data": table}), 0
    else:
        with record.locating(), frames.using_polars():
            with ExitStack() as files:
                parsed, parts = _opened(table, formulas, given, settings, record, files)
                streams = len(parsed) == 1 and settings.similar_labels != "merge"
                rows, totals, dropped = read_parts(
                    parts, parsed[0], given, missing, record, streams
                )
            record.lines = rows[LINE].to_numpy() if LINE in rows else None
            data = with_factors(rows.drop(LINE, CHANCE, strict=False), record)
            made = _made(formulas, given | {"data": data, "totals": totals})
    dropped += record.dropped
    return [m.with_source({}, m.dropped + dropped, record.trace(m.places)) for m in made]


def _made(formulas: Sequence[str], given: dict[str, object]) -> list[Regression]:
    """Of several formulas, each gets the priors of its own terms. The first refuses any others."""
    if len(formulas) == 1:
        return [Regression.from_arguments(given | {"formula": formulas[0]})]
    stated = cast(Mapping[str, PriorLike], given.pop("priors", {}))
    made = [Regression.from_arguments(given | {"formula": formula}) for formula in formulas]
    own = [model.applicable(stated) for model in made]
    own[0] |= {key: prior for key, prior in stated.items() if not any(key in its for its in own)}
    return [replace(model, priors=priors) for model, priors in zip(made, own, strict=True)]


def _parsed(
    formulas: Sequence[str], names: Sequence[str], given: Mapping[str, object]
) -> list[Formula]:
    sizes = {size: cast(str | float | None, given.get(size)) for size in SIZES}
    return [Formula.of(text, names, **sizes) for text in formulas]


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
        if name in counted:
            return "counts"
        return "values" if name in valued else "labels"

    return {
        keys.get(name, f"column {at}"): tables.Column(name, kind(name))
        for at, name in enumerate(_used(parsed))
    }


def _opened(
    table: object,
    formulas: Sequence[str],
    given: Mapping[str, object],
    settings: Settings,
    record: Provenance,
    files: ExitStack,
) -> tuple[list[Formula], Parts]:
    if not isinstance(table, str | Path):
        names = frames.column_names(table)
        parsed = _parsed(formulas, names, given)
        require_columns(_used(parsed), names)
        if frames.is_dask(table):
            return parsed, Parts(dask=table[_used(parsed)])
        used = cast(pl.LazyFrame, table).select(pl.selectors.by_name(_used(parsed)))
        return parsed, Parts(lambda: _or_empty(used.with_row_index(LINE, 1)))
    wanted = _used(_parsed(formulas, [], given))
    source = files.enter_context(tables.open_source(table, wanted, settings))
    parsed = _parsed(formulas, source.names, given)
    columns = _columns(parsed)
    keys = {key: column.name for key, column in columns.items()}
    reader = tables.TableReader(source, columns, settings, record)

    def settle(rows: pl.DataFrame) -> pl.DataFrame:
        return reader.settle(rows.rename({name: key for key, name in keys.items()})).rename(keys)

    return parsed, Parts(lambda: (batch.rename(keys) for batch in reader.batches()), settle=settle)


def _or_empty(rows: pl.LazyFrame) -> Iterable[pl.DataFrame]:
    """Batches, after an empty one, so that a frame without rows has a part too."""
    yield rows.clear().collect()
    yield from rows.collect_batches()

"""A model from a table of any size: a file, or a pandas, Polars or Dask frame."""

import itertools
import warnings
from collections.abc import Mapping
from dataclasses import MISSING as REQUIRED
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, cast

import polars as pl

from veribayes import inputs
from veribayes.arrays import Arguments
from veribayes.errors import (
    InputError,
    InputWarning,
    NotYesOrNoError,
    Option,
    Part,
    RepeatedLabelError,
)
from veribayes.models.base import Model
from veribayes.workflow.building.aggregation import Aggregation
from veribayes.workflow.building.cells import Frame
from veribayes.workflow.building.frames import frame_columns
from veribayes.workflow.building.places import places_in
from veribayes.workflow.tables import LINE, Provenance, Request, Settings

KEPT_ROWS = 1_000_000


def from_table[M: Model](
    model: type[M], table: str | Path | Frame, /, *, sum_rows: bool = False, **arguments: object
) -> M:
    """Make a model from a table, with each data argument naming a column, as on the command line.

    Without `trials`, each row is one trial with a yes or a no, and the rows are counted by group.
    Measurements are reduced to each cell's size, mean and sd if the frame is lazy or the file has
    over a million rows. Files and lazy Polars frames stream; Dask's workers reduce their own parts.

    Parameters
    ----------
    model
        A class from `veribayes.models`.
    table
        The path of a file, a pandas frame, a Polars frame (eager or lazy) or a Dask frame.
    sum_rows
        Add up the counts of rows that name the same group.
    **arguments
        The model's arguments, `control` to name the control arm, and for a file the settings
        that `read_table` takes. A `Regression` takes its `formula`.

    Examples
    --------
    >>> from veribayes import datasets, models
    >>> pupils = pl.from_pandas(datasets.load("star_kindergarten")).lazy()
    >>> columns = {"outcome": "score", "treated": "small", "groups": "school"}
    >>> trial = from_table(models.PartialPooling, pupils, **columns)
    >>> len(trial.n), round(trial.exact()["mu_delta"].mean(), 3)
    (157, 15.513)
    """
    source = Provenance()
    made = build(model, table, arguments, source, sum_rows)
    for sentence in replace(source, dropped=0).left_out:  # every result tells of dropped rows
        warnings.warn(InputWarning(sentence), stacklevel=2)
    return made


def build[M: Model](
    model: type[M],
    table: str | Path | Frame,
    arguments: Mapping[str, Any],
    source: Provenance,
    sum_rows: bool,
) -> M:
    """As `from_table`, recording in `source` what was read."""
    if not (isinstance(model, type) and issubclass(model, Model)):
        raise InputError("The first argument must be a class from veribayes.models.")
    given = {name: value for name, value in arguments.items() if value is not None}
    if "formula" in (f.name for f in fields(model)):  # which names its columns itself
        from veribayes.workflow.building.regression import regressions  # slow to import

        return cast(M, regressions(table, [given.pop("formula", "")], given, source)[0])
    settings = Settings(**{f.name: given.pop(f.name) for f in fields(Settings) if f.name in given})
    accepted = [f.name for f in fields(model) if f.metadata]
    if "control" in accepted and settings.control is not None:
        given["control"] = settings.control
    for name in given:
        inputs.choice("An argument", name, accepted)
    if settings.missing == "drop" and model.ragged(given):  # each column loses only its own gaps
        settings, given["missing"] = replace(settings, missing="keep"), "drop"
    plan = Aggregation.of(model, given, sum_rows)
    required = [f.name for f in fields(model) if f.metadata.get("kind") and f.default is REQUIRED]
    absent = [name for name in required if name not in (*given, plan.size)]
    if absent or not plan.kinds:
        raise InputError(f"Name the column for {(absent or [plan.observed])[0]}.")
    request = Request({name: given.pop(name) for name in plan.kinds}, plan.kinds)
    try:
        if isinstance(table, str | Path):
            columns = _file_columns(table, request, plan, settings, source)
        else:
            columns = frame_columns(table, request, plan, settings, source)
        made = model(**given, **columns)
        places = None if source.lines is None else places_in(source, made.places)
    except InputError as error:
        error.reword(*map(source.locate, error.parts), *_way_out(error, plan))
        raise
    finally:
        source.lines = None
    names = {argument: name for argument, name in request.names.items() if isinstance(name, str)}
    made.check_column_names(names)
    return made.with_source(names, made.dropped + source.dropped, places)


def _file_columns(
    file: str | Path, request: Request, plan: Aggregation, settings: Settings, source: Provenance
) -> Arguments:
    with request.reading(file, settings, source) as reader:
        if plan.reduction is None:
            return request.arrays(reader.read(), source)
        batches = reader.batches()
        held: list[pl.DataFrame] = []
        while plan.is_optional and source.rows <= KEPT_ROWS:
            if (batch := next(batches, None)) is None:
                return request.arrays(reader.settle(pl.concat(held)), source)
            held.append(batch)
        reduction = replace(plan.reduction, kept=(LINE,))
        parts = (reduction.of_rows(batch.lazy()) for batch in itertools.chain(held, batches))
        return plan.arguments(reader.settle(plan.sound(reduction.merged(parts), source.place)))


def _way_out(error: InputError, plan: Aggregation) -> list[Part]:
    """A hint for rows that were taken for observations but are totals, or the other way round."""
    size = plan.size
    if size and isinstance(error, NotYesOrNoError):
        return [" If it holds counts, name the column of their totals with ", Option(size), "."]
    if size and isinstance(error, RepeatedLabelError):
        return [" To add up the rows of each group, give ", Option("sum_rows", True), "."]
    return []

"""A model from a table of any size: a file, or a pandas, Polars or Dask frame."""

import itertools
from collections.abc import Mapping
from dataclasses import MISSING, replace
from pathlib import Path
from typing import cast

import polars as pl

from veribayes import inputs
from veribayes.errors import InputError, NotYesOrNoError, Option, Part, RepeatedLabelError
from veribayes.models.base import Model
from veribayes.workflow.building.aggregation import Aggregation
from veribayes.workflow.building.frames import frame_columns
from veribayes.workflow.tables import LINE, Provenance, Settings, TableReader, open_source
from veribayes.workflow.tables.formats.frames import Frame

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
    record = Provenance()
    made = build(model, table, arguments, record, sum_rows)
    record.warn()
    return made


def build[M: Model](
    model: type[M],
    table: str | Path | Frame,
    arguments: Mapping[str, object],
    record: Provenance,
    sum_rows: bool,
) -> M:
    """As `from_table`, noting in `record` what was read."""
    if not (isinstance(model, type) and issubclass(model, Model)):
        raise InputError("The first argument must be a class from veribayes.models.")
    given = {name: value for name, value in arguments.items() if value is not None}
    declared = {argument.name: argument for argument in model.declared()}
    if "formula" in declared:  # which names its columns itself
        from veribayes.workflow.building.regression import regressions  # slow to import

        formula = cast(str, given.pop("formula", ""))
        return cast(M, regressions(table, [formula], given, record)[0])
    settings = Settings.taken_from(given)
    if "control" in declared and settings.control is not None:
        given["control"] = settings.control
    for name in given:
        inputs.choice("An argument", name, declared)
    if settings.missing == "drop" and model.ragged(given):  # each column loses only its own gaps
        settings = replace(settings, missing="keep")
        given["missing"] = "drop"
    plan = Aggregation.of(model, given, sum_rows)
    required = [name for name in model.column_kinds() if declared[name].default is MISSING]
    absent = [name for name in required if name not in (*given, plan.size)]
    if absent or not plan.kinds:
        raise InputError(f"Name the column for {(absent or [plan.observed])[0]}.")
    try:
        if isinstance(table, str | Path):
            columns = _file_columns(table, plan, settings, record)
        else:
            columns = frame_columns(table, plan, settings, record)
        options = {name: value for name, value in given.items() if name not in plan.names}
        made = model.from_arguments(options | columns)
    except InputError as error:
        error.reword(*map(record.locate, error.parts), *_way_out(error, plan))
        raise
    places = None if record.lines is None else record.trace(made.places)
    record.lines = None  # later messages are about the model's groups, and not these rows
    names = {argument: name for argument, name in plan.names.items() if isinstance(name, str)}
    made.check_column_names(names)
    return made.with_source(names | record.arms, made.dropped + record.dropped, places)


def _file_columns(
    file: str | Path, plan: Aggregation, settings: Settings, record: Provenance
) -> dict[str, object]:
    with open_source(file, [column.name for column in plan.columns.values()], settings) as source:
        reader = TableReader(source, plan.columns, settings, record)
        if plan.reduction is None:
            return plan.from_rows(reader.read())
        batches = reader.batches()
        held: list[pl.DataFrame] = []
        while plan.is_optional and record.rows <= KEPT_ROWS:
            if (batch := next(batches, None)) is None:
                return plan.from_rows(reader.joined(held))
            held.append(batch)
        reduction = replace(plan.reduction, kept=(LINE,))
        parts = (reduction.of_rows(batch.lazy()) for batch in itertools.chain(held, batches))
        return plan.from_cells(reader.settle(plan.sound(reduction.merged(parts), record.place)))


def _way_out(error: InputError, plan: Aggregation) -> list[Part]:
    """A hint for rows that were taken for observations but are totals, or the other way round."""
    size = plan.size
    if size and isinstance(error, NotYesOrNoError):
        return [" If it holds counts, name the column of their totals with ", Option(size), "."]
    if size and isinstance(error, RepeatedLabelError):
        return [" To add up the rows of each group, give ", Option("sum_rows", True), "."]
    return []

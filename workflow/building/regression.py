"""A regression from a table of any size. A normal model's rows stream to their cross-products."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl

from veribayes import inputs
from veribayes.analytic.mixed.products import CrossProducts
from veribayes.errors import InputError, Option, Row
from veribayes.inputs import Missing
from veribayes.models.regression.formulas import functions
from veribayes.models.regression.formulas.design import design_of, family_of
from veribayes.models.regression.formulas.matrices import Coding
from veribayes.models.regression.formulas.rows import Rows, Table, column_names, require_columns
from veribayes.models.regression.formulas.syntax import Name
from veribayes.models.regression.formulas.terms import Formula
from veribayes.models.regression.model import Regression
from veribayes.models.regression.totals import as_arrays
from veribayes.workflow import tables
from veribayes.workflow.building.aggregation import Arguments
from veribayes.workflow.building.cells import from_pandas
from veribayes.workflow.building.frames import frame_rows
from veribayes.workflow.tables import LINE, Provenance, Settings

KEPT_ROWS = 1_000_000
SAMPLED_ROWS = 50_000
SIZES = ("trials", "exposure", "se")
CHANCE = "\0chance"
FAN_IN = 8


@dataclass(frozen=True)
class Parts:
    """A table that can be gone through more than once, a part at a time.

    Its parts come from `batches`, or else they are the partitions of a `dask` frame.
    """

    batches: Callable[[], Iterable[pl.DataFrame]] | None = None
    dask: Any = None
    settle: Callable[[pl.DataFrame], pl.DataFrame] = pl.DataFrame.clone

    def fold[T](self, of_part: Callable[[pl.DataFrame, int], T], merge: Callable[[T, T], T]) -> T:
        """`of_part(part, its number)` for every part, merged. Dask's workers do their own."""
        if self.batches:
            return reduce(merge, (of_part(part, at) for at, part in enumerate(self.batches())))
        from dask.delayed import delayed

        shared, partitions = delayed(of_part, traverse=False), self.dask.to_delayed()
        found = [shared(delayed(from_pandas)(part), at) for at, part in enumerate(partitions)]
        while len(found) > 1:
            starts = range(0, len(found), FAN_IN)
            found = [delayed(reduce)(merge, found[at : at + FAN_IN]) for at in starts]
        whole: T = found[0].compute()
        return whole


class Sample(NamedTuple):
    """All of the `total` rows or, past `KEPT_ROWS`, some at random and among them each level."""

    rows: pl.DataFrame
    total: int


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
        return _made(formulas, table, given | {"missing": missing})
    try:
        with ExitStack() as files:
            parsed, parts = _opened(table, formulas, given, settings, source, files)
            can_stream = len(parsed) == 1 and settings.similar_labels != "merge"
            rows, totals, dropped = _read(parts, parsed[0], given, missing, source, can_stream)
        source.lines = rows[LINE].to_numpy() if LINE in rows else None
        data = with_factors(rows.drop(LINE, CHANCE, strict=False), source)
        made = _made(formulas, data, given | {"missing": missing, "totals": totals})
    except InputError as error:
        error.reword(*map(source.locate, error.parts))
        raise
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The table cannot be used: {str(error).splitlines()[0]}") from None
    return [model.with_source({}, model.dropped + dropped + source.dropped) for model in made]


def with_factors(rows: pl.DataFrame, source: Provenance) -> pl.DataFrame:
    """The reader of a file has told numbers from labels, so its text is to stay labels."""
    return rows.cast({pl.String: pl.Categorical}) if source.file else rows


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
    places = kept.to_numpy() - 1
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


def _read(
    parts: Parts,
    formula: Formula,
    given: Mapping[str, Any],
    missing: Missing,
    source: Provenance,
    can_stream: bool,
) -> tuple[pl.DataFrame, Mapping[str, Any] | None, int]:
    """The rows to hold, the totals of all rows if those are a sample, and the rows left out."""
    if can_stream and _is_row_by_row(formula) and given.get("event") is None:
        sample = parts.fold(_numbered, partial(_merged, formula))
        if sample.total <= KEPT_ROWS:
            return parts.settle(sample.rows), None, 0
        rows = parts.settle(_thinned(formula, sample.rows))
        source.lines = rows[LINE].to_numpy() if LINE in rows else None
        held = Rows.of(with_factors(rows, source), formula.columns, formula.labels)
        coding = Coding(formula, held)
        if family_of(coding, given.get("family")) == "normal":
            products, dropped = parts.fold(partial(_products, coding, missing, source), _added)
            assert products is not None
            return rows, as_arrays(products), dropped
    whole = parts.fold(_numbered, lambda one, other: _within_limit(_stacked(one, other)))
    return parts.settle(whole.rows), None, 0


def _is_row_by_row(formula: Formula) -> bool:
    """Whether a part's cross-products need nothing of the other parts but their levels."""
    return not formula.sizes and not any(map(functions.needs_all_rows, formula.expressions()))


def _numbered(part: pl.DataFrame, number: int) -> Sample:
    chances = np.random.default_rng(number).random(len(part))
    return Sample(part.with_columns(pl.Series(CHANCE, chances)), len(part))


def _stacked(one: Sample, other: Sample) -> Sample:
    return Sample(
        pl.concat([one.rows, other.rows], how="vertical_relaxed"), one.total + other.total
    )


def _merged(formula: Formula, one: Sample, other: Sample) -> Sample:
    rows, count = _stacked(one, other)
    return Sample(_thinned(formula, rows) if len(rows) > KEPT_ROWS else rows, count)


def _thinned(formula: Formula, rows: pl.DataFrame) -> pl.DataFrame:
    """The complete rows with the least chances: of all, of each level and of each group."""
    rows = rows.with_columns(pl.selectors.float().fill_nan(None)).drop_nulls()
    factors = [name for name in formula.columns if not rows[name].dtype.is_numeric()]
    factors += formula.needs(*filter(functions.only_labels, formula.expressions()))
    keys = [[name] for name in factors] + [formula.needs(*g.grouping) for g in formula.groups]
    chance = pl.col(CHANCE)
    firsts = [chance == chance.min().over(pl.selectors.by_name(key)) for key in keys]
    return rows.filter(pl.any_horizontal(chance <= chance.bottom_k(SAMPLED_ROWS).max(), *firsts))


def _within_limit(sample: Sample) -> Sample:
    if sample.total * sample.rows.width > tables.MAX_CELLS:
        raise InputError(
            "Only a normal model of plain columns can stream. This one needs every row in memory, "
            f"and takes at most {tables.MAX_CELLS // sample.rows.width:,} of them."
        )
    return sample


def _products(
    coding: Coding, missing: Missing, source: Provenance, part: pl.DataFrame, number: int
) -> tuple[CrossProducts | None, int]:
    """A part's cross-products if it has a complete row, and the rows that it left out."""
    formula, count = coding.formula, len(part)
    if missing == "drop":
        part = part.with_columns(pl.selectors.float().fill_nan(None)).drop_nulls()
    if not len(part):
        return None, count
    try:
        factors = [n for n, v in coding.fitted.columns.items() if isinstance(v, pd.Categorical)]
        rows = Rows.of(part.cast({pl.String: pl.Categorical}), formula.columns, factors)
        return CrossProducts.of(design_of(coding, rows, "normal", None)), count - len(part)
    except InputError as error:

        def place(row: Row) -> str:
            if LINE in part:
                return f"{source.place} {part[LINE][row.number - 1]}"
            return f"{row} of partition {number}"

        error.reword(*(place(each) if isinstance(each, Row) else each for each in error.parts))
        raise


def _added(
    one: tuple[CrossProducts | None, int], other: tuple[CrossProducts | None, int]
) -> tuple[CrossProducts | None, int]:
    both = one[0].merged(other[0]) if one[0] and other[0] else one[0] or other[0]
    return both, one[1] + other[1]

"""The columns of an experiment, read from a file or a frame into cells."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

from veribayes.errors import InputError, Option
from veribayes.workflow.experiments.cells import Cells, Measure
from veribayes.workflow.tables import (
    Column,
    Kind,
    Provenance,
    Settings,
    Source,
    TableReader,
    open_source,
)
from veribayes.workflow.tables import labels as words
from veribayes.workflow.tables.formats.frames import FrameSource
from veribayes.workflow.tables.header import find_name
from veribayes.workflow.tables.numbers import holds_numbers

ARM = "arm"


@dataclass(frozen=True)
class Columns:
    """The user's names for the columns. Each outcome has a covariate, or None."""

    outcomes: list[str]
    covariates: list[str | None]
    groups: str
    segments: list[str]

    @classmethod
    def of(
        cls,
        outcome: str | Sequence[str],
        groups: str,
        covariate: str | Sequence[str] | None,
        segments: str | Sequence[str] | None,
    ) -> "Columns":
        outcomes, covariates = _names("outcome", outcome), _names("covariate", covariate)
        if not outcomes or len(set(outcomes)) < len(outcomes) or not isinstance(groups, str):
            raise InputError(
                "Name each ", Option("outcome"), " once, and the ", Option("groups"), "."
            )
        if len(covariates) not in (0, 1, len(outcomes)):
            raise InputError(
                f"Give one covariate, or one for each of the {len(outcomes)} outcomes."
            )
        if twice := set(covariates) & {*outcomes, groups}:
            raise InputError(
                f"{min(twice)!r} cannot be the covariate, which must be measured before the test."
            )
        each: list[str | None] = [*covariates] or [None]
        if len(each) == 1:
            each *= len(outcomes)
        return cls(outcomes, each, groups, list(dict.fromkeys(_names("segments", segments))))

    @property
    def measures(self) -> list[Measure]:
        """Each outcome's keys among the values that are read."""
        return [
            Measure(f"outcome {at}", covariate and f"covariate: {covariate}")
            for at, covariate in enumerate(self.covariates)
        ]

    @property
    def segmenting(self) -> dict[str, str]:
        """The segments' columns, by key."""
        return {f"segment {at}": name for at, name in enumerate(self.segments)}


def read_cells(table: object, columns: Columns, settings: Settings, record: Provenance) -> Cells:
    """A blank segment is one of its own, and a blank covariate costs no user."""
    wanted = [*columns.outcomes, columns.groups, *filter(None, columns.covariates)]
    wanted += columns.segments
    opened: AbstractContextManager[Source]
    if isinstance(table, str | os.PathLike):
        opened = open_source(str(table), wanted, settings)
    else:
        opened = nullcontext(FrameSource(table, wanted))
    with opened as source:
        request = {ARM: Column(columns.groups, "labels")}
        request |= {
            key: Column(name, "labels", optional=True) for key, name in columns.segmenting.items()
        }
        keys = list(request)
        named = zip(columns.measures, columns.outcomes, columns.covariates, strict=True)
        for measure, outcome, covariate in named:
            request[measure.outcome] = Column(outcome, _kind(source, outcome, settings))
            if measure.covariate and covariate:
                kind = _kind(source, covariate, replace(settings, event=None))
                request[measure.covariate] = Column(covariate, kind, optional=True)
        reader = TableReader(source, request, settings, record)
        try:
            cells = Cells.of(reader.batches(), keys, columns.measures)
        except InputError as error:
            if error.argument not in keys and error.options == [Option("missing", "drop")]:
                error.reword(*error.parts, " But a user who bought or did nothing needs a 0.")
            raise
        return replace(cells, table=reader.settle(cells.table))


def _kind(source: Source, name: str, settings: Settings) -> Kind:
    """Numbers, unless the column says yes and no, or has the event."""
    cells = words.as_text(source.sample(find_name(name, source.names)).unique())
    cells = cells.filter(~words.is_missing(cells))
    if len(cells) and settings.na:
        cells = cells.filter(~words.is_declared(cells, settings.na))
    if not len(cells) or holds_numbers(cells):
        return "numbers"
    return "flags" if settings.event is not None or words.flags(cells).count() else "numbers"


def _names(argument: str, given: str | Sequence[str] | None) -> list[str]:
    if given is None:
        return []
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, Sequence) or not all(isinstance(name, str) for name in names):
        raise InputError(f"{argument} must be the name of a column, or a list of names.")
    return list(names)

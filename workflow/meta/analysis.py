"""`meta`: from a table of studies to the fitted and checked model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Unpack

import numpy as np
import pandas as pd

from veribayes import inputs
from veribayes.arrays import Array
from veribayes.errors import InputError, Option, Part
from veribayes.inputs import Missing
from veribayes.models.places import Places
from veribayes.models.regression.formulas.matrices import Coding
from veribayes.models.regression.formulas.rows import Rows, Table, column_names, level_text
from veribayes.models.regression.formulas.terms import Formula
from veribayes.models.regression.moments import Moments
from veribayes.priors import PriorLike
from veribayes.workflow import tables
from veribayes.workflow.building.rows import listed, read_named
from veribayes.workflow.fit.fitting import FitOptions, fit
from veribayes.workflow.fit.result import Fit
from veribayes.workflow.meta import studies as reported
from veribayes.workflow.meta.header import plainly_named
from veribayes.workflow.meta.pooling import Studies, pooling
from veribayes.workflow.meta.result import MetaAnalysis
from veribayes.workflow.meta.studies import Effects, Pair

type Repeats = Literal["separate", "nested"]

ESTIMATES = ("estimates", "se", "variances", "lower", "upper")
PAIRS = ("events", "non_events", "n", "means", "sds")
GOES_WITH = {"estimates": ESTIMATES, "events": PAIRS[:3], "means": PAIRS[2:]}


def meta(
    table: Table | str | Path,
    *,
    estimates: str | None = None,
    se: str | None = None,
    variances: str | None = None,
    lower: str | None = None,
    upper: str | None = None,
    confidence: float = 0.95,
    ratios: bool | None = None,
    log_ratios: bool = False,
    events: Pair | None = None,
    non_events: Pair | None = None,
    n: Pair | None = None,
    means: Pair | None = None,
    sds: Pair | None = None,
    measure: str | None = None,
    groups: str | None = None,
    repeats: Repeats | None = None,
    moderators: str | Sequence[str] = (),
    mean_prior: PriorLike | None = None,
    spread_prior: PriorLike | None = None,
    missing: Missing = "raise",
    exact: bool = False,
    seed: int | None = None,
    reading: tables.Settings | None = None,
    record: tables.Provenance | None = None,
    **sampling: Unpack[FitOptions],
) -> MetaAnalysis:
    """Pool studies in a random-effects meta-analysis. Each data argument names a column.

    Parameters
    ----------
    table
        A data frame, a dictionary of columns, or the path of a file.
    estimates
        With their `se`, their `variances`, or the `lower` and `upper` ends of their `confidence`
        intervals. With no data argument, columns plainly named "estimate" and "se" are taken.
    ratios, log_ratios
        The estimates are ratios, or their natural logarithms. An `se` is that of the logarithm.
    events
        The two columns of a 2×2 table's events, the treated arm first; with `n` or `non_events`.
    means
        Likewise, with `sds` and `n`.
    measure
        For events "odds-ratio" or "risk-ratio"; for means "mean-difference" or "smd".
    groups, repeats
        The studies' names. Rows that share one are effects "nested" in that study, or "separate"
        studies. By default they are nested, unless one pair of rows is all that repeats.
    moderators
        Columns, or terms as in a formula.
    mean_prior, spread_prior
        Of mu and tau, on the log scale for ratios. By default both are flat, but tau has a proper
        prior for counts and for fewer than five studies.
    exact, seed, **sampling
        Whether to skip NUTS and its check, and otherwise the options of `fit`.
    reading, record
        For a file: how to read it, and where to note what was read.

    Examples
    --------
    >>> from veribayes import datasets
    >>> schools = datasets.load("eight_schools")
    >>> pooled = meta(schools, estimates="estimate", se="se", groups="school", exact=True)
    >>> pooled.pooled.round(1).head(2)
             quantity  median  lower  upper
    0   pooled effect     7.9   -2.1   18.2
    1  in a new study     7.8  -12.4   28.9
    """
    for name in sampling if exact else ():  # or else `fit` refuses what it does not know
        inputs.choice("An option", name, FitOptions.__annotations__)
    single = dict(zip(ESTIMATES, (estimates, se, variances, lower, upper), strict=True))
    paired = dict(zip(PAIRS, (events, non_events, n, means, sds), strict=True))
    named = {key: name for key, name in single.items() if name is not None}
    pairs = {key: _pair(key, names) for key, names in paired.items() if names is not None}
    settings, record = reading or tables.Settings(missing=missing), record or tables.Provenance()
    assumed = {} if named or pairs else plainly_named(table, settings)
    groups = groups or assumed.get("groups")
    named |= {key: name for key, name in assumed.items() if key in ESTIMATES}
    request, estimates = _Request(named, pairs, groups, listed(moderators)), named.get("estimates")
    if isinstance(table, str | Path):
        table = request.read(table, settings, record)
    with record.locating():
        formula = request.formula(column_names(table))
        rows = Rows.of(
            table, [*dict.fromkeys(request.columns(formula))], request.labels(formula), missing
        )
        if estimates is not None:
            confidence = inputs.fraction("confidence", confidence)
            effects = reported.from_estimates(rows, request.single, ratios, log_ratios, confidence)
        elif events is not None:
            effects = reported.from_counts(rows, events, n, non_events, measure)
        else:
            assert means is not None
            effects = reported.from_arms(rows, means, sds, n, measure)
        if (estimates is None and (ratios or log_ratios)) or (estimates is not None and measure):
            raise InputError(
                Option("ratios", True), " is for estimates, and ", Option("measure"), " for arms."
            )
        studies, remarks = _studies(effects, rows, groups, repeats, _moderators(formula, rows))
        pooled = pooling(studies, mean_prior, spread_prior)
    numbers = np.resize(rows.places + 1, pooled.model.observed.size)  # each arm may have a row
    places = record.trace(Places.of(numbers))
    model = pooled.model.with_source({}, rows.dropped + record.dropped, places)
    fitted = Fit(model) if exact else fit(model, seed=seed, **sampling)
    remarks += [*effects.remarks, *request.arms()]
    if assumed:
        precision = named.get("se") or named["variances"]
        remarks.append(f"The columns {estimates} and {precision} were chosen by their names.")
    return record.tell(MetaAnalysis(studies, pooled, fitted, tuple(remarks)))


@dataclass(frozen=True)
class _Request:
    """The columns that were named, by argument."""

    single: dict[str, str]
    paired: dict[str, Pair]
    groups: str | None
    moderators: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        given = [*self.single, *self.paired]
        kinds = [kind for kind in GOES_WITH if kind in given]
        if len(kinds) != 1:
            ways: list[Part] = [Option("estimates", "COLUMN"), " with ", Option("se", "COLUMN")]
            ways += ["; ", Option("events"), " with ", Option("n"), "; or ", Option("means")]
            raise InputError("Name the studies' results in one way: ", *ways, ".")
        if stray := [key for key in given if key not in GOES_WITH[kinds[0]]]:
            raise InputError(Option(stray[0]), " does not go with ", Option(kinds[0]), ".")

    @property
    def numbers(self) -> dict[str, str]:
        pairs = self.paired.items()
        return self.single | {
            f"{key} {at}": name for key, both in pairs for at, name in enumerate(both)
        }

    def formula(self, names: Sequence[str]) -> Formula:
        """Of the moderators, each of which is a column if the table has one of that name."""
        terms = [f"`{term}`" if term in names else term for term in self.moderators]
        formula = Formula.of(f"1 ~ {' + '.join(['1', *terms])}")
        if formula.groups or formula.offsets or () not in formula.fixed:
            raise InputError("Moderators can have no group term or offset, and keep the intercept.")
        return formula

    def columns(self, formula: Formula) -> list[str]:
        return [*self.numbers.values(), *filter(None, [self.groups]), *formula.columns]

    def labels(self, formula: Formula) -> list[str]:
        return [*filter(None, [self.groups]), *formula.labels]

    def arms(self) -> list[str]:
        """Which arm is set against which."""
        compared = self.paired.get("events") or self.paired.get("means")
        return [f"The effect is that of {compared[0]} against {compared[1]}."] if compared else []

    def read(self, file: str | Path, settings: tables.Settings, record: tables.Provenance) -> Table:
        wanted = [*self.numbers.values(), *filter(None, [self.groups])]
        with tables.open_source(file, wanted, settings) as source:
            formula = self.formula(source.names)
            columns = {
                key: tables.Column(name, "counts" if key.startswith(("events", "n")) else "numbers")
                for key, name in self.numbers.items()
            }
            for name in self.columns(formula):
                if name not in (column.name for column in columns.values()):
                    is_label = name in self.labels(formula)
                    columns[f"column {name}"] = tables.Column(
                        name, "labels" if is_label else "values"
                    )
            return read_named(source, columns, settings, record)


def _pair(argument: str, names: Sequence[str]) -> Pair:
    if isinstance(names, str) or len(names) != 2:
        raise InputError(
            Option(argument), " takes two columns: the treated arm's and the control's."
        )
    return names[0], names[1]


def _moderators(formula: Formula, rows: Rows) -> dict[str, Array]:
    coding = Coding(formula, rows)
    matrix = coding.matrix(coding.fixed, rows)
    Moments.of(coding.names, matrix).require_full_rank()
    return dict(zip(coding.names[1:], (matrix - matrix.mean(0)).T[1:], strict=True))


def _studies(
    effects: Effects,
    rows: Rows,
    groups: str | None,
    repeats: Repeats | None,
    moderators: Mapping[str, Array],
) -> tuple[Studies, list[str]]:
    inputs.choice("repeats", repeats, (None, "separate", "nested"))
    names = pd.Series(rows.places + 1 if groups is None else rows.columns[groups])
    texts = pd.Series(np.asarray(names), dtype=object).map(level_text)
    is_repeated, extra = texts.duplicated(keep=False), int(texts.duplicated().sum())
    numbered = texts + " (" + (texts.groupby(texts).cumcount() + 1).astype(str) + ")"
    labels = pd.Index(numbered.where(is_repeated, texts), dtype=object)
    if repeats == "nested" and not extra:
        raise InputError(
            "No study has several rows. Name each row's study with ", Option("groups"), "."
        )
    if repeats == "nested" or (repeats is None and extra > 1):
        said = f"Rows with the same {groups} were taken for several effects within one study."
        return Studies(effects, labels, names.array, dict(moderators)), [] if repeats else [said]
    remarks = []
    if extra and not repeats:
        remarks.append(
            f"The two rows named {texts[is_repeated].iloc[0]!r} were taken for two studies."
        )
    return Studies(effects, labels, None, dict(moderators)), remarks

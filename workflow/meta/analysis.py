"""`meta`: from a table of studies to the fitted and checked model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Unpack

import numpy as np

from veribayes import inputs
from veribayes.errors import InputError, Option
from veribayes.inputs import Missing
from veribayes.models.places import Places
from veribayes.models.regression.formulas.rows import Rows, Table, column_names
from veribayes.priors import PriorLike
from veribayes.workflow import tables
from veribayes.workflow.building.rows import listed
from veribayes.workflow.fit.fitting import FitOptions, fit
from veribayes.workflow.fit.result import Fit
from veribayes.workflow.meta.effects import Pair, from_arms, from_counts, from_estimates
from veribayes.workflow.meta.pooling import pooling
from veribayes.workflow.meta.request import ESTIMATES, PAIRS, Request, pair_of, plainly_named
from veribayes.workflow.meta.result import MetaAnalysis
from veribayes.workflow.meta.studies import Repeats, studies_of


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
    totals: Literal["check", "drop", "keep"] = "check",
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
    missing, totals
        What becomes of rows that lack a value, and of rows that seem to sum up others.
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
    if exact:  # otherwise `fit` refuses what it does not know
        for name in sampling:
            inputs.choice("An option", name, FitOptions.__annotations__)
    single = dict(zip(ESTIMATES, (estimates, se, variances, lower, upper), strict=True))
    paired = dict(zip(PAIRS, (events, non_events, n, means, sds), strict=True))
    named = {key: name for key, name in single.items() if name is not None}
    pairs = {key: pair_of(key, names) for key, names in paired.items() if names is not None}
    settings = reading or tables.Settings(missing=missing, totals=totals)
    record = record or tables.Provenance()
    assumed = {} if named or pairs else plainly_named(table, settings)
    groups = groups or assumed.get("groups")
    named |= {key: name for key, name in assumed.items() if key in ESTIMATES}
    estimates = named.get("estimates")
    request = Request(named, pairs, groups, listed(moderators))
    table = request.read(table, settings, record)
    with record.locating():
        formula = request.formula(column_names(table))
        rows = Rows.of(table, request.columns(formula), request.labels(formula), missing)
        if estimates is not None:
            confidence = inputs.fraction("confidence", confidence)
            effects = from_estimates(rows, request.single, ratios, log_ratios, confidence)
        elif events is not None:
            effects = from_counts(rows, events, n, non_events, measure)
        else:
            assert means is not None
            effects = from_arms(rows, means, sds, n, measure)
        if (estimates is None and (ratios or log_ratios)) or (estimates is not None and measure):
            raise InputError(
                Option("ratios", True), " is for estimates, and ", Option("measure"), " for arms."
            )
        studies, remarks = studies_of(effects, rows, formula, groups, repeats)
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

"""A multi-site trial from raw rows."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Unpack

import numpy as np
import pandas as pd

from veribayes.analytic.rankings.trial import TrialEffects
from veribayes.arms import require_control
from veribayes.display.words import in_a_row, labelled
from veribayes.errors import InputError
from veribayes.models.adjusted.trial import SiteTrial
from veribayes.models.normal.partial_pooling import PartialPooling
from veribayes.priors import PriorLike
from veribayes.workflow.building.rows import FileOrTable, listed, places_of, read_rows
from veribayes.workflow.studies.disclosure import disclosed
from veribayes.workflow.tables import FileOptions, Provenance, Settings


def trial_effects(
    table: FileOrTable,
    /,
    *,
    outcome: str,
    treated: str,
    groups: str,
    covariates: str | Sequence[str] = (),
    trials: str | None = None,
    control: Hashable = None,
    spread_prior: PriorLike | None = None,
    record: Provenance | None = None,
    **reading: Unpack[FileOptions],
) -> TrialEffects:
    """A treatment's effect over a trial's subjects, in the population of sites, and at a new site.

    Parameters
    ----------
    table
        A file, or a pandas or Polars frame. Each argument below names a column of it.
    outcome
        A number, or a yes or a no. With `trials`, the events among that many subjects.
    treated, groups
        Each subject's arm, and site.
    covariates
        What was known before the treatment: numbers, which act linearly, or labels.
    control
        The arm to compare with. By default its name tells.
    spread_prior
        On the sd of the effect between sites: in the outcome's units, or in log odds.
    record
        Is told what was read.
    **reading
        `event`, `missing` and the other settings of `read_table`.

    Examples
    --------
    >>> from veribayes import datasets
    >>> pupils = datasets.load("star_kindergarten")
    >>> trial_effects(pupils, outcome="score", treated="small", groups="school").table.round()
                       scope  lower  median  upper
    0  subjects in the trial   12.0    16.0   20.0
    1    population of sites    7.0    16.0   24.0
    2             a new site  -50.0    16.0   81.0
    """
    settings, covariates, record = Settings.of(reading), listed(covariates), record or Provenance()
    values = [outcome, *covariates, *filter(None, [trials])]
    rows = read_rows(table, values, [treated, groups], settings, record)
    arms, sites = (pd.Categorical(rows.columns[name]) for name in (treated, groups))
    if len(arms.categories) != 2:
        raise InputError(f"{treated} must hold two arms, but has {in_a_row(arms.categories, 8)}.")
    if len(sites.categories) < 2:
        raise InputError(f"{groups} names one site only. For that, fit a regression.")
    control_at = require_control(arms.categories, control)
    is_treated, y = arms.codes != control_at, rows.columns[outcome]
    both_arms = len(np.intersect1d(sites.codes[is_treated], sites.codes[~is_treated]))
    measured = not (trials or settings.event or isinstance(y, pd.Categorical) or set(y) <= {0, 1})
    model: PartialPooling | SiteTrial
    if measured and not covariates and both_arms >= 3:
        named = pd.Series(y, name=outcome)
        model = PartialPooling(named, is_treated, sites, spread_prior=spread_prior)
    else:
        data = rows.columns | {treated: is_treated}
        options = {"trials": trials, "event": settings.event}
        model = SiteTrial.of(
            data, outcome, treated, groups, covariates, **options, spread_prior=spread_prior
        )
    names = [_arm_name(label, treated) for label in arms.categories]
    effects = replace(model.effects(), arms=(names[control_at], names[1 - control_at]))
    dropped, places = rows.dropped + record.dropped, places_of(rows, record)
    return record.tell(disclosed(effects, model.with_source(model.column_names, dropped, places)))


def _arm_name(label: object, column: str) -> str:
    """A label that only says yes or no needs its column's name."""
    bare = str(label).lower() in ("true", "false", "yes", "no")
    return f"{column} = {label}" if bare else labelled(label, f"{column} =")

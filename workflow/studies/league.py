"""A league table from raw rows."""

from collections.abc import Sequence
from typing import Unpack

from veribayes.analytic.rankings.league import Ranking
from veribayes.arrays import Seed
from veribayes.errors import InputError, Option
from veribayes.models.adjusted.league import adjusted_ranking, case_mix_model
from veribayes.models.normal.means import NormalMeans
from veribayes.priors import PriorLike
from veribayes.workflow.building.rows import FileOrTable, listed, places_of, read_rows
from veribayes.workflow.studies.disclosure import disclosed
from veribayes.workflow.tables import FileOptions, Provenance, Settings

# For each kind of outcome, its family and the argument that goes with it.
KINDS = {
    "successes": ("binomial", "trials"),
    "counts": ("poisson", "exposure"),
    "estimates": ("normal", "se"),
    "outcome": (None, None),
}


def league_table(
    table: FileOrTable,
    /,
    *,
    groups: str,
    outcome: str | None = None,
    successes: str | None = None,
    trials: str | None = None,
    counts: str | None = None,
    exposure: str | None = None,
    estimates: str | None = None,
    se: str | None = None,
    covariates: str | Sequence[str] = (),
    spread_prior: PriorLike | None = None,
    top: int | None = None,
    level: float = 0.95,
    lower_is_better: bool | None = None,
    seed: Seed = 0,
    record: Provenance | None = None,
    **reading: Unpack[FileOptions],
) -> Ranking:
    """Rank hospitals, schools or shops by how each would do with the cases of all of them.

    Parameters
    ----------
    table
        A file, or a pandas or Polars frame. Each argument below names a column of it.
    groups
        What is ranked.
    outcome, successes, trials, counts, exposure, estimates, se
        One of: an `outcome` for each case (a number, or a yes or a no); `successes`, perhaps out
        of `trials`; `counts`, perhaps over an `exposure`; or `estimates` with their `se`.
    covariates
        The case mix: numbers, which act linearly, or labels.
    spread_prior
        On the sd between groups: in the outcome's units, or in log odds or log rates.
    top, level, lower_is_better, seed
        As for a hierarchical model's `rank`.
    record
        Is told what was read.
    **reading
        `event`, `missing` and the other settings of `read_table`.

    Examples
    --------
    >>> from veribayes import datasets
    >>> pupils = datasets.load("star_kindergarten")
    >>> schools = league_table(pupils, groups="school", outcome="math", covariates="reading")
    >>> schools.told_apart, len(schools.table)
    (True, 79)
    """
    outcomes = {
        "outcome": outcome,
        "successes": successes,
        "counts": counts,
        "estimates": estimates,
    }
    named = {kind: name for kind, name in outcomes.items() if name is not None}
    if len(named) != 1:
        raise InputError(f"Name the column of exactly one of {', '.join(outcomes)}.")
    ((kind, response),) = named.items()
    family, size = KINDS[kind]
    sizes = {"trials": trials, "exposure": exposure, "se": se}
    given = {argument: name for argument, name in sizes.items() if name is not None}
    if stray := given.keys() - {size}:
        raise InputError(Option(stray.pop()), " does not go with ", Option(kind), ".")
    if kind == "estimates" and se is None:
        raise InputError(Option("estimates"), " needs ", Option("se"), ".")
    settings, covariates, record = Settings.of(reading), listed(covariates), record or Provenance()
    rows = read_rows(table, [response, *given.values(), *covariates], [groups], settings, record)
    if se is not None:
        plain = NormalMeans(rows.columns[response], rows.columns[se], spread_prior=1)
        plain.check_column_names({"estimates": response, "se": se})
    options = {"family": family, "event": settings.event, **given}
    places = places_of(rows, record)
    model = case_mix_model(
        rows.columns, response, groups, covariates, places, **options, spread_prior=spread_prior
    )
    ranking = adjusted_ranking(model, covariates, top, level, lower_is_better, seed)
    dropped = rows.dropped + record.dropped
    return record.tell(disclosed(ranking, model.with_source({}, dropped, places)))

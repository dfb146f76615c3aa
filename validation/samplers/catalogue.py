"""The suite's targets."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from veribayes import datasets, models
from veribayes.arrays import Array
from veribayes.models.base import Model
from veribayes.models.forms import Form
from veribayes.validation.samplers.target import GRADES, Grade, Target
from veribayes.validation.samplers.textbook import as_stated, non_centred, walled


def targets() -> dict[str, Target]:
    """The suite's targets by name, from easy to hard.

    An easy one is roughly normal on a scale near one. A medium one needs adaptation or
    gradients. A hard one defeats NUTS at its usual settings, at least some of the time.

    Examples
    --------
    >>> targets()["eight-schools-centred"]
    <Target eight-schools-centred: hard, funnel>
    """
    made = [*_few_parameters(), *_hierarchies(), *_mixed_models()]
    return {t.name: t for t in sorted(made, key=lambda target: GRADES.index(target.grade))}


def _standardised(model: Model) -> Form:
    """The library's own joint form, whose coordinates are made easy."""
    return model.form("joint")


def _target[M: Model](
    name: str, grade: Grade, traits: str, model: M, form: Callable[[M], Form] = as_stated
) -> Target:
    return Target(name, grade, tuple(traits.split()), model, form(model))


def _few_parameters() -> Iterator[Target]:
    yield _target("coin", "easy", "", models.Proportion(7, 20))
    yield _target("no-successes", "easy", "boundary", models.Proportion(0, 25))
    edge = models.Proportion(0, 25, prior="beta(0.1, 0.1)")
    yield _target("spike-at-zero", "medium", "boundary heavy-tails", edge)
    yield _target("rare-event", "medium", "scaling", models.Proportion(3, 1e6))
    yield _target("million-trials", "medium", "scaling", models.Proportion(3e5, 1e6))

    light = datasets.load("newcomb_light")["deviation_ns"].to_numpy()
    yield _target("newcomb", "easy", "", models.Normal(light), _standardised)
    yield _target("newcomb-raw", "medium", "scaling", models.Normal(light))
    yield _target("newcomb-microseconds", "medium", "scaling", models.Normal(light / 1000))
    yield _target("six-points", "medium", "heavy-tails", models.Normal(light[2:8] / 10))
    yield _target("two-points", "hard", "heavy-tails funnel", models.Normal([-0.5, 1.0]))
    yield _target("known-sd", "easy", "", models.NormalMean(light, sigma=10), _standardised)
    yield _target("known-mean", "easy", "", models.NormalVariance(light[:8], mu=25), _standardised)
    bounded = models.NormalMean(_scores(64), sigma=1, lower=0)
    yield _target("bounded-mean", "easy", "boundary", bounded, _standardised)
    yield _target("wall", "medium", "boundary", bounded, walled)

    sleep = datasets.load("sleep")
    drugs = models.TreatmentEffect(sleep["extra_hours"], sleep["drug"] == 2, variances="equal")
    yield _target("sleep", "easy", "", drugs)
    first, second = (sleep["extra_hours"][sleep["drug"] == drug] for drug in (1, 2))
    yield _target("t-test", "easy", "", models.TTest(second, first), _standardised)
    yield _target(
        "three-arms", "easy", "", models.Proportions([3, 9, 4], [20, 25, 12]), _standardised
    )
    # With one control, the baseline and the effect are correlated -0.995.
    lopsided = models.TreatmentEffect(_scores(100), np.arange(100) != 50, variances="equal")
    yield _target("one-control", "medium", "correlation", lopsided)

    patients = datasets.load("diabetes")
    serum = patients[["tc", "ldl", "hdl", "tch", "ltg"]]
    ridge = models.Ridge(
        serum - serum.mean(), patients["progression"], sigma=60, tau=1e4, standardise=False
    )
    yield _target("collinear", "medium", "correlation scaling", ridge)

    yield _target(
        "p-values", "easy", "", models.PValues([0.01, 0.2, 0.04, 0.003, 0.7]), _standardised
    )
    survey = models.Prevalence(50, 3330, sensitivity=0.8, specificity=0.985)
    yield _target("prevalence", "easy", "boundary", survey, _standardised)
    genes = models.TwoGroups(datasets.load("hiv_z")["z"][:100])
    yield _target("two-groups", "medium", "", genes, _standardised)

    waits = datasets.load("old_faithful")["waiting_minutes"][:12]
    mixture = models.NormalMixture(waits, prior=(waits.mean(), 0.1, 5, waits.std() / 2))
    yield _target("mixture-ordered", "medium", "", mixture, _standardised)
    unordered = replace(mixture, ordered=False)
    yield _target("mixture-unordered", "hard", "two-modes", unordered, _standardised)


def _hierarchies() -> Iterator[Target]:
    schools = datasets.load("eight_schools")
    data = schools["estimate"], schools["se"], schools["school"]
    eight = models.NormalMeans(*data, mean_prior="normal(0, 5)", spread_prior="half-cauchy(5)")
    yield _target("eight-schools", "easy", "", eight, _standardised)
    yield _target("eight-schools-non-centred", "medium", "funnel", eight, non_centred)
    yield _target("eight-schools-centred", "hard", "funnel", eight)
    estimates, se, names = (column[:3] for column in data)
    three = models.NormalMeans(estimates, se, names, spread_prior="flat")
    yield _target("three-schools", "hard", "heavy-tails funnel", three, non_centred)
    precise = models.NormalMeans(schools["estimate"], schools["se"] / 30, spread_prior="flat")
    yield _target("precise-groups", "medium", "scaling", precise)
    yield _target("precise-groups-non-centred", "hard", "funnel correlation", precise, non_centred)

    def known(count: int, se: Array | float, tau: float) -> Model:
        estimates = _scores(count) * np.minimum(se, 1)
        return models.NormalMeans(estimates, se, mean_prior=0, spread_prior=tau)

    yield _target("normal-10", "easy", "", known(10, 1, 3))
    yield _target("normal-100", "medium", "high-dimension", known(100, 1, 3))
    yield _target("normal-1000", "medium", "high-dimension", known(1000, 1, 3))
    yield _target("six-decades", "medium", "scaling", known(7, np.logspace(-3, 3, 7), 1e4))
    tight = models.NormalMeans(_scores(10), 3, spread_prior=0.1)
    yield _target("tight-groups", "medium", "correlation", tight)
    many = models.NormalMeans(3 * _scores(998), 1, spread_prior="flat")
    yield _target("groups-1000", "medium", "high-dimension", many)

    def rates(name: str, *columns: str) -> Model:
        successes, trials = (datasets.load(name)[column] for column in columns)
        return models.HierarchicalBinomial(successes, trials, spread_prior="flat")

    rats = rates("rat_tumours", "tumours", "rats")
    yield _target("rat-tumours", "medium", "high-dimension", rats, _standardised)
    yield _target("rat-tumours-centred", "medium", "funnel high-dimension", rats)
    batting = rates("efron_morris_batting", "hits", "at_bats")
    yield _target("batting", "medium", "heavy-tails", batting, _standardised)
    yield _target("batting-centred", "hard", "funnel heavy-tails", batting)

    cities = datasets.load("toxoplasmosis")
    cases = models.HierarchicalPoisson(cities["positive"], cities["tested"])
    yield _target("poisson-rates", "medium", "", cases, _standardised)

    star = datasets.load("star_kindergarten").query("school <= 10")
    sites = models.PartialPooling(star["score"], star["small"], star["school"])
    yield _target("star-ten-schools", "medium", "", sites, _standardised)


def _mixed_models() -> Iterator[Target]:
    """Made-up data, whose groups differ clearly enough for a centred form to have no funnel."""
    rng = np.random.default_rng(0)

    def effects(groups: Array) -> Array:
        return np.asarray(rng.permutation(_scores(groups.max() + 1))[groups])

    item, rater = np.indices((20, 10)).reshape(2, -1)
    y = 2 + effects(item) + 1.5 * effects(rater) + 0.6 * rng.normal(size=200)
    crossed = models.Regression(
        "y ~ (1 | item) + (1 | rater)", {"y": y, "item": item, "rater": rater}
    )
    yield _target("crossed", "medium", "correlation", crossed)

    school, room, _ = np.indices((12, 3, 5)).reshape(3, -1)
    y = 2 + 2 * effects(school) + effects(3 * school + room) + 0.7 * rng.normal(size=180)
    nested = models.Regression("y ~ (1 | school/room)", {"y": y, "school": school, "room": room})
    yield _target("nested", "medium", "correlation", nested)

    person, day = np.indices((18, 8)).reshape(2, -1)
    level = effects(person)
    slope = 0.5 + 0.2 * level + 0.25 * effects(person)
    y = 2 + 1.5 * level + slope * day + 0.6 * rng.normal(size=144)
    slopes = models.Regression("y ~ day + (day | person)", {"y": y, "day": day, "person": person})
    yield _target("correlated-slopes", "medium", "correlation", slopes)


def _scores(count: int) -> Array:
    """A sample that is as normal as can be, and the same on every machine."""
    return np.asarray(special.ndtri((np.arange(count) + 0.5) / count))

"""The suite's targets."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import special

from veribayes import datasets, models
from veribayes.models.forms import Form
from veribayes.validation.samplers import textbook
from veribayes.validation.samplers.target import GRADES, Grade, Target

type Entry = tuple[str, Grade, str, Any, Callable[[Any], Form]]


def targets() -> dict[str, Target]:
    """The suite's targets by name, from easy to hard.

    An easy one is roughly normal on a scale near one. A medium one needs adaptation or
    gradients. A hard one defeats NUTS at its usual settings, at least some of the time.

    Examples
    --------
    >>> targets()["eight-schools-centred"]
    <Target eight-schools-centred: hard, funnel>
    """
    made = [
        Target(name, grade, tuple(traits.split()), model, form(model))
        for name, grade, traits, model, form in (*_few_parameters(), *_hierarchies())
    ]
    return {t.name: t for t in sorted(made, key=lambda target: GRADES.index(target.grade))}


def _joint(model: Any) -> Form:
    """The library's own form, whose coordinates are standardised."""
    form: Form = model.form("joint")
    return form


def _few_parameters() -> Iterator[Entry]:
    proportion, normal = textbook.proportion, textbook.normal
    yield "coin", "easy", "", models.Proportion(7, 20), proportion
    yield "no-successes", "easy", "boundary", models.Proportion(0, 25), proportion
    edge = models.Proportion(0, 25, prior="beta(0.1, 0.1)")
    yield "spike-at-zero", "medium", "boundary heavy-tails", edge, proportion
    yield "rare-event", "medium", "scaling", models.Proportion(3, 1e6), proportion
    yield "million-trials", "medium", "scaling", models.Proportion(3e5, 1e6), proportion

    light = datasets.load("newcomb_light")["deviation_ns"].to_numpy()
    yield "newcomb", "easy", "", models.Normal(light), _joint
    yield "newcomb-raw", "medium", "scaling", models.Normal(light), normal
    yield "newcomb-microseconds", "medium", "scaling", models.Normal(light / 1000), normal
    yield "six-points", "medium", "heavy-tails", models.Normal(light[2:8] / 10), normal
    yield "two-points", "hard", "heavy-tails funnel", models.Normal([-0.5, 1.0]), normal
    yield "known-sd", "easy", "", models.NormalMean(light, sigma=10), _joint
    yield "known-mean", "easy", "", models.NormalVariance(light[:8], mu=25), _joint
    bounded = models.NormalMean(_scores(64), sigma=1, lower=0)
    yield "bounded-mean", "easy", "boundary", bounded, _joint
    yield "wall", "medium", "boundary", bounded, textbook.bounded_mean

    sleep = datasets.load("sleep")
    drugs = models.TreatmentEffect(sleep["extra_hours"], sleep["drug"] == 2)
    yield "sleep", "easy", "", drugs, textbook.treatment_effect
    first, second = (sleep["extra_hours"][sleep["drug"] == drug] for drug in (1, 2))
    yield "t-test", "easy", "", models.TTest(second, first), _joint
    yield "three-arms", "easy", "", models.Proportions([3, 9, 4], [20, 25, 12]), _joint
    # With one control, the baseline and the effect are correlated -0.995.
    lopsided = models.TreatmentEffect(_scores(100), np.arange(100) != 50)
    yield "one-control", "medium", "correlation", lopsided, textbook.treatment_effect

    patients = datasets.load("diabetes")
    serum = patients[["tc", "ldl", "hdl", "tch", "ltg"]]
    ridge = models.Ridge(
        serum - serum.mean(), patients["progression"], sigma=60, tau=1e4, standardise=False
    )
    yield "collinear", "medium", "correlation scaling", ridge, textbook.ridge

    yield "p-values", "easy", "", models.PValues([0.01, 0.2, 0.04, 0.003, 0.7]), _joint
    survey = models.Prevalence(50, 3330, sensitivity=0.8, specificity=0.985)
    yield "prevalence", "easy", "boundary", survey, _joint
    genes = models.TwoGroups(datasets.load("hiv_z")["z"][:100])
    yield "two-groups", "medium", "", genes, _joint

    waits = datasets.load("old_faithful")["waiting_minutes"][:12]
    yield "mixture-ordered", "medium", "", models.NormalMixture(waits), _joint
    yield (
        "mixture-unordered",
        "hard",
        "two-modes",
        models.NormalMixture(waits, ordered=False),
        _joint,
    )


def _hierarchies() -> Iterator[Entry]:
    centred, non_centred = textbook.centred, textbook.non_centred
    schools = datasets.load("eight_schools")
    data = schools["estimate"], schools["se"], schools["school"]
    eight = models.NormalMeans(*data, mean_prior="normal(0, 5)", spread_prior="half-cauchy(5)")
    yield "eight-schools", "easy", "", eight, _joint
    yield "eight-schools-non-centred", "medium", "funnel", eight, non_centred
    yield "eight-schools-centred", "hard", "funnel", eight, centred
    three = models.NormalMeans(*(column[:3] for column in data))
    yield "three-schools", "hard", "heavy-tails funnel", three, non_centred
    precise = models.NormalMeans(schools["estimate"], schools["se"] / 30)
    yield "precise-groups", "medium", "scaling", precise, centred
    yield "precise-groups-non-centred", "hard", "funnel correlation", precise, non_centred

    def known(count: int, se: Any, tau: float) -> Any:
        estimates = _scores(count) * np.minimum(se, 1)
        return models.NormalMeans(estimates, se, mean_prior=0, spread_prior=tau)

    yield "normal-10", "easy", "", known(10, 1, 3), centred
    yield "normal-100", "medium", "high-dimension", known(100, 1, 3), centred
    yield "normal-1000", "medium", "high-dimension", known(1000, 1, 3), centred
    yield "six-decades", "medium", "scaling", known(7, np.logspace(-3, 3, 7), 1e4), centred
    tight = models.NormalMeans(_scores(10), 3, spread_prior=0.1)
    yield "tight-groups", "medium", "correlation", tight, centred
    many = models.NormalMeans(3 * _scores(998), 1)
    yield "groups-1000", "medium", "high-dimension", many, centred

    def rates(name: str, *columns: str) -> Any:
        return models.HierarchicalBinomial(*(datasets.load(name)[column] for column in columns))

    rats = rates("rat_tumours", "tumours", "rats")
    yield "rat-tumours", "medium", "high-dimension", rats, _joint
    yield "rat-tumours-centred", "medium", "funnel high-dimension", rats, textbook.beta_binomial
    batting = rates("efron_morris_batting", "hits", "at_bats")
    yield "batting", "medium", "heavy-tails", batting, _joint
    yield "batting-centred", "hard", "funnel heavy-tails", batting, textbook.beta_binomial

    cities = datasets.load("toxoplasmosis")
    cases = models.HierarchicalPoisson(cities["positive"], cities["tested"])
    yield "poisson-rates", "medium", "", cases, _joint

    star = datasets.load("star_kindergarten").query("school <= 10")
    sites = models.PartialPooling(star["score"], star["small"], star["school"])
    yield "star-ten-schools", "medium", "", sites, _joint


def _scores(count: int) -> Any:
    """A sample that is as normal as can be, and the same on every machine."""
    return special.ndtri((np.arange(count) + 0.5) / count)

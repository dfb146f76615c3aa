"""Groups from one population.

Sizes, exposures and standard errors differ tenfold between groups. `cv` is the standard deviation
of the true rates over their mean.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import veribayes
from benchmarks.audit.harness import Cell, Claim, Estimate
from veribayes import analytic, models

MANY = 100  # groups; of more, the groups' own intervals are judged in a tenth of the runs


def tenfold(rng, typical, groups):
    return np.ceil(typical * 10 ** rng.uniform(-0.5, 0.5, groups)).astype(int)


def answers(rng, model, mean, effects):
    exact = model.exact()
    found = {"the mean": Estimate.of(exact[model.mean_name], mean)}
    if np.ptp(effects) == 0:
        found["told apart"] = Claim(model.rank(draws=400).told_apart, allowed=0.05)
    elif len(effects) <= MANY or rng.random() < 0.1:
        found["the groups"] = Estimate.of(exact[model.effect_name], effects)
    return found


def true_rates(rng, groups, rate, cv):
    if not cv:
        return np.full(groups, rate)
    concentration = (1 - rate) / (rate * cv**2) - 1
    return rng.beta(concentration * rate, concentration * (1 - rate), groups)


def binomial_data(rng, groups, rate, trials, cv):
    rates = true_rates(rng, groups, rate, cv)
    sizes = tenfold(rng, trials, groups)
    return rng.binomial(sizes, rates), sizes, rates


def binomial(groups, rate, trials, cv, rng):
    successes, sizes, rates = binomial_data(rng, groups, rate, trials, cv)
    return answers(rng, models.HierarchicalBinomial(successes, sizes), rate, rates)


def poisson(groups, rate, exposure, cv, rng):
    rates = rng.gamma(cv**-2, rate * cv**2, groups) if cv else np.full(groups, rate)
    sizes = tenfold(rng, exposure, groups)
    return answers(rng, models.HierarchicalPoisson(rng.poisson(sizes * rates), sizes), rate, rates)


def means(rng, groups, tau):
    se, effects = 10 ** rng.uniform(-0.5, 0.5, groups), rng.normal(5, tau, groups)
    return answers(rng, models.NormalMeans(rng.normal(effects, se), se), 5.0, effects)


def summed_users(rng, groups, users):
    """Every group has the mean 2, and each user's count has six times that variance."""
    rows = {"count": rng.negative_binomial(0.4, 1 / 6, users), "group": np.arange(users) % groups}
    model = veribayes.from_table(
        models.HierarchicalPoisson, pd.DataFrame(rows), counts="count", groups="group"
    )
    found = answers(rng, model, 2.0, np.full(groups, 2.0))
    return found | {"a pair differs": Claim(model.pairwise().found["pooled"] > 0, allowed=0.05)}


def shrink(rng, groups, rate, trials, cv):
    successes, sizes, rates = binomial_data(rng, groups, rate, trials, cv)
    table = analytic.fit_beta_prior(successes, sizes).compare().table
    return {"the groups": Estimate(rates, table.full_lower, table.full_mean, table.full_upper)}


def cells() -> Iterator[Cell]:
    counts = [
        (3, 1e-5, 100_000, 0.5),
        (3, 0.001, 1_000_000, 0.5),
        (3, 0.5, 40, 0.2),
        (4, 0.001, 200, 0.5),
        (5, 0.1, 30, 0.3),
        (6, 0.02, 5000, 1.5),
        (10, 1e-4, 10_000, 0),
        (30, 0.01, 200, 1),
        (30, 0.3, 100, 0),
        (1000, 1e-5, 500, 0.5),
        (1000, 0.05, 50, 0.5),
    ]
    for groups, rate, size, cv in counts:
        truth = f"{groups:,} groups of {size:,}, rate {rate:g}, cv {cv:g}"
        for kind, run in [("Binomial", binomial), ("Poisson", poisson)]:
            if kind == "Binomial" or rate < 0.2:
                simulated = partial(run, groups, rate, size, cv)
                yield Cell(f"{kind}: {truth}", simulated, 300 if cv > 1 else 100)
    for groups, tau in [(3, 0), (3, 1), (3, 10), (4, 3), (5, 1), (30, 0), (30, 3), (1000, 1)]:
        truth = f"NormalMeans: {groups:,} groups, se about 1, tau {tau}"
        yield Cell(truth, partial(means, groups=groups, tau=tau), 200)
    for groups, users in [(2, 2000), (10, 500), (3, 6)]:
        truth = f"Poisson: {users:,} overdispersed users in {groups} like groups"
        yield Cell(truth, partial(summed_users, groups=groups, users=users))
    for groups, rate, size, cv in [(5, 1e-4, 10_000, 0.5), (30, 0.25, 45, 0.15)]:
        truth = f"shrink: {groups} groups of {size:,}, rate {rate:g}, cv {cv:g}"
        yield Cell(truth, partial(shrink, groups=groups, rate=rate, trials=size, cv=cv), 50)

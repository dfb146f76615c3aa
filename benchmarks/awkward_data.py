"""How often the default fit passes on awkward data: `python benchmarks/awkward_data.py [FITS]`.

The test suite draws from the same generators, to check the exact posteriors.
"""

import sys
import warnings
from collections import Counter

import markdown_tables
import numpy as np
import pandas as pd

import veribayes
from veribayes import models, priors


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def size(rng, most=40):
    return pick(rng, 1, 2, 3, 4, 5, 8, most)


def units(rng):
    """An origin and a unit. Beside a large origin, tiny units would not fit in a double."""
    return (1e9, 1.0) if rng.random() < 0.15 else (0.0, 10.0 ** pick(rng, -9, -3, 0, 4, 9))


def standard_sample(rng, n):
    """Normal, tied, constant, or with an outlier."""
    z = rng.normal(rng.normal(), 1, n)
    return pick(rng, z, z, z, z.round(), np.zeros(n), z * np.where(np.arange(n) == 0, 1e3, 1))


def counts(rng, n):
    """Sizes from none to a billion, often very unequal."""
    top = pick(rng, 0.5, 1, 2, 5, 9)
    return np.floor(10 ** rng.uniform(pick(rng, -0.3, top - 0.5), top, n)).astype(np.int64)


def binomial(rng, n):
    trials, mean = counts(rng, n), pick(rng, 1e-7, 0.02, 0.5, 0.999)
    concentration = 10.0 ** pick(rng, -1, 1, 3, 12)
    rates = rng.beta(concentration * mean, concentration * (1 - mean), n)
    return rng.binomial(trials, rates), trials


def spread_prior(rng, unit, *others):
    return pick(rng, priors.HalfNormal(unit), priors.HalfCauchy(unit), *others)


def proportion(rng):
    prior = pick(rng, "uniform", "jeffreys", "minimax", (0.2, 30))
    return models.Proportion(*binomial(rng, size(rng, 3)), prior=prior)


def proportions(rng):
    arms = pick(rng, 2, 2, 3, 6)
    successes, trials = binomial(rng, 2 * arms)
    prior = pick(rng, "uniform", "uniform", "jeffreys", (0.2, 30))
    return models.Proportions(successes, trials, np.arange(2 * arms) % arms, prior=prior)


def t_test(rng):
    origin, unit = units(rng)
    x = origin + unit * (standard_sample(rng, size(rng)) + pick(rng, 0, 0, 0, 30, -1e6))
    y = origin + unit * standard_sample(rng, pick(rng, len(x), size(rng, 500)))
    data = pick(rng, {"mu": origin}, {"y": y}, {"y": y, "paired": len(x) == len(y)})
    options = pick(
        rng,
        *({}, {}, {"alternative": "greater"}, {"sigma": unit}, {"prior": "moment"}),
        *({"prior": "normal", "location": 0.5}, {"prior": "uniform"}),
    )
    return models.TTest(x, scale=pick(rng, 0.707, 0.707, 0.05, 5), **data, **options)


def normal(rng):
    origin, unit = units(rng)
    prior = pick(rng, "reference", "jeffreys", priors.NormalInverseChi2(origin, 0.5, 2, unit))
    return models.Normal(origin + unit * standard_sample(rng, size(rng)), prior=prior)


def normal_mean(rng):
    origin, unit = units(rng)
    x = origin + unit * standard_sample(rng, size(rng))
    prior, lower = pick(rng, "flat", priors.Normal(origin, unit)), pick(rng, None, origin)
    return models.NormalMean(x, unit, prior=prior, lower=lower)


def normal_variance(rng):
    origin, unit = units(rng)
    x = origin + unit * standard_sample(rng, size(rng))
    return models.NormalVariance(x, origin, prior=pick(rng, "reference", (1, unit)))


def normal_mixture(rng):
    origin, unit = units(rng)
    n = size(rng, 9)
    x = standard_sample(rng, n) + pick(rng, 0, 6) * (rng.random(n) < 0.5)
    return models.NormalMixture(origin + unit * x)


def treatment_effect(rng):
    origin, unit = units(rng)
    n = size(rng) + 1
    prior = pick(rng, "reference", priors.NormalInverseChi2((origin, 0), (1, 1), 2, unit))
    treated = rng.random(n) < pick(rng, 0.1, 0.5)
    return models.TreatmentEffect(origin + unit * standard_sample(rng, n), treated, prior=prior)


def normal_means(rng):
    origin, unit = units(rng)
    n = size(rng)
    se = 10 ** (pick(rng, 0, 0.5, 2) * rng.uniform(-1, 1, n))
    estimates = pick(rng, 0, 1, 1e3) * standard_sample(rng, n) + se * standard_sample(rng, n)
    return models.NormalMeans(
        origin + unit * estimates,
        unit * se,
        mean_prior=pick(rng, "flat", "flat", priors.Normal(origin, 5 * unit)),
        spread_prior=spread_prior(rng, unit, "flat", "flat"),
    )


def hierarchical_binomial(rng):
    prior = spread_prior(rng, 1, "flat", "flat")
    return models.HierarchicalBinomial(*binomial(rng, size(rng)), spread_prior=prior)


def hierarchical_poisson(rng):
    n, shape = size(rng), 10.0 ** pick(rng, -1, 1, 12)
    exposure = counts(rng, n)
    events = rng.poisson(exposure * pick(rng, 1e-7, 0.02, 1) * rng.gamma(shape, 1 / shape, n))
    return models.HierarchicalPoisson(events, exposure * units(rng)[1])


def partial_pooling(rng):
    origin, unit = units(rng)
    sites = size(rng, 20)
    n = sites * pick(rng, 3, 6, 100)
    site = rng.choice(sites, n, p=rng.dirichlet(np.full(sites, pick(rng, 0.3, 30))))
    treated = rng.random(n) < 0.5
    effects = pick(rng, 0, 1, 1e3) * rng.normal(size=sites)
    return models.PartialPooling(
        origin + unit * (effects[site] * treated + standard_sample(rng, n)),
        treated,
        site,
        baseline=pick(rng, "per-group", "per-group", "shared"),
        spread_prior=spread_prior(rng, unit, "flat", "flat"),
    )


def prevalence(rng):
    test = (pick(rng, 0.6, 0.9, 0.999, 1) for _ in range(2))
    prior = pick(rng, "uniform", "jeffreys", (2, 200))
    return models.Prevalence(*binomial(rng, size(rng, 3)), *test, prior=prior)


def p_values(rng):
    p = rng.random(size(rng, 1000))
    return models.PValues(pick(rng, p, p**30, p.round(1), np.ones_like(p), 1e-300 * p))


def ridge(rng):
    """Often with twin predictors, more predictors than rows, or almost no noise."""
    origin, unit = units(rng)
    rows, columns = size(rng) + 1, size(rng, 12)
    X = rng.normal(size=(rows, columns))
    X[:, -1] = pick(rng, X[:, -1], 2 * X[:, 0], X[:, 0] + 1e-7 * X[:, -1], X[:, -1].round())
    y = pick(rng, 0, 1, 1e3) * X @ rng.normal(size=columns) + standard_sample(rng, rows)
    known = pick(rng, {}, {}, {}, {"sigma": unit}, {"tau": unit**2}, {"penalty": 1})
    return models.Ridge(X * 10.0 ** rng.choice([-9, 0, 9], columns), origin + unit * y, **known)


def two_groups(rng):
    n = size(rng, 1000)
    effects = (rng.random(n) < pick(rng, 0, 0.1, 1)) * rng.normal(0, pick(rng, 0.5, 3, 500), n)
    slab = spread_prior(rng, 3, "gamma(4, 2)", "gamma(4, 2)")
    return models.TwoGroups(effects + standard_sample(rng, n), slab_prior=slab)


GENERATORS = {
    "proportion": proportion,
    "proportions": proportions,
    "t-test": t_test,
    "normal": normal,
    "normal-mean": normal_mean,
    "normal-variance": normal_variance,
    "normal-mixture": normal_mixture,
    "treatment-effect": treatment_effect,
    "normal-means": normal_means,
    "hierarchical-binomial": hierarchical_binomial,
    "hierarchical-poisson": hierarchical_poisson,
    "partial-pooling": partial_pooling,
    "prevalence": prevalence,
    "p-values": p_values,
    "ridge": ridge,
    "two-groups": two_groups,
}


def sweep(name, fits, seed):
    """Draw data until `fits` models were accepted. Prints each fit that did not pass."""
    tally = Counter()
    while tally["fits"] < fits:
        seed += 1
        try:
            model = GENERATORS[name](np.random.default_rng(seed))
        except veribayes.InputError:
            tally["refused"] += 1
            continue
        report = veribayes.fit(model, seed=seed).validation
        tally.update({"fits": 1, str(report.verdict): 1, "retested": int(bool(report.earlier))})
        if not report.passed:
            print(f"{name}, seed {seed}: {report.verdict}: {report.findings}", file=sys.stderr)
    return tally


def main(fits=320):
    warnings.simplefilter("ignore", veribayes.ValidationWarning)
    each = -(-fits // len(GENERATORS))
    rows = {name: sweep(name, each, seed=10_000) for name in GENERATORS}
    columns = ["fits", "pass", "inconclusive", "fail", "retested", "refused"]
    table = pd.DataFrame(rows).T.reindex(columns=columns).fillna(0).astype(int)
    table.loc["all"] = table.sum()
    markdown_tables.frame(table.reset_index(names="model"))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

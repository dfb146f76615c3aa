"""The baselines: each model as a tutorial writes it, with nothing from veribayes.

A row-level likelihood, every group effect sampled, non-centred where it is normal.
`python benchmarks/textbook.py MODEL` is the whole script: read, sample, print a summary.
"""

import sys

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
from small_data import small_data


def power_prior(name):
    """A variance with the prior 1/σ²."""
    return pm.Deterministic(name, pm.math.exp(pm.Flat(f"log_{name}")))


def proportion(successes, trials):
    pm.Binomial("y", trials, pm.Beta("theta", 1, 1), observed=successes)


def proportions(successes, trials):
    theta = pm.Beta("theta", 1, 1, shape=len(trials))
    pm.Deterministic("lift", theta[1:] / theta[0] - 1)
    pm.Binomial("y", trials, theta, observed=successes)


def prevalence(positives, tested, sensitivity, specificity):
    share = pm.Beta("prevalence", 1, 1)
    positive = share * sensitivity + (1 - share) * (1 - specificity)
    pm.Deterministic("ppv", share * sensitivity / positive)
    pm.Binomial("y", tested, positive, observed=positives)


def normal(x):
    pm.Normal("x", pm.Flat("mu"), power_prior("sigma2") ** 0.5, observed=x)


def normal_mean(x, sigma):
    pm.Normal("x", pm.Flat("mu"), sigma, observed=x)


def normal_variance(x, mu):
    pm.Normal("x", mu, power_prior("sigma2") ** 0.5, observed=x)


def normal_mixture(x):
    weight = pm.Beta("weight", 2, 2)
    sigma2 = pm.InverseGamma("sigma2", 2.5, 2.5 * x.var(ddof=1) / 4, shape=2)
    mu = pm.Normal(
        "mu",
        x.mean(),
        (sigma2 / 0.1) ** 0.5,
        transform=pm.distributions.transforms.ordered,
        initval=np.quantile(x, [0.25, 0.75]),
    )
    pm.NormalMixture("x", pm.math.stack([weight, 1 - weight]), mu, sigma2**0.5, observed=x)


def t_test(x):
    sigma = power_prior("sigma2") ** 0.5
    pm.Normal("x", pm.Cauchy("effect_size", 0, 0.5**0.5) * sigma, sigma, observed=x)


def p_values(p):
    pm.Beta("p", pm.Gamma("alpha", 1, 1), 1, observed=p)


def ridge(X, y):
    sigma, spread = power_prior("sigma2") ** 0.5, pm.HalfCauchy("spread", 1)
    beta = pm.Deterministic("beta", sigma * spread * pm.Normal("z", shape=X.shape[1]))
    pm.Normal("y", pm.Flat("intercept") + ((X - X.mean(0)) / X.std(0)) @ beta, sigma, observed=y)


def treatment_effect(outcome, treated):
    mean = pm.Flat("mu") + pm.Flat("delta") * treated
    pm.Normal("y", mean, power_prior("sigma2") ** 0.5, observed=outcome)


def normal_means(estimates, se):
    theta = pm.Flat("mu") + pm.HalfFlat("tau") * pm.Normal("z", shape=len(se))
    pm.Normal("y", pm.Deterministic("theta", theta), se, observed=estimates)


def hierarchical_binomial(successes, trials):
    ab = pm.HalfFlat("ab", shape=2)
    pm.Potential("hyperprior", -2.5 * pm.math.log(ab.sum()))
    theta = pm.Beta("theta", ab[0], ab[1], shape=len(trials))
    pm.Binomial("y", trials, theta, observed=successes)


def hierarchical_poisson(counts, exposure):
    shape = pm.Deterministic("shape", pm.HalfCauchy("spread", 1) ** -2)
    mean = pm.Gamma("mean", 0.5, 0.05 / np.max((counts + 1) / exposure))
    rate = pm.Gamma("rate", shape, shape / mean, shape=len(counts))
    pm.Poisson("y", rate * exposure, observed=counts)


def two_groups(z):
    pi0, slab = pm.Beta("pi0", 9, 1), pm.Gamma("slab_sd", 4, 2)
    sds = pm.math.stack([1, (1 + slab**2) ** 0.5])
    pm.NormalMixture("z", pm.math.stack([pi0, 1 - pi0]), 0, sds, observed=z)


def partial_pooling(outcome, treated, groups):
    site, sites = pd.factorize(groups)
    z = pm.Normal("z", shape=len(sites))
    delta = pm.Deterministic("delta", pm.Flat("mu_delta") + pm.HalfFlat("sigma_delta") * z)
    mean = pm.Flat("baseline", shape=len(sites))[site] + delta[site] * treated
    pm.Normal("y", mean, power_prior("sigma2") ** 0.5, observed=outcome)


def regression(formula, data):
    """The formula of `small_data`, with its correlated slopes."""
    school, schools = pd.factorize(data["school"])
    score, small = data["score"].to_numpy(), data["small"].to_numpy()
    spread = pm.HalfNormal.dist(score.std())
    root, _, _ = pm.LKJCholeskyCov("root", n=2, eta=2, sd_dist=spread)
    beta = pm.Normal("beta", [score.mean(), 0], 2.5 * score.std())
    line = pm.Deterministic("line", beta + pm.Normal("z", shape=(len(schools), 2)) @ root.T)
    mean = line[school, 0] + line[school, 1] * small
    pm.Normal("y", mean, pm.HalfNormal("sigma", score.std()), observed=score)


def fit(name, data, **options):
    with pm.Model():
        globals()[name.replace("-", "_")](**data)
        return pm.sample(
            **{"chains": 4, "cores": 2, "nuts_sampler": "nutpie", "quiet": True} | options
        )


if __name__ == "__main__":
    print(az.summary(fit(sys.argv[1], small_data(sys.argv[1]))))

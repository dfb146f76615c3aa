"""Funnels, modes, heavy tails and many groups; and models that must be declined."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from veribayes import datasets

EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def centred_schools(scale=5):
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", scale)
    pm.Normal("y", pm.Normal("theta", mu, tau, shape=8), ERRORS, observed=EFFECTS)


def neals_funnel():
    pm.Normal("x", 0, pt.exp(pm.Normal("v", 0, 3) / 2), shape=9)


def student_funnel():
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 5)
    theta = pm.StudentT("theta", 4, mu=mu, sigma=tau, shape=8)
    pm.Normal("y", theta, ERRORS, observed=EFFECTS)


def rat_tumours():
    rats = datasets.load("rat_tumours")
    mean, size = pm.Uniform("mean"), pm.Pareto("size", 0.5, 1)
    theta = pm.Beta("theta", mean * size, (1 - mean) * size, shape=len(rats))
    pm.Binomial("y", rats["rats"].to_numpy(), theta, observed=rats["tumours"].to_numpy())


def two_modes():
    """The data tell the size of `root`, but not its sign."""
    y = np.random.default_rng(1).normal(9, 1, 20)
    pm.Normal("y", pm.Normal("root", 0.5, 3) ** 2, pm.HalfNormal("sigma", 2), observed=y)


def unordered_mixture():
    rng = np.random.default_rng(2)
    y = np.concatenate([rng.normal(-2, 1, 40), rng.normal(2, 1, 60)])
    weights, mu = pm.Dirichlet("weights", [2, 2]), pm.Normal("mu", 0, 4, shape=2)
    pm.NormalMixture("y", weights, mu, sigma=pm.HalfNormal("sigma", 2), observed=y)


def heavy_tails():
    pm.Cauchy("location", 0, 1)
    pm.StudentT("spread", 2, shape=2)


def robust_regression(scale=10):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(60, 7))
    y = X @ rng.normal(size=7) + rng.standard_t(3, 60)
    mean = X @ pm.Normal("beta", 0, scale, shape=7)
    pm.StudentT("y", pm.Gamma("nu", 2, 0.1), mu=mean, sigma=pm.HalfNormal("sigma", 2), observed=y)


def latent_gp():
    x = np.linspace(0, 10, 25)
    y = np.sin(x) + np.random.default_rng(4).normal(0, 0.3, 25)
    kernel = pm.HalfNormal("eta", 2) ** 2 * pm.gp.cov.Matern52(1, pm.Gamma("length", 4, 2))
    f = pm.gp.Latent(cov_func=kernel).prior("f", x[:, None])
    pm.Normal("y", f, pm.HalfNormal("sigma", 1), observed=y)


def correlated_slopes():
    rng = np.random.default_rng(5)
    group, x = np.repeat(np.arange(15), 8), rng.normal(size=120)
    y = rng.normal(size=15)[group] + rng.normal(1, 0.5, 15)[group] * x + rng.normal(0, 0.5, 120)
    root, *_ = pm.LKJCholeskyCov("root", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
    b = pm.Normal("mean", 0, 5, shape=2) + pm.Normal("z", shape=(15, 2)) @ root.T
    pm.Normal("y", b[group, 0] + b[group, 1] * x, pm.HalfNormal("sigma"), observed=y)


def random_walk():
    rng = np.random.default_rng(6)
    y = rng.normal(0, 0.3, 200).cumsum() + rng.normal(0, 0.5, 200)
    step, first = pm.HalfNormal("step"), pm.Normal.dist(0, 5)
    level = pm.GaussianRandomWalk("level", sigma=step, init_dist=first, shape=200)
    pm.Normal("y", level, pm.HalfNormal("sigma"), observed=y)


def normal_groups(groups=1000):
    rng = np.random.default_rng(7)
    group = np.repeat(np.arange(groups), 5)
    y = rng.normal(2, 1, groups)[group] + rng.normal(size=len(group))
    theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfNormal("tau", 2), shape=groups)
    pm.Normal("y", theta[group], pm.HalfNormal("sigma", 2), observed=y)


def binomial_groups(groups=1000):
    rng = np.random.default_rng(8)
    y = rng.binomial(30, 1 / (1 + np.exp(rng.normal(1, 0.7, groups))))
    logits = pm.Normal("mu", 0, 2) + pm.HalfNormal("tau") * pm.Normal("z", shape=groups)
    pm.Binomial("y", 30, logit_p=logits, observed=y)


def horseshoe():
    rng = np.random.default_rng(9)
    X = rng.normal(size=(50, 40))
    scales = pm.HalfCauchy("tau", 0.1) * pm.HalfCauchy("lambda", 1, shape=40)
    mean = X @ (scales * pm.Normal("z", shape=40))
    pm.Normal("y", mean, pm.HalfNormal("sigma"), observed=2 * X[:, 0] + rng.normal(size=50))


def neural_network():
    rng = np.random.default_rng(10)
    X = rng.normal(size=(80, 6))
    hidden = pt.tanh(X @ pm.Normal("first", shape=(6, 40)))
    pm.Normal("y", hidden @ pm.Normal("second", shape=40), 0.2, observed=np.sin(X[:, 0]))


def change_point():
    years, rates = np.arange(20), pm.Exponential("rates", 1, shape=2)
    rate = pt.where(years < pm.DiscreteUniform("change", 0, 19), rates[0], rates[1])
    pm.Poisson("y", rate, observed=np.repeat([4, 1], 10))


def improper_schools():
    """A flat prior on the log of tau."""
    tau = pt.exp(pm.Flat("log_tau"))
    pm.Normal("y", pm.Flat("mu") + tau * pm.Normal("z", shape=8), ERRORS / 4, observed=EFFECTS)


def separation():
    x = np.linspace(-1, 1, 20)
    pm.Bernoulli("y", logit_p=pm.Flat("a") + pm.Flat("b") * x, observed=x > 0)


HARD = [
    centred_schools,
    neals_funnel,
    student_funnel,
    rat_tumours,
    two_modes,
    unordered_mixture,
    heavy_tails,
    robust_regression,
    latent_gp,
    correlated_slopes,
    random_walk,
]
DECLINED = [horseshoe, neural_network, change_point, improper_schools, separation]

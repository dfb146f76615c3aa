"""Sixteen posteriors of posteriordb, written from their statements. Each takes its data."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions import transforms


def flat_regression(y, *columns, sigma=None):
    X = np.column_stack([np.ones(len(y)), *columns])
    beta = pm.Flat("beta", shape=X.shape[1])
    pm.Normal("y", X @ beta, pm.HalfFlat("sigma") if sigma is None else sigma, observed=y)


def autoregression(K, T, y):
    lags = np.column_stack([y[K - k : T - k] for k in range(1, K + 1)])
    alpha, beta = pm.Normal("alpha", 0, 10), pm.Normal("beta", 0, 10, shape=K)
    pm.Normal("y", alpha + lags @ beta, pm.HalfCauchy("sigma", 2.5), observed=y[K:])


def arma(T, y):
    mu, phi, theta = pm.Normal("mu", 0, 10), pm.Normal("phi", 0, 2), pm.Normal("theta", 0, 2)
    surprises = y - mu - phi * pt.concatenate([[mu], y[:-1]])
    errors = pytensor.scan(
        lambda surprise, last, theta: surprise - theta * last,
        surprises,
        pt.zeros(()),
        theta,
        return_updates=False,
    )
    pm.Potential("y", pm.logp(pm.Normal.dist(0, pm.HalfCauchy("sigma", 2.5)), errors))


def earnings(earn, height, male, **_):
    flat_regression(np.log(earn), height, male, height * male)


def eight_schools(J, y, sigma):
    mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=J))
    pm.Normal("y", theta, sigma, observed=y)


def garch(T, y, sigma1):
    mu, alpha0 = pm.Flat("mu"), pm.HalfFlat("alpha0")
    alpha1 = pm.Beta("alpha1", 1, 2)  # with the next line, uniform on the triangle
    beta1 = pm.Uniform("beta1", 0, 1 - alpha1)
    first = pt.as_tensor(np.float64(sigma1**2))
    later = pytensor.scan(
        lambda news, last, beta1: news + beta1 * last,
        alpha0 + alpha1 * (y[:-1] - mu) ** 2,
        first,
        beta1,
        return_updates=False,
    )
    pm.Normal("y", mu, pt.sqrt(pt.concatenate([[first], later])), observed=y)


def _covariance(x):
    rho, alpha = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
    return alpha**2 * pt.exp(-(np.subtract.outer(x, x) ** 2) / (2 * rho**2))


def gp_poisson(N, x, k, **_):
    root = pt.linalg.cholesky(_covariance(x) + 1e-10 * np.eye(N))
    f = pm.Deterministic("f", root @ pm.Normal("z", shape=N))
    pm.Poisson("k", pt.exp(f), observed=k)


def gp_regression(N, x, y, **_):
    covariance = _covariance(x) + pm.HalfNormal("sigma", 1) * np.eye(N)
    pm.MvNormal("y", np.zeros(N), covariance, observed=y)


def hidden_markov(N, K, y):
    moves = pt.stack([pm.Dirichlet(f"theta{k + 1}", np.ones(K)) for k in range(K)])
    positive_ordered = transforms.Ordered(positive=True)
    mu = pm.Normal("mu", [3, 10], 1, transform=positive_ordered, initval=[3, 10])
    emissions = pm.logp(pm.Normal.dist(mu, 1), y[:, None])
    forward = pytensor.scan(
        lambda emission, last, moves: emission + pt.logsumexp(last[:, None] + moves, axis=0),
        emissions[1:],
        emissions[0],
        pt.log(moves),
        return_updates=False,
    )
    pm.Potential("y", pt.logsumexp(forward[-1]))


def lotka_volterra(N, ts, y_init, y, steps=4):
    """By Runge and Kutta's rule on the log scale, in `steps` a year."""
    theta = pm.TruncatedNormal("theta", [1, 0.05] * 2, [0.5, 0.05] * 2, lower=0)
    sigma = pm.LogNormal("sigma", -1, 1, shape=2)
    start = pt.log(pm.LogNormal("z_init", np.log(10), 1, shape=2))

    def step(u, v, a, b, c, d):
        h, slopes = 1 / steps, [(0, 0)]
        for share in (0, 0.5, 0.5, 1):
            du, dv = (share * h * slope for slope in slopes[-1])
            slopes.append((a - b * pt.exp(v + dv), d * pt.exp(u + du) - c))
        du, dv = (k1 + 2 * k2 + 2 * k3 + k4 for _, k1, k2, k3, k4 in zip(*slopes, strict=True))
        return u + h * du / 6, v + h * dv / 6

    rates = [theta[k] for k in range(4)]
    paths = pytensor.scan(
        step, None, [start[0], start[1]], rates, n_steps=N * steps, return_updates=False
    )
    pm.Normal("y_init", start, sigma, observed=np.log(y_init))
    pm.Normal("y", pt.stack(paths, axis=1)[steps - 1 :: steps], sigma, observed=np.log(y))


def kid_scores(kid_score, mom_iq, **_):
    flat_regression(kid_score, mom_iq, sigma=pm.HalfCauchy("sigma", 2.5))


def kilpisjarvi(x, y, pmualpha, psalpha, pmubeta, psbeta, **_):
    alpha, beta = pm.Normal("alpha", pmualpha, psalpha), pm.Normal("beta", pmubeta, psbeta)
    pm.Normal("y", alpha + beta * x, pm.HalfFlat("sigma"), observed=y)


def gaussian_mixture(N, y):
    mu = pm.Normal("mu", 0, 2, shape=2, transform=transforms.ordered, initval=[-1, 1])
    sigma, theta = pm.HalfNormal("sigma", 2, shape=2), pm.Beta("theta", 5, 5)
    pm.NormalMixture("y", pt.stack([theta, 1 - theta]), mu, sigma=sigma, observed=y)


def mesquite(weight, diam1, diam2, canopy_height, total_height, density, group, **_):
    sizes = np.log([diam1, diam2, canopy_height, total_height, density])
    flat_regression(np.log(weight), *sizes, group)


def election(partyid7, real_ideo, race_adj, age_discrete, educ1, gender, income, **_):
    ages = [age_discrete == age for age in (2, 3, 4)]
    flat_regression(partyid7, real_ideo, race_adj, *ages, educ1, gender, income)


def linear_regression(N, D, X, y):
    pm.Normal("y", X @ pm.Normal("beta", 0, 10, shape=D), pm.HalfNormal("sigma", 10), observed=y)


POSTERIORS = {
    "arK-arK": autoregression,
    "arma-arma11": arma,
    "earnings-logearn_interaction": earnings,
    "eight_schools-eight_schools_noncentered": eight_schools,
    "garch-garch11": garch,
    "gp_pois_regr-gp_pois_regr": gp_poisson,
    "gp_pois_regr-gp_regr": gp_regression,
    "hmm_example-hmm_example": hidden_markov,
    "hudson_lynx_hare-lotka_volterra": lotka_volterra,
    "kidiq-kidscore_momiq": kid_scores,
    "kilpisjarvi_mod-kilpisjarvi": kilpisjarvi,
    "low_dim_gauss_mix-low_dim_gauss_mix": gaussian_mixture,
    "mesquite-logmesquite": mesquite,
    "nes2000-nes": election,
    "sblrc-blr": linear_regression,
    "sblri-blr": linear_regression,
}

"""The references, against published likelihoods, direct integration and the other models."""

import json

import numpy as np
import pandas as pd
import pytest
from regression import MODELS, table
from scipy import linalg, special, stats

from veribayes import datasets, models
from veribayes.analytic.mixed import marginal
from veribayes.analytic.mixed.counts.lattice import Lattice
from veribayes.errors import InputError

LEVELS = np.array([0.01, 0.2, 0.5, 0.9, 0.995])
FLAT = {"beta": "flat", "sd": "flat", "sigma": "reference"}
COUNTS = ["cbpp", "toenail", "nielweise2007_binomial"]
NORMAL = [n for n, (file, _, options) in MODELS.items() if file and "family" not in options]


def published(folder, name):
    """The engine under flat coefficients, and what lme4 or metafor found."""
    file, formula, options = MODELS[name]
    model = models.Regression(formula, table(folder, file), priors={"beta": "flat"}, **options)
    return model._engine, json.loads((folder / "mixed/expected.json").read_text())["models"][name]


@pytest.mark.parametrize("name", NORMAL)
def test_normal_likelihoods_are_lme4s_and_metafors(reference_data, name):
    engine, expected = published(reference_data, name)
    best = expected["reml"] | {"reml_criterion": expected["reml"]["criterion"]}
    for point in [best, *expected["checks"]]:
        sds = {}
        for term in point["random"]:
            sds.setdefault(frozenset(term["group"].split(":")), []).extend(term["sd"])
        ordered = [sds[frozenset(f.levels.name.split(":"))] for f in engine.scales.factors]
        values = {
            "sigma": point.get("sigma"),
            "sd": np.maximum(np.concatenate(ordered), 1e-9),
            "correlation": [t["correlation"][0][1] for t in point["random"] if "correlation" in t],
        }
        found = engine.density.log_likelihood(engine.scales.points(values, 1))[0]
        assert -2 * found == pytest.approx(point["reml_criterion"], abs=1e-6)


def lattice_log_likelihood(engine, values, nodes):
    """Of a model with one factor, at one value of its coefficients and scales."""
    system, effects = engine.system, engine.system.layout.effects
    dispersion, roots = engine.scales.unpacked(engine.scales.points(values, 1))
    factors = system.factored(np.ones(1), roots)
    gamma = linalg.solve_triangular(system.change, values["beta"] - system.origin)
    scores = system.pattern.scores(factors, np.append(np.zeros(effects), gamma)[None])
    scores[:, :effects] = 0
    unknowns = system.pattern.solution(factors, scores)
    lattice, rng = Lattice(engine.approximation, nodes, 4.0), np.random.default_rng(0)
    uniforms = np.zeros((len(lattice.places), 1))
    total = lattice.integrate(dispersion, roots, factors, unknowns, uniforms, rng)[0][0]
    squares = ((system.prior_rows @ np.append(gamma, -1)) ** 2).sum()
    return total - system.log_prior_constant + squares / 2


@pytest.mark.parametrize("name", COUNTS)
def test_binomial_likelihoods_are_those_of_a_fine_grid(reference_data, name):
    engine, expected = published(reference_data, name)
    best = expected["agq25"]
    fixed = {key: value["estimate"] for key, value in best["fixed"].items()}
    for point in [best | {"sd": best["random"][0]["sd"], "fixed": fixed}, *expected["checks"]]:
        values = {"sd": point["sd"], "beta": np.array(list(point["fixed"].values()))}
        found = lattice_log_likelihood(engine, values, 512)
        assert found == pytest.approx(point["log_likelihood_by_fine_grid"], abs=1e-6)


def counts(seed=0):
    rng = np.random.default_rng(seed)
    g, x, years = np.arange(40) % 8, rng.integers(3, size=40) - 1.0, rng.uniform(0.5, 2, 40)
    y = rng.poisson(years * np.exp(rng.normal(size=8)[g] + x / 2) * rng.gamma(4, 0.25, 40)) * (
        g > 0
    )
    return pd.DataFrame({"y": y, "x": x, "g": g, "years": years})


@pytest.mark.parametrize("family", ["poisson", "negative-binomial"])
def test_likelihood_with_correlated_slopes_is_that_of_direct_integration(family):
    data = counts()
    model = models.Regression("y ~ x + (x | g)", data, family=family, exposure="years")
    values = {
        "beta": np.array([0.2, 0.4]),
        "sd": [1.2, 0.5],
        "correlation": -0.4,
        "dispersion": 0.5,
    }
    grid = np.stack(np.meshgrid(np.linspace(-8, 8, 121), np.linspace(-4, 4, 81)), -1).reshape(-1, 2)
    prior = stats.multivariate_normal(cov=[[1.44, -0.24], [-0.24, 0.25]]).logpdf(grid)
    total = 0
    for _, rows in data.groupby("g"):
        mean = rows["years"].values * np.exp(
            0.2 + grid[:, :1] + (0.4 + grid[:, 1:]) * rows["x"].values
        )
        each = stats.poisson(mean) if family == "poisson" else stats.nbinom(4, 4 / (4 + mean))
        total += special.logsumexp(prior + each.logpmf(rows["y"].values).sum(1), b=16 / 120 * 0.1)
    assert lattice_log_likelihood(model._engine, values, 2048) == pytest.approx(total, abs=1e-3)


def test_poisson_posterior_and_evidence_are_those_of_a_grid():
    data, priors = counts(), {"Intercept": "normal(0, 2)", "sd": "half-normal(1.5)"}
    exact = models.Regression("y ~ 1 + (1 | g)", data, family="poisson", priors=priors).exact()
    mean, sd, eta = np.linspace(-4, 4, 161), np.linspace(0.125, 7.075, 140), np.arange(-35, 6, 0.05)
    rows = np.exp(stats.poisson(np.exp(eta)).logpmf(data[["y"]].values))
    groups = pd.DataFrame(rows).groupby(data["g"]).prod().values
    kernels = stats.norm.pdf(eta, mean[:, None, None], sd[:, None]) * 0.05
    likelihoods = kernels @ groups.T
    mass = likelihoods.prod(-1) * np.outer(
        stats.norm.pdf(mean, 0, 2), stats.halfnorm.pdf(sd, 0, 1.5)
    )
    assert exact.log_evidence == pytest.approx(np.log(mass.sum() * 0.05**2), abs=0.03)
    mass /= mass.sum()
    for name, points, masses in [("beta", mean, mass.sum(1)), ("sd", sd, mass.sum(0))]:
        found = exact[name].cdf(points[:, None] + 0.025).values[:, 0]
        assert abs(found - masses.cumsum()).max() < exact[name].distribution.error
    # The first group has no events, so its effect is far from normal.
    below = kernels * (eta - mean[:, None, None] < -3.025) @ groups[0] / likelihoods[..., 0]
    effect = exact["1|g"]
    assert float(effect.cdf(-3.025)[0]) == pytest.approx(
        (mass * below).sum(), abs=effect.distribution.error
    )


def assert_same(ours, theirs, element=0, power=1):
    """Their quantiles have the same probabilities under our marginal."""
    quantiles = np.asarray(theirs.ppf(LEVELS)).reshape(len(LEVELS), -1) ** power
    found = np.asarray(ours.cdf(quantiles)).reshape(len(LEVELS), -1)[:, element]
    assert abs(found - LEVELS).max() < 1e-5 + 2 * ours.distribution.error
    assert ours.distribution.error < 1e-3


@pytest.mark.parametrize("prior", ["flat", "half-cauchy(5)"])
def test_known_errors_give_normal_means(prior):
    data = datasets.load("eight_schools")
    theirs = models.NormalMeans(data["estimate"], data["se"], spread_prior=prior).exact()
    priors = {"beta": "flat", "sd": prior}
    ours = models.Regression("estimate ~ 1 + (1 | school)", data, se="se", priors=priors).exact()
    assert_same(ours["beta"], theirs["mu"])
    assert_same(ours["sd"], theirs["tau"])


def test_varying_slopes_give_partial_pooling():
    data = datasets.load("star_kindergarten").query("school <= 12").astype({"small": float})
    theirs = models.PartialPooling(
        data["score"], data["small"], data["school"], spread_prior="flat"
    )
    formula = "score ~ small + C(school) + (0 + small | school)"
    ours, theirs = models.Regression(formula, data, priors=FLAT).exact(), theirs.exact()
    assert_same(ours["beta"], theirs["mu_delta"], ours["beta"].labels.get_loc("small"))
    assert_same(ours["sd"], theirs["sigma_delta"])
    assert_same(ours["sigma"], theirs["sigma"])


def test_one_indicator_gives_treatment_effect():
    data = datasets.load("sleep").assign(second=lambda d: (d["drug"] == 2) * 1.0)
    theirs = models.TreatmentEffect(data["extra_hours"], data["second"], variances="equal").exact()
    priors = {"beta": "flat", "sigma": "reference"}
    ours = models.Regression("extra_hours ~ second", data, priors=priors).exact()
    assert_same(ours["beta"], theirs["delta"], 1)
    assert_same(ours["sigma"], theirs["sigma"])


def test_normal_priors_give_ridge():
    data, names = datasets.load("diabetes"), ["tc", "ldl", "hdl"]
    theirs = models.Ridge(data[names], data["progression"], tau=0.04, standardise=False).exact()
    priors = {"beta": "normal(0, 0.2)", "Intercept": "flat", "sigma": "reference"}
    ours = models.Regression("progression ~ tc + ldl + hdl", data, priors=priors).exact()
    assert_same(ours["sigma"], theirs["sigma2"], power=0.5)
    gaps = ours["beta"].mean().values[1:] - theirs["beta"].mean().values
    assert gaps / theirs["beta"].std().values == pytest.approx(0, abs=1e-5)
    assert ours["beta"].std().values[1:] == pytest.approx(theirs["beta"].std().values, rel=1e-5)


@pytest.mark.parametrize("sd", [0, 1])
def test_an_interpolated_likelihood_gives_the_same_posterior(monkeypatch, sd):
    rng = np.random.default_rng(1)
    g = rng.integers(60, size=400)
    data = {"y": rng.normal(sd * rng.normal(size=60)[g]), "g": g}
    direct = models.Regression("y ~ 1 + (1 | g)", data).exact()
    monkeypatch.setattr(marginal, "COSTLY", 0)
    interpolated = models.Regression("y ~ 1 + (1 | g)", data).exact()
    assert "interpolated" in interpolated.method
    assert "interpolated" not in direct.method
    for name in ("beta", "sd", "sigma"):
        assert_same(interpolated[name], direct[name])


def test_moments_that_do_not_exist_are_not_given():
    data = datasets.load("eight_schools")[:4]
    priors = {"beta": "flat", "sd": "flat"}
    exact = models.Regression("estimate ~ 1 + (1 | school)", data, se="se", priors=priors).exact()
    assert np.isfinite(exact["sd"].mean()).all()
    assert np.isinf([exact["sd"].var(), exact["beta"].var()]).all()


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ 1 + (1 | two)", {"priors": FLAT}, "too few informative groups"),
        ("g_again ~ x + (1 | g)", {}, "fit every row exactly"),
        ("none ~ x + last", {"family": "poisson", "priors": {"beta": "flat"}}, "separated by"),
    ],
)
def test_an_improper_posterior_is_refused_with_its_cause(formula, options, cause):
    data = counts().eval("two = g % 2\ng_again = g * 1.5\nlast = (g == 7) * 1\nnone = y * (g != 7)")
    with pytest.raises(InputError, match=cause):
        models.Regression(formula, data, **options)

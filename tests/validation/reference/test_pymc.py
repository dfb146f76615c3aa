import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

from veribayes import InputError, datasets, models
from veribayes.validation import check, reference_for

LEVELS = np.linspace(0.005, 0.995, 60)
SCHOOLS = datasets.load("eight_schools")


def gap(marginal, exact):
    levels = LEVELS if marginal.labels is None else LEVELS[:, None]
    return abs(marginal.distribution.cdf(exact.ppf(levels)) - levels).max()


@pytest.fixture(scope="module")
def schools():
    with pm.Model(coords={"school": SCHOOLS["school"]}) as model:
        y = pm.Data("y", SCHOOLS["estimate"].to_numpy(float), dims="school")
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", dims="school"), dims="school")
        pm.Normal("estimate", theta, SCHOOLS["se"].to_numpy(), observed=y, dims="school")
        reference = reference_for(model)
        pm.set_data({"y": np.zeros(8)})  # which must not reach the marginals that are made later
    priors = {"mean_prior": "normal(0, 5)", "spread_prior": "half-cauchy(5)"}
    return reference, models.NormalMeans(SCHOOLS["estimate"], SCHOOLS["se"], **priors).exact()


def test_marginals_deterministics_and_evidence_match_quadrature(schools):
    reference, exact = schools
    for name in exact:
        found = gap(reference[name], exact[name].distribution)
        assert found < min(reference[name].distribution.error, 0.005)
    assert reference.log_evidence == pytest.approx(exact.log_evidence, abs=0.01)
    assert reference["theta"].mean()["school"].values.tolist() == SCHOOLS["school"].tolist()
    assert "exact" not in repr(reference).lower()


def test_its_draws_pass_against_quadrature_and_survive_pickling(schools):
    reference, exact = schools
    draws = reference.sample(500, seed=1, chains=4)
    assert check({name: draws[name].values for name in exact}, exact, alpha=1e-4)
    again = pickle.loads(pickle.dumps(reference)).sample(500, seed=1, chains=4)
    np.testing.assert_allclose(again["theta"], draws["theta"], atol=1e-6)


def test_wrong_dependence_fails_though_each_marginal_is_right(schools):
    draws = schools[0].sample(1000, seed=2, chains=4)[["mu", "tau", "z"]]
    assert check(draws, schools[0], alpha=1e-4)
    assert check(draws.assign(mu=draws["mu"].roll(draw=1)), schools[0]).verdict == "fail"


def test_transforms_and_several_dimensions_match_conjugate_answers():
    counts, hits = np.array([3, 0, 9]), np.array([[0, 4, 9], [2, 7, 10]])
    with pm.Model(coords={"arm": ["b", "a"], "dose": [3, 1, 2]}) as model:
        pm.Multinomial("counts", 12, pm.Dirichlet("shares", np.ones(3)), observed=counts)
        pm.Binomial("hits", 10, pm.Beta("rate", 1, 1, dims=("arm", "dose")), observed=hits)
    reference = reference_for(model, error=0.01)
    assert gap(reference["shares"], stats.beta(1 + counts, 14 - counts)) < reference.error <= 0.01
    assert gap(reference["rate"], stats.beta(1 + hits.ravel(), 11 - hits.ravel())) < reference.error
    assert reference["rate"].mean().sel(arm="a", dose=1) == pytest.approx(8 / 12, abs=0.005)
    evidence = -np.log(special.comb(14, 2)) - 6 * np.log(11)
    assert reference.log_evidence == pytest.approx(evidence, abs=0.01)


def test_imputed_data_in_large_units():
    with pytest.warns(pm.exceptions.ImputationWarning), pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), 1e5, observed=1e9 + np.array([0, np.nan, 2e5]))
    reference = reference_for(model, error=0.015)
    assert reference["y"].std()[1] == pytest.approx(1e5 * 1.5**0.5, rel=0.02)
    assert reference["mu"].mean() == pytest.approx(1e9 + 1e5, abs=2e3)
    assert reference.log_evidence is None


def test_a_discrete_variable_is_inconclusive_and_named():
    with pm.Model() as model:
        pm.Poisson("count", 3)
    report = check({"count": np.random.default_rng(0).poisson(3, (4, 500))}, model)
    assert report.verdict == "inconclusive"
    assert "discrete variables (count)" in report.conclusion


def test_bambi_s_draws_pass_as_they_come():
    bambi = pytest.importorskip("bambi")
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(50, 1, 96), "g": np.repeat(list("abcdefghijkl"), 8)})
    table["y"] = 2 * table["x"] + rng.normal(size=12).repeat(8) + rng.normal(size=96)
    model = bambi.Model("y ~ x + (1 | g)", table)
    draws = model.fit(
        2000, chains=4, inference_method="nutpie", target_accept=0.9, progressbar=False
    )
    report = check(draws, model, alpha=1e-4, tolerance=0.3)
    assert report
    assert set(report.checked) == {"Intercept", "x", "sigma", "1|g", "1|g_sigma"}
    with pytest.raises(InputError, match="Bambi model itself"):
        check(draws, model.backend.model)

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from veribayes import InputError, models
from veribayes.display.result import jsonable
from veribayes.validation import calibrate
from veribayes.validation.calibration import simulators

MODEL = models.NormalMean([0.0] * 4, sigma=1, prior="normal(0, 2)")


def exact(model, draws, seed):
    return {"mu": model.exact()["mu"].sample(draws, seed)}


def test_right_posteriors_pass():
    result = calibrate(MODEL, sample=exact, draws=200, alpha=1e-4, seed=1)
    assert result.verdict == "pass"
    assert result.table["coverage"].tolist() == pytest.approx([0.95, 0.95], abs=0.025)
    assert len(result.plot().axes) == 2
    json.dumps(jsonable(result), allow_nan=False)


@pytest.mark.parametrize(
    ("sample", "words"),
    [
        (lambda m, *a: exact(replace(m, sigma=0.6), *a), "too narrow"),
        (lambda m, *a: exact(replace(m, sigma=1.7), *a), "too wide"),
        (lambda m, *a: exact(replace(m, x=m.x + 0.3), *a), "too high"),
        (lambda m, *a: exact(replace(m, sigma=1e6), *a), "log likelihood"),  # ignores the data
        (lambda m, n, _: {"mu": np.full(n, np.nan)}, "NaN"),
    ],
)
def test_wrong_posteriors_fail(sample, words):
    result = calibrate(MODEL, 200, sample=sample, draws=100, seed=1)
    assert result.verdict == "fail"
    assert words in result.findings[0]


def test_slow_chains_are_thinned_and_cannot_pass():
    def sticky(model, draws, seed):
        return {"mu": np.repeat(exact(model, draws // 50, seed)["mu"], 50)}

    result = calibrate(MODEL, 200, sample=sticky, alpha=1e-4, tolerance=5, seed=1)
    assert result.verdict == "inconclusive"
    assert "independent draws" in result.findings[0]


def test_a_pymc_model_is_compiled_once():
    import pymc as pm

    with pm.Model() as model:
        pm.Poisson("counts", pm.Gamma("rate", 3, 1), observed=[1, 2, 3])
    before = simulators._compiled.cache_info().misses
    result = calibrate(model, 100, draws=100, alpha=1e-4, seed=1)
    assert result.verdict == "inconclusive"
    assert list(result.ranks) == ["rate", "log likelihood"]
    assert simulators._compiled.cache_info().misses == before + 1
    assert list(model.named_vars) == ["rate", "counts"]


def test_models_that_cannot_be_simulated_are_refused():
    import pymc as pm

    with pm.Model() as flat:
        pm.Normal("x", pm.Flat("mu"), observed=1.0)
    with pm.Model() as unobserved:
        pm.Normal("x")
    for model, words in [
        (models.Normal([1, 2, 4]), "proper prior"),
        (flat, "proper prior"),
        (unobserved, "observed"),
        ("model", "PyMC model"),
    ]:
        with pytest.raises(InputError, match=words):
            calibrate(model)


def test_no_chain_of_a_mixture_keeps_to_one_side():
    """Symmetric data, so the wide component is as likely to be the first as the second."""
    x = np.append(special.ndtri((np.arange(38) + 0.5) / 38), [-6, 6])
    draws = models.NormalMixture(x, prior=(0, 0.1, 5, 0.7)).sample(1000, chains=8, seed=1).posterior
    assert (draws["weight"] > 0.5).mean("draw").values == pytest.approx(0.5, abs=0.2)
    assert (draws["mu"].diff("component") >= 0).all()


def test_a_regression_is_simulated_from_its_own_priors():
    rows = {"x": [0.0, 1, 2, 3, 4, 5], "y": [1.2, 0.4, 2.9, 3.1, 3.0, 6.2]}
    model = models.Regression("y ~ x", rows)
    truths, data = simulators.simulator(model, None).simulate(2000, np.random.default_rng(0))
    assert truths["beta"][:, 1].std() == pytest.approx(model.variable_priors()["beta[x]"].sd, 0.1)
    assert data["response"].shape == (2000, 6)


def test_simulated_scores_are_not_standardised_twice():
    model = models.TwoGroups([0.1, -0.5, 4.2, 1.1], null="normal(1, 2)")
    assert model.with_observed(np.arange(4.0)).observed.values.tolist() == [0, 1, 2, 3]

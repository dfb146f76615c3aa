"""The PyMC forms of a regression."""

import numpy as np
import pandas as pd
import pytensor
import pytest
from arviz_stats.base import array_stats

import veribayes
from veribayes import models, validation
from veribayes.analytic.mixed import marginal
from veribayes.analytic.mixed.counts import coordinates
from veribayes.models.compiling.density import LogDensity
from veribayes.models.compiling.stated import stated_log_density


def table(seed=0, rows=90):
    rng = np.random.default_rng(seed)
    g, h, (x, w) = np.arange(rows) % 9, rng.integers(3, size=rows), rng.normal(size=(2, rows))
    eta = x / 2 + rng.normal(0, 0.7, 9)[g]
    counts = rng.poisson(np.exp(eta) * rng.gamma(3, 1 / 3, rows))
    outcomes = {"y": rng.normal(eta), "count": counts, "yes": (x > 0) * 1}  # x separates the last
    return pd.DataFrame({"g": g, "h": h, "x": x, "w": w, **outcomes})


SLOPES = models.Regression("y ~ x + (x + w | g) + (1 | h)", table())
CASES = {
    "slopes": SLOPES,
    "separated": models.Regression("yes ~ x + (1 | h)", table(), family="binomial"),
    "crossed": models.Regression("count ~ x + (1 | g) + (1 | h)", table(), family="poisson"),
    "dispersed": models.Regression("count ~ x + (x | g)", table(), family="negative-binomial"),
}
every_case = pytest.mark.parametrize("model", CASES.values(), ids=CASES)


def assert_reduced_form_has_the_exact_density(model, tolerance=1e-4):
    """With its gradient. The Jacobian of its coordinates is taken by differences."""
    form, exact = model.form(), model.exact()
    density, gaps = LogDensity(form), []
    steps = 1e-5 * np.eye(density.dimension)

    def flat(positions):
        return np.column_stack(list(form.variables(density.expand(positions)).values()))

    for z in np.random.default_rng(1).normal(size=(4, density.dimension)):
        height, slope = density(z)
        differences = [(density(z + step)[0] - density(z - step)[0]) / 2e-5 for step in steps]
        assert slope == pytest.approx(differences, abs=1e-4)
        values = form.variables(density.expand(z[None]))
        if "beta" in values:
            expected = exact.logpdf(values)[0]
        else:
            engine = model._engine
            point = engine.scales.points(values, 1)
            expected = (
                engine.density.log_likelihood(point) + engine.scales.log_prior_of_values(point)
            )[0]
        gaps.append(
            height - expected - np.linalg.slogdet(flat(z + steps) - flat(z - steps)).logabsdet
        )
    assert np.ptp(gaps) < tolerance


@every_case
def test_reduced_form_has_the_exact_density(model):
    assert_reduced_form_has_the_exact_density(model)


def test_coordinates_from_a_thinner_system_leave_the_density_as_it_is(monkeypatch):
    full = CASES["crossed"].form().numbers
    monkeypatch.setattr(coordinates, "AFFORDABLE", (0, 0))
    assert sum(map(np.size, CASES["crossed"].form().numbers)) < sum(map(np.size, full))
    assert_reduced_form_has_the_exact_density(CASES["crossed"])


def test_interpolated_form_has_nearly_the_exact_density(monkeypatch):
    monkeypatch.setattr(marginal, "COSTLY", 0)
    model = models.Regression("y ~ x + (1 | g)", table())
    assert model.form().build.__name__ == "scales_interpolated"
    assert_reduced_form_has_the_exact_density(model, 0.005)


@every_case
def test_default_fit_passes_without_divergences(model):
    fit = veribayes.fit(model, seed=0)
    assert (fit.verdict, fit.diagnostics.divergences) == ("pass", 0)


@every_case
def test_joint_density_is_the_exact_one_times_the_evidence(model):
    exact = model.exact()
    values = exact.complete({}, list(exact), np.random.default_rng(0), (5,))
    gaps = stated_log_density(model.form("joint"), values) - exact.logpdf(values)
    assert gaps == pytest.approx(exact.log_evidence, abs=1e-6)


def test_effects_outside_the_largest_factor_are_weighted_rightly():
    """Two crossed factors, of which one has no variance, are the other factor alone."""
    priors = {"1|g": "half-normal(0.0001)"}
    both = models.Regression(
        "count ~ x + (1 | g) + (1 | h)", table(), family="poisson", priors=priors
    )
    alone = models.Regression("count ~ x + (1 | h)", table(), family="poisson")
    assert both.exact().log_evidence == pytest.approx(alone.exact().log_evidence, abs=0.04)


def test_joint_form_passes_the_check():
    model, rng = models.Regression("y ~ x + (x | g)", table()), np.random.default_rng(0)
    report = validation.assert_matches(
        lambda draws: model.sample(draws, form="joint", seed=rng, target_accept=0.9), model.exact()
    )
    assert set(report.checked) == set(model.exact())


def test_other_data_and_names_under_a_formula_of_the_same_shape_share_the_code():
    renamed = table(1, 200).set_axis(["site", "year", "dose", "age", "score", "n", "ok"], axis=1)
    other = models.Regression("score ~ dose + age + (dose + age | site) + (1 | year)", renamed)
    for form in ("joint", "reduced"):
        assert other.form(form).structure == SLOPES.form(form).structure
    assert other.to_pymc().named_vars_to_dims["dose|site"] == ("site",)


def test_prior_draws_follow_the_priors():
    priors = {"1|h": "half-cauchy(3)", "x|g": "half-normal(2)", "correlation": "lkj(3)"}
    model = models.Regression("y ~ x + (x + w | g) + (1 | h)", table(), priors=priors)
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        prior = model.sample_prior(1500, seed=0)["prior"]
    medians = prior["sd"].median(["chain", "draw"]).sel(term=["1|h", "x|g"]).values
    assert medians == pytest.approx([3, 2 * 0.6745], rel=0.15)
    # Under LKJ(η), each correlation of k terms has the variance 1 / (2η + k - 1).
    assert prior["correlation"].var(["chain", "draw"]).values == pytest.approx(1 / 8, rel=0.15)


def test_a_large_spread_of_small_groups_mixes_well():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(150), 6)
    yes = rng.logistic(rng.normal(-2, 4, 150)[g]) > 0
    draws = models.Regression("yes ~ 1 + (1 | g)", {"yes": yes, "g": g}, family="binomial").sample(
        seed=1
    )
    assert array_stats.ess(draws["posterior"]["sd"].to_numpy()[..., 0], method="bulk") > 2500


def test_a_single_correlation_compiles_as_stated():
    """Its coordinate is a vector of one element, and must not be read as a scalar."""
    form = models.Regression("y ~ x + (x | g)", table()).form("joint").as_stated
    density, model = LogDensity(form), form.to_pymc()
    gaps = [
        density(np.full(density.dimension, at))[0]
        - model.compile_logp()({k: np.full_like(v, at) for k, v in model.initial_point().items()})
        for at in (0.1, 0.3)
    ]
    assert gaps[0] == pytest.approx(gaps[1])

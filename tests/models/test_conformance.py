"""Every model, under every prior: both PyMC forms and the exact posterior tell one story."""

from dataclasses import fields

import numpy as np
import pytensor
import pytest
from pymc.model.transform.conditioning import remove_value_transforms

from veribayes import InputError, datasets, models, validation

rats = datasets.load("rat_tumours")
batting = datasets.load("efron_morris_batting")
schools = datasets.load("eight_schools")
sleep = datasets.load("sleep")
claims = datasets.load("insurance_claims")
light = datasets.load("newcomb_light")["deviation_ns"]
star = datasets.load("star_kindergarten").query("8 <= school <= 19").iloc[::3]
diabetes = datasets.load("diabetes")
hiv = datasets.load("hiv_z")["z"]

DIABETES = diabetes.drop(columns="progression"), diabetes["progression"]
WIDE = DIABETES[0][:8], DIABETES[1][:8]
RATS = rats["tumours"], rats["rats"], rats["experiment"]
BATTING = batting["hits"], batting["at_bats"], batting["player"]
SCHOOLS = schools["estimate"], schools["se"], schools["school"]
SLEEP = sleep["extra_hours"], sleep["drug"] == 2
DRUGS = [sleep["extra_hours"][sleep["drug"] == drug] for drug in (2, 1)]
STAR = star["score"], star["small"], star["school"]
PUMPS = [5, 1, 5, 14, 3, 19, 1, 1, 4, 0], [94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 0]

CASES = [
    models.Proportion([3, 4], [10, 12]),
    models.Proportion(0, 25, prior="jeffreys"),
    models.Proportion(7, 20, prior="minimax"),
    models.Proportion(37, 4100, prior=(90, 90)),
    models.Proportions([3, 0, 9, 4], [20, 0, 25, 12], list("abca"), control="c"),
    models.Proportions([60, 150, 130, 50], 1000, list("aabb"), prior={"a": (2, 9), "b": (1, 1)}),
    models.Proportions([180, 22, 10, 108], [900, 100, 100, 900], list("abab"), [1, 1, 2, 2]),
    models.Proportions([0, 7], [25, 30], prior="jeffreys"),
    models.Normal(light),
    models.Normal(light[:5], prior="jeffreys"),
    models.Normal(light, prior="normal-inverse-chi2(33, 5, 3, 4)"),
    models.NormalMean(light, sigma=10),
    models.NormalMean(light, sigma=10, prior="normal(33, 2)"),
    models.NormalMean(light, sigma=10, lower=27),
    models.NormalMean(light, sigma=10, prior="normal(24, 2)", lower=26),
    models.NormalVariance(light, mu=33),
    models.NormalVariance(light, mu=33, prior="inverse-chi2(4, 5)"),
    models.NormalMixture(datasets.load("old_faithful")["waiting_minutes"][:9]),
    models.NormalMixture([-1, 0, 0.4, 2], prior="normal-inverse-chi2(0, 1, 6, 1)", ordered=False),
    models.TTest(*DRUGS),
    models.TTest(DRUGS[0], 4 * DRUGS[1][:6], location=0.35, scale=0.1, alternative="less"),
    models.TTest(*DRUGS, paired=True, alternative="greater"),
    models.TTest(light, mu=28, prior="normal", location=-0.3, scale=0.2, sigma=10),
    models.TTest(*DRUGS, mu=0.5, prior="uniform", alternative="less", sigma=2),
    models.TTest(DRUGS[1], prior="moment", scale=0.3),
    models.TreatmentEffect(*SLEEP),
    models.TreatmentEffect(*SLEEP, prior="jeffreys"),
    models.TreatmentEffect(*SLEEP, prior="normal-inverse-chi2((0, 1), ((2, 0.5), (0.5, 1)), 3, 2)"),
    models.NormalMeans(*SCHOOLS),
    models.NormalMeans(*SCHOOLS, mean_prior="normal(0, 5)", spread_prior="half-cauchy(5)"),
    models.NormalMeans(*SCHOOLS, mean_prior=0, spread_prior="half-normal(10)"),
    models.NormalMeans(*SCHOOLS, spread_prior=8),
    models.NormalMeans(*SCHOOLS, mean_prior=2, spread_prior=8),
    models.HierarchicalBinomial(*RATS),
    models.HierarchicalBinomial(*BATTING),
    models.HierarchicalBinomial(*RATS, mean_prior=(2, 5), spread_prior="half-normal(0.5)"),
    models.HierarchicalBinomial([0, 3, 9, 0], [8, 10, 12, 0], spread_prior="half-cauchy(0.3)"),
    models.HierarchicalPoisson(*PUMPS),
    models.HierarchicalPoisson(*PUMPS, mean_prior="gamma(2, 1)", spread_prior="half-normal(1)"),
    models.HierarchicalPoisson(claims["claims"], frequencies=claims["policyholders"]),
    models.PartialPooling(*STAR),
    models.PartialPooling(*STAR, baseline="shared", spread_prior="half-normal(30)"),
    models.PartialPooling(*STAR, mean_prior="normal(0, 20)", spread_prior="half-cauchy(20)"),
    models.PartialPooling(*STAR, baseline="shared", mean_prior=10, spread_prior=25),
    models.Prevalence([20, 30], [1300, 2030], 0.8, 0.995),
    models.Prevalence(2, 400, 1, 0.98, prior="jeffreys"),
    models.PValues([0.01, 0.2, 0.04, 0.003, 0.7]),
    models.PValues([1, 1e-30], prior="gamma(3, 2)"),
    models.PartialPooling(
        *STAR, mean_prior="normal(0, 20)", spread_prior="half-normal(30)", prior=(900, 0.5, 4, 60)
    ),
    models.PartialPooling(
        *STAR, baseline="shared", mean_prior=10, spread_prior=25, prior=(900, 2, 4.5, 60)
    ),
    models.Ridge(*DIABETES),
    models.Ridge(*WIDE, spread_prior="half-normal(2)"),
    models.Ridge(*WIDE, sigma=40),
    models.Ridge(*DIABETES, tau=100),
    models.Ridge(*DIABETES, penalty=1000, standardise=False),
    models.Ridge(*DIABETES, sigma=54, tau=100),
    models.TwoGroups(hiv[:400]),
    models.TwoGroups(hiv[:50], pi0_prior=(1, 1), slab_prior="half-normal(3)"),
    models.TwoGroups(hiv[:400], slab_prior="half-cauchy(2)"),
]


def name(model):
    return "-".join([type(model).__name__, *map(str, model.options().values())])


every_case = pytest.mark.parametrize("model", CASES, ids=name)


def test_every_model_has_a_case():
    """But for `Regression`, whose reference need not be exact, and which has tests of its own."""
    assert {type(model) for model in CASES} | {models.Regression} == set(models.REGISTRY.values())


@every_case
@pytest.mark.parametrize("form", ["reduced", "joint"])
def test_form_passes_the_check(model, form):
    rng = np.random.default_rng(0)
    report = validation.assert_matches(
        lambda draws: model.sample(draws, form=form, seed=rng, target_accept=0.9),
        model.exact(),
        false_alarm=1e-4,
    )
    free = {name for name, variable in model.exact().variables.items() if not variable.formula}
    assert free <= set(report.checked)


@every_case
def test_joint_density_is_the_exact_one_times_the_evidence(model):
    exact = model.exact()
    joint = remove_value_transforms(model.to_pymc())
    logp = joint.compile_logp(mode="FAST_COMPILE")
    draws = exact.sample(8, seed=0).isel(chain=0)
    points = [{v.name: draws[v.name][k].to_numpy() for v in joint.value_vars} for k in range(8)]
    gaps = [logp(point) - exact.logpdf(point) for point in points]
    expected = gaps[0] if exact.log_evidence is None else exact.log_evidence
    assert gaps == pytest.approx([expected] * 8, abs=1e-5)


@every_case
def test_marginals_are_those_of_the_joint_distribution(model):
    exact = model.exact()
    draws = exact.sample(20_000, seed=0).isel(chain=0)
    levels = np.array([0.02, 0.3, 0.5, 0.9])
    for variable in exact:
        marginal, values = exact[variable], draws[variable].to_numpy()
        quantiles = marginal.ppf(levels)
        assert np.asarray(marginal.cdf(quantiles)).T - levels == pytest.approx(0, abs=1e-7)
        shares = np.array([(values <= q).mean(0) for q in np.asarray(quantiles)]).T
        assert (abs(shares - levels) < 5.5 * np.sqrt(levels * (1 - levels) / len(values))).all()
        sd = np.asarray(marginal.std())
        assert (abs(values.mean(0) - np.asarray(marginal.mean())) < 0.05 * sd)[sd < np.inf].all()
    assert exact.error < 1e-6


@every_case
def test_arguments_make_the_same_model_again(model):
    again = type(model)(**model.arguments())
    assert repr(again) == repr(model)
    assert again.exact().summary().equals(model.exact().summary())
    with pytest.raises(AttributeError):
        setattr(model, fields(model)[0].name, None)


@every_case
def test_prior_draws_cover_the_variables_where_the_prior_is_proper(model):
    if model.exact().compute_log_evidence is None:
        with pytest.raises(InputError, match="proper prior"):
            model.sample_prior()
    else:
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            prior = model.sample_prior(3, seed=0)
        assert {n for n, v in model.exact().variables.items() if not v.formula} <= set(
            prior["prior"]
        )
        assert prior["prior_predictive"][model.observed_name].shape[:2] == (1, 3)


@every_case
def test_predictive_is_a_distribution(model):
    predictive = model.exact().predictive()
    lower, upper = predictive.interval(0.9)
    assert np.all(predictive.cdf(upper) >= 0.95 - 1e-7)
    assert np.all(lower <= predictive.median())

import subprocess
import sys
from dataclasses import dataclass, replace

import arviz as az
import numpy as np
import pymc as pm
import pytest
from matplotlib import pyplot as plt

import veribayes
from veribayes import ValidationWarning, datasets, models, validation
from veribayes.models.compiling import cache
from veribayes.models.compiling.density import LogDensity
from veribayes.models.compiling.machine_code import processor
from veribayes.models.forms import Form
from veribayes.models.sampling import effects

rats = datasets.load("rat_tumours")
schools = datasets.load("eight_schools")
star = datasets.load("star_kindergarten")
RATS = models.HierarchicalBinomial(rats["tumours"], rats["rats"], rats["experiment"])
SCHOOLS = models.NormalMeans(
    schools["estimate"], schools["se"], mean_prior="normal(0, 5)", spread_prior="half-cauchy(5)"
)
STAR = models.PartialPooling(star["score"], star["small"], star["school"])


def binomial(table):
    frame = datasets.load(table)
    return models.HierarchicalBinomial(frame.iloc[:, 1], frame.iloc[:, 2])


@pytest.mark.parametrize(
    "model",
    [
        RATS,
        binomial("toxoplasmosis"),
        binomial("efron_morris_batting"),
        SCHOOLS,
        replace(SCHOOLS, mean_prior="flat", spread_prior="flat"),
        STAR,
        models.Normal(datasets.load("newcomb_light")["deviation_ns"]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_default_fits_of_real_data_pass(model):
    fit = veribayes.fit(model, seed=0)
    assert fit.verdict == "pass"
    assert fit.diagnostics.table["r_hat"].max() < 1.01


def without_jacobian(successes, trials):
    theta = pm.Deterministic("theta", pm.math.sigmoid(pm.Flat("logit")))
    pm.Potential("likelihood", pm.logp(pm.Binomial.dist(trials, theta), successes).sum())


@dataclass(frozen=True, eq=False, repr=False)
class ProportionWithoutJacobian(models.Proportion):
    def _reduced(self):
        return Form(without_jacobian, {"successes": self.successes, "trials": self.trials})


def test_a_model_without_its_jacobian_fails_and_warns():
    with pytest.warns(ValidationWarning, match="Do not trust.*theta.*too low"):
        fit = veribayes.fit(ProportionWithoutJacobian(3, 20), seed=0)
    assert fit.verdict == "fail"


def centred(estimates, se):
    theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), dims="group")
    pm.Normal("estimates", theta, se, observed=estimates, dims="group")


@dataclass(frozen=True, eq=False, repr=False)
class CentredSchools(models.NormalMeans):
    def _reduced(self):
        return Form(centred, {"estimates": self.estimates, "se": self.se}, {"group": self.labels})


def test_centred_eight_schools_never_passes():
    model = CentredSchools(**SCHOOLS.arguments())
    verdicts = [validation.check(model.sample(seed=s), model.exact()).verdict for s in range(12)]
    assert "pass" not in verdicts
    assert "fail" in verdicts
    with pytest.warns(ValidationWarning):
        assert veribayes.fit(model, seed=0).verdict != "pass"


def test_arviz_takes_the_draws_as_they_are():
    draws = SCHOOLS.sample(
        seed=0, log_likelihood=True, posterior_predictive=True, prior_predictive=True
    )
    assert len(az.summary(draws)) == 10
    assert az.loo(draws).elpd == pytest.approx(-30.7, abs=0.4)
    assert draws["prior"]["mu"].std() == pytest.approx(5, rel=0.15)
    noise = (draws["posterior_predictive"]["estimates"] - draws["posterior"]["theta"]) / SCHOOLS.se
    assert noise.std() == pytest.approx(1, rel=0.03)
    for plot in (az.plot_trace, az.plot_rank):
        assert plot(draws, var_names=["mu", "tau"]).viz["figure"].item().axes
    assert az.plot_energy(draws).viz["figure"].item().axes
    plt.close("all")


def test_pymc_s_own_nuts_gives_the_same_kind_of_draws():
    model, rng = models.Normal([1.2, 0.4, 2.1, 1.7, 0.9]), np.random.default_rng(0)
    outcome = validation.retest(lambda n: model.sample(n, sampler="pymc", seed=rng), model.exact())
    assert outcome.report.passed
    assert set(outcome.draws["sample_stats"]) == set(model.sample(seed=0)["sample_stats"])


def test_to_pymc_is_a_model_to_extend_and_sample():
    model = models.Normal(1e9 + np.array([1.2, 0.4, 2.1, 1.7, 0.9, 1.1, 0.2]))
    with model.to_pymc(standardised=True) as pymc_model:
        pm.Deterministic("sd", pymc_model["sigma2"] ** 0.5)
        draws = pm.sample(2000, chains=2, cores=1, nuts_sampler="pymc", random_seed=0, quiet=True)
    assert validation.check(draws, model.exact(), alpha=1e-4).verdict != "fail"
    assert "sd" not in model.to_pymc().named_vars


def test_a_seed_fixes_the_draws():
    first, again, other = (RATS.sample(100, seed=seed)["posterior"] for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
    assert first.attrs["drawn_conditionally"] == "theta"


def test_draws_made_on_demand_are_those_that_memory_would_hold(monkeypatch):
    held = STAR.sample(50, seed=1)["posterior"]
    monkeypatch.setattr(effects, "IN_MEMORY", 0)
    lazy = STAR.sample(50, seed=1)["posterior"]
    assert not lazy["baseline"].variable._in_memory
    for place in [{"group": [70, 3, 40]}, {"group": 5, "chain": 1}, {"draw": [9, 2]}, {}]:
        assert lazy["baseline"].isel(place).equals(held["baseline"].isel(place))


def test_the_gradient_is_the_slope():
    density = LogDensity(RATS.form())
    at, step = np.array([0.3, -0.7]), 1e-6 * np.eye(2)
    slopes = [(density(at + h)[0] - density(at - h)[0]) / 2e-6 for h in step]
    assert density(at)[1] == pytest.approx(slopes, rel=1e-5)
    assert density(np.array([np.nan, 0]))[0] == -np.inf


def run_python(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout


def test_one_compile_serves_other_data_in_a_later_process_without_pymc():
    veribayes.fit(RATS, seed=0)
    code = """
import sys, veribayes
model = veribayes.models.HierarchicalBinomial([300, 10, 7000, 2], [1000, 50, 20000, 9])
model.exact().summary()
print("numba" in sys.modules, veribayes.fit(model, seed=0).verdict, "pymc" in sys.modules)
"""
    assert run_python(code).split() == ["False", "pass", "False"]


@pytest.mark.parametrize("damage", ["flipped bit", "no folder"])
def test_a_bad_cache_costs_only_time(damage, tmp_path, monkeypatch):
    model = models.Proportion(3, 10)
    model.sample(10, seed=0)
    stored = bytearray(cache._path(model.form(), processor()).read_bytes())
    stored[len(stored) // 4] ^= 1
    monkeypatch.setenv("VERIBAYES_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(cache, "_loaded", {})
    if damage == "no folder":
        (tmp_path / "cache").write_text("a file in the way")
    else:
        (tmp_path / "cache").mkdir()
        cache._path(model.form(), processor()).write_bytes(stored)
    assert veribayes.fit(model, seed=0).verdict == "pass"
    assert (cache._read(cache._path(model.form(), processor())) is None) == (damage == "no folder")

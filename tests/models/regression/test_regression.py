"""The arguments, priors and refusals of `Regression`."""

import pickle

import numpy as np
import pandas as pd
import pytensor
import pytest
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import stats

import veribayes
from veribayes import InputError, datasets, models, priors
from veribayes.models import Regression

rng = np.random.default_rng(1)
TABLE = pd.DataFrame(
    {"x": rng.normal(size=96), "a": np.tile(["p", "q", "r"], 32), "g": np.repeat(range(12), 8)}
)
TABLE["y"] = 3 + TABLE.x + rng.normal(size=12)[TABLE.g] + rng.normal(size=96)
TABLE["n"] = rng.integers(5, 20, 96)
TABLE["k"] = rng.binomial(TABLE.n, 0.3)
TABLE["well"] = np.where(TABLE.y > 3, "yes", "no")
FLAT = {"beta": "flat", "sigma": "reference"}


def test_without_groups_and_with_reference_priors_it_is_least_squares():
    model = Regression("y ~ x + a", TABLE, priors=FLAT)
    matrix = np.column_stack([np.ones(96), TABLE.x, TABLE.a == "q", TABLE.a == "r"])
    estimate, (squares,), *_ = np.linalg.lstsq(matrix, TABLE.y)
    se = np.sqrt(np.diag(np.linalg.inv(matrix.T @ matrix)) * squares / 92)
    table = model.coefficients().table
    assert list(table["coefficient"]) == ["Intercept", "x", "a[q]", "a[r]"]
    np.testing.assert_allclose(table["upper"], stats.t(92, estimate, se).ppf(0.975), atol=1e-3)


def test_known_errors_give_the_posterior_of_normal_means():
    schools = datasets.load("eight_schools")
    flat = {"beta": "flat", "sd": "flat"}
    ours = Regression("estimate | se(se) ~ (1 | school)", schools, priors=flat).exact()
    theirs = models.NormalMeans(schools["estimate"], schools["se"], spread_prior="flat").exact()
    for name, other in [("beta", "mu"), ("sd", "tau")]:
        assert theirs[other].cdf(ours[name].ppf(0.9).item()) == pytest.approx(0.9, abs=0.003)


def test_the_defaults_are_free_of_units_and_of_the_order_of_the_rows():
    formula = "y ~ x + a + (1 | g)"
    plain = Regression(formula, TABLE).coefficients().table.set_index("coefficient")
    other = TABLE.assign(y=1e-6 * TABLE.y + 50, x=1e4 * TABLE.x + 1e7).sample(
        frac=1, random_state=0
    )
    scaled = Regression(formula, other).coefficients().table.set_index("coefficient")
    ends = ["lower", "median", "upper"]
    np.testing.assert_allclose(scaled.loc["x", ends] * 1e10, plain.loc["x", ends], atol=2e-3)
    np.testing.assert_allclose(scaled.loc["a[r]", ends] * 1e6, plain.loc["a[r]", ends], atol=2e-3)


@pytest.mark.parametrize("formula", ["y ~ year + I(year^2)", "y ~ a * year", "y ~ 0 + a"])
def test_no_default_prior_outweighs_the_data(formula):
    table = TABLE.assign(year=2010 + TABLE.x, y=1000 + TABLE.y + TABLE.x**2)
    default, flat = (Regression(formula, table, priors=p).exact()["beta"] for p in (None, FLAT))
    assert (abs(default.median() - flat.median()) < 0.15 * flat.std()).all()


@pytest.mark.parametrize(
    ("formula", "options", "family", "event"),
    [
        ("y ~ x", {}, "normal", None),
        ("I(y > 3) ~ x", {}, "binomial", None),
        ("well ~ x", {}, "binomial", "yes"),
        ("I(1 + (y > 3)) ~ x", {}, "binomial", "2"),
        ("a ~ x", {"event": "q"}, "binomial", "q"),
        ("k ~ x", {"trials": "n"}, "binomial", None),
        ("k ~ x", {"exposure": "n"}, "negative-binomial", None),
        ("k ~ x", {"family": "Poisson"}, "poisson", None),
    ],
)
def test_the_family_follows_the_outcome(formula, options, family, event):
    model = Regression(formula, TABLE, **options)
    assert (model.family, model.event) == (family, event)


@pytest.mark.parametrize("outcome", ["cbind(k, n - k)", "k | trials(n)", "p(k, n)"])
def test_trials_as_lme4_brms_and_bambi_write_them(outcome):
    design = Regression(f"{outcome} ~ x", TABLE).design
    np.testing.assert_array_equal([design.response, design.trials], [TABLE.k, TABLE.n])


def test_the_most_specific_prior_wins():
    stated = {
        "a[r]": "normal(1, 2)",
        "beta": "flat",
        "a": "normal(0, 3)",
        "x | g": "half-cauchy(4)",
    }
    stated |= {"sd": "half-normal(5)", "correlation": "lkj(3)"}
    used = Regression("y ~ x + a + (x | g)", TABLE, priors=stated).variable_priors()
    assert {name: str(prior) for name, prior in used.items() if name != "sigma"} == {
        "beta[Intercept]": "flat",
        "beta[x]": "flat",
        "beta[a[q]]": "normal(0, 3)",
        "beta[a[r]]": "normal(1, 2)",
        "sd[1|g]": "half-normal(5)",
        "sd[x|g]": "half-cauchy(4)",
        "correlation": "lkj(3)",
    }
    assert isinstance(used["sigma"], priors.HalfNormal)


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        ("y ~ x + n + I(2 * x - n + 1)", {}, r"I\(2 \* x - n \+ 1\) is collinear with x, n"),
        ("y ~ I(0 * x + 0.1)", {}, "the same in every row"),
        ("y ~ C(g):I(g > 5)", {}, "zero in every row"),
        ("y ~ (1 | g) + (x | g)", {}, "1 in the term for g"),
        ("y ~ (1 | x)", {}, "Every row has a x of its own"),
        ("y ~ (1 | g) + (1 | I(2 * g))", {}, "the same groups"),
        ("y ~ (1 | I(g > 99))", {}, "only one group"),
        ("y ~ C(g) + (1 | g)", {}, "coefficient for each"),
        ("I(0 * y) ~ x", {"family": "normal"}, "the same in every row"),
        ("a ~ x", {}, "event="),
        ("I(k / n) ~ x", {"trials": "n"}, "For a proportion"),
        ("k ~ x", {"family": "binomial"}, "trials="),
        ("n ~ x", {"trials": "k"}, "not exceed its trials"),
        ("y ~ x", {"family": "poisson"}, "be a count"),
        ("y ~ x", {"family": "gamma"}, "family must be one of"),
        ("k ~ x", {"family": "poisson", "trials": "n"}, "takes no trials"),
        ("y ~ x", {"se": TABLE.n}, "name of a column"),
        ("y ~ x", {"priors": {"z": "flat"}}, "no such term"),
        ("y ~ x", {"priors": {"sd": "flat"}}, "no such term"),
        ("y ~ x", {"priors": {"x": "half-normal(1)"}}, "prior of x must be"),
    ],
)
def test_refusals_name_the_cause(formula, options, cause):
    with pytest.raises(InputError, match=cause):
        Regression(formula, TABLE, **options)


def test_only_gaps_in_the_columns_used_drop_a_row():
    table = TABLE.assign(x=TABLE.x.mask(TABLE.index == 4), unused=np.nan)
    with pytest.raises(InputError, match="x is missing in row 5"):
        Regression("y ~ x", table)
    model = Regression("y ~ x", table, missing="drop")
    assert model.rows == 95
    assert "Left out 1 row" in str(model.effect("x"))


def test_a_fit_passes_and_is_saved_whole(tmp_path):
    names = {"y": "net pay", "x": "km/h", "g": "draw"}
    table = TABLE.assign(a=pd.Categorical(TABLE.a, ["r", "p", "q"])).rename(columns=names)
    formula = "`net pay` ~ scale(`km/h`) + a + (`km/h` | draw)"
    model = Regression(formula, table, priors={"a": "normal(0, 2)"})
    fit = veribayes.fit(model, seed=1, log_likelihood=True, posterior_predictive=True)
    assert fit.verdict == "pass"
    assert fit.draws["log_likelihood"]["response"].shape[-1] == 96
    drawn, used = fit.draws["posterior"], fit.draws["log_prior"]
    np.testing.assert_allclose(used["correlation"], np.log1p(-(drawn["correlation"][..., 0] ** 2)))
    assert set(used.data_vars) == {"beta", "sd", "sigma", "correlation"}
    fit.save(tmp_path / "fit.nc")
    for again in veribayes.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit)):
        assert str(again) == str(fit)
        assert again.model.effect("a").table.equals(model.effect("a").table)


CONFORMING = {
    "normal": lambda: Regression("y ~ x + a + (x | g)", TABLE),
    "binomial": lambda: Regression("k | trials(n) ~ x + (1 | g)", TABLE),
}


@pytest.mark.parametrize("family", CONFORMING)
def test_the_pymc_model_has_the_reference_density_and_a_prior_predictive(family):
    model = CONFORMING[family]()
    exact, joint = model.exact(), remove_value_transforms(model.to_pymc())
    draws = exact.sample(5, seed=0).isel(chain=0)
    assert set(draws) <= set(joint.named_vars)
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        logp = joint.compile_logp()
        prior = model.sample_prior(3, seed=0)
    points = [{v.name: draws[v.name][k].to_numpy() for v in joint.value_vars} for k in range(5)]
    gaps = [logp(point) - exact.logpdf(point) for point in points]
    assert gaps == pytest.approx([exact.log_evidence] * 5, abs=1e-4)
    assert set(draws) <= set(prior["prior"])
    assert prior["prior_predictive"]["response"].shape == (1, 3, 96)


def test_its_rows_change_only_through_its_table():
    model = Regression("y ~ x", TABLE)
    with pytest.raises(InputError, match="Change the table"):
        model.with_rows(slice(10))
    with pytest.raises(InputError, match="Change the table"):
        model.with_observed(np.arange(96.0))

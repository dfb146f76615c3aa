"""Meta-analysis, from each kind of table."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import veribayes
from veribayes import InputError
from veribayes.workflow.cli.main import main

VARIANCES = """study,yi,vi
Alder,0.10,0.04
Beech,0.45,0.09
Cedar,-0.05,0.0225
Elm,0.30,0.0625
Fir,0.22,0.01
Hazel,0.70,0.16
"""
RATIOS = """Study,Odds ratio,SE,CI low,CI high
Alder,0.35,0.4,0.1598,0.7666
Beech,0.6,0.25,0.3676,0.9794
Cedar,0.8,0.15,0.5962,1.0734
Elm,1.4,0.3,0.7776,2.5205
Fir,2.5,0.5,0.9383,6.661
Hazel,0.5,0.2,0.3379,0.74
"""
STUDIES = pd.read_csv(io.StringIO(VARIANCES))
YI = {"estimates": "yi", "variances": "vi", "exact": True}
LIMITS = ["--lower", "CI low", "--upper", "CI high"]


@pytest.fixture
def run(tmp_path, capsys):
    def command(text, *options, name=("meta",), status=0):
        (tmp_path / "studies.csv").write_text(text)
        assert main([*name, str(tmp_path / "studies.csv"), *options]) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in options else "".join(printed)

    return command


def mu(found):
    row = next(row for row in found["summary"] if row["variable"] == "mu")
    return np.array([row["lower"], row["median"], row["upper"]])


def test_variances(run):
    found = run(VARIANCES, "--estimates", "yi", "--variances", "vi", "--seed", "1", "--json")
    assert mu(found)[1] == pytest.approx(0.195964, abs=1e-6)
    assert found["verdict"] == "pass"


@pytest.mark.parametrize("precision", [["--se", "SE"], LIMITS])
def test_ratios_are_pooled_on_the_log_scale(run, precision):
    found = run(RATIOS, "--estimates", "Odds ratio", *precision, "--ratios", "--exact", "--json")
    assert np.exp(mu(found)) == pytest.approx([0.368521, 0.770311, 1.735102], rel=1e-4)
    assert (found["measure"], found["pooled"]["median"]) == ("odds ratio", np.exp(mu(found)[1]))


@pytest.mark.parametrize(
    ("name", "text", "options", "remedy"),
    [
        ("meta", VARIANCES, ["--estimates", "yi", "--se", "vi"], "--variances vi"),
        ("meta", RATIOS, ["--estimates", "Odds ratio", "--se", "SE"], "--no-ratios"),
        ("meta", RATIOS.replace("Odds ratio", "y"), ["--estimates", "y", *LIMITS], "--ratios"),
        ("meta", VARIANCES, ["--estimates", "yi", "--variances", "vi", "--ratios"], "line 4"),
        ("meta", VARIANCES, ["--estimates", "yi"], "--se, or --variances"),
        ("fit normal-means", VARIANCES, ["--estimates", "yi", "--se", "vi"], "--variances"),
        ("fit normal-means", RATIOS, ["--estimates", "Odds ratio", "--se", "SE"], "--ratios"),
        (
            "fit normal-means",
            "district,y,se\na,1,1\na,2,1\nb,0,1\nb,3,1\nc,2,1\n",
            ["--estimates", "y", "--se", "se", "--groups", "district"],
            "both levels are needed: veribayes meta",
        ),
    ],
)
def test_a_column_is_not_taken_for_something_else(run, name, text, options, remedy):
    assert remedy in run(text, *options, name=name.split(), status=2)


def test_two_studies_can_share_a_name_and_a_total_is_no_study(run):
    text = VARIANCES.replace("Cedar", "Beech") + "Total (95% CI),0.18,0.005\n"
    options = ["--estimates", "yi", "--variances", "vi", "--groups", "study", "--exact", "--json"]
    found = run(text, *options)
    assert mu(found)[1] == pytest.approx(0.195964, abs=1e-6)
    assert "taken for two studies" in found["remarks"][0]
    assert "Total" in found["input"]["left_out"][0]


def test_the_prediction_i2_and_weights_against_a_grid():
    y, v, tau = STUDIES.yi.to_numpy(), STUDIES.vi.to_numpy(), np.linspace(0, 30, 60_001)[:, None]
    w = 1 / (v + tau**2)
    mean, variance = w @ y / w.sum(1), 1 / w.sum(1)
    density = np.sqrt(variance * w.prod(1)) * np.exp(-(w * (y - mean[:, None]) ** 2).sum(1) / 2)
    density[0] /= 2
    density /= density.sum()
    median = np.interp(0.5, density.cumsum() - density / 2, tau[:, 0])
    found = veribayes.meta(STUDIES, **YI).to_dict()
    new = stats.norm(mean, np.sqrt(variance + tau[:, 0] ** 2))
    assert density @ new.cdf(found["prediction"]["upper"]) == pytest.approx(0.975, abs=1e-4)
    typical = 5 * np.sum(1 / v) / (np.sum(1 / v) ** 2 - np.sum(1 / v**2))
    assert found["i2"]["median"] == pytest.approx(median**2 / (median**2 + typical), abs=1e-3)
    weights = 1 / (v + median**2)
    np.testing.assert_allclose(found["studies"]["weight"], 100 * weights / weights.sum(), 1e-3)


@pytest.mark.parametrize("count", [2, 3])
def test_few_studies_get_a_proper_prior_that_is_free_of_units(count):
    few = STUDIES.head(count)
    plain = veribayes.meta(few, **YI)
    scaled = veribayes.meta(few.assign(yi=1000 * few.yi, vi=1e6 * few.vi), **YI)
    assert scaled.pooled["upper"][0] == pytest.approx(1000 * plain.pooled["upper"][0], rel=1e-4)
    assert few.yi.max() < plain.pooled["upper"][0] < 3
    assert "rest on the prior of tau" in " ".join(str(plain).split())


def test_arms_give_a_difference_or_hedges_g():
    table = {
        "m1": [103, 5],
        "s1": [5.5, 1],
        "n1": [50, 9],
        "m0": [100, 4],
        "s0": [4.5, 1],
        "n0": [50, 9],
    }
    arms = {"means": ("m1", "m0"), "sds": ("s1", "s0"), "n": ("n1", "n0"), "exact": True}
    # The worked example of Borenstein et al. (2009), Introduction to Meta-Analysis, chapter 4.
    difference = veribayes.meta(table, **arms).studies.effects
    assert (difference.estimates[0], difference.se[0]) == pytest.approx((3, 1.005), abs=1e-3)
    g = veribayes.meta(table, **arms, measure="smd").studies.effects
    assert (g.estimates[0], g.se[0]) == pytest.approx((0.5924, 0.203), abs=2e-3)


def test_sparse_counts_need_no_halves():
    """Against a grid over mu and tau, with each study's effect integrated out."""
    table = pd.DataFrame({"a": [0, 1, 0, 2, 0, 1], "c": [3, 4, 0, 5, 2, 3], "n1": 200, "n0": 100})
    counts = {"events": ("a", "c"), "n": ("n1", "n0"), "measure": "risk-ratio", "exact": True}
    found = veribayes.meta(table, **counts, mean_prior="normal(0, 3)")
    means, taus = np.linspace(-7, 2, 181), np.linspace(0.02, 4, 100)
    z, weights = special.roots_hermitenorm(31)
    odds = np.log(2) + means[:, None, None] + taus[:, None] * z
    density = np.outer(stats.norm(0, 3).pdf(means), stats.norm.pdf(taus))
    for a, c in zip(table.a, table.c, strict=True):
        density *= stats.binom.pmf(a, a + c, special.expit(odds)) @ weights
    mass = density.sum(1) / density.sum()
    ends = np.log(found.pooled.loc[0, ["lower", "median", "upper"]].to_numpy(float))
    cdf = np.interp(ends, means, mass.cumsum() - mass / 2)
    assert cdf == pytest.approx([0.025, 0.5, 0.975], abs=0.006)
    assert found.table["estimate"].isna().tolist() == [False, False, True, False, False, False]
    assert "no estimate" in [text.get_text() for text in found.plot().axes[0].texts]


@pytest.mark.parametrize("count", [3, 3000])
def test_the_forest_plot_has_room_for_any_number(count):
    rng = np.random.default_rng(0)
    found = veribayes.meta({"yi": rng.normal(size=count), "vi": np.full(count, 0.5)}, **YI)
    figure = found.plot()
    assert {"Pooled", "In a new study"} <= {text.get_text() for text in figure.axes[0].texts}
    assert figure.get_figheight() < 8


def test_one_study_is_refused():
    with pytest.raises(InputError, match="at least two studies"):
        veribayes.meta(STUDIES.head(1), **YI)


# metafor 4.8's estimate, its standard error and tau: by REML, or for counts by its model CM.AL.
# Its fixed baselines (UM.FS) are another model, which makes tau smaller: 0.57.
COUNTS = {"events": ("ai", "ci"), "n": ("n1i", "n2i"), "exact": True}
METAFOR = [
    ("bcg", YI, ("mu", -0.7145, 0.1798), {"tau": 0.5597}),
    ("bcg", YI | {"moderators": "ablat"}, ("ablat", -0.0291, 0.0072), {"tau": 0.2763}),
    (
        "konstantopoulos2011",
        YI | {"groups": "district"},
        ("mu", 0.1847, 0.0846),
        {"tau_between": 0.2551, "tau_within": 0.1809},
    ),
    ("nielweise2007", COUNTS | {"measure": "risk-ratio"}, ("mu", -1.3026, 0.3386), {"tau": 0.775}),
    ("nielweise2007", COUNTS, ("mu", -1.3026, 0.3386), {"tau": 0.775}),
]


@pytest.mark.parametrize(("name", "options", "effect", "spreads"), METAFOR)
def test_agrees_with_metafor(reference_data, name, options, effect, spreads):
    """metafor plugs in tau, so its interval is somewhat the narrower."""
    summary = veribayes.meta(reference_data / "mixed" / f"{name}.csv", **options).summary()
    rows = summary.set_index(summary["label"].fillna(summary["variable"]))
    which, estimate, se = effect
    assert rows.loc[which, "median"] == pytest.approx(estimate, abs=0.4 * se)
    assert 0.95 * se < rows.loc[which, "sd"] < 1.4 * se
    for spread, value in spreads.items():
        assert rows.loc[spread, "median"] == pytest.approx(value, abs=0.6 * rows.loc[spread, "sd"])

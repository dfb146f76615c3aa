import json

import numpy as np
import pytest
from scipy import stats

from veribayes import InputError, datasets, models
from veribayes.display.result import jsonable

schools = datasets.load("eight_schools")
SCHOOLS = models.NormalMeans(schools["estimate"], schools["se"], schools["school"])
star = datasets.load("star_kindergarten").query("8 <= school <= 19")
MODELS = [
    SCHOOLS,
    models.HierarchicalBinomial([0, 3, 9, 0, 4, 20, 1, 7], [8, 10, 12, 0, 30, 25, 9, 14]),
    models.HierarchicalPoisson(
        [50, 9, 140, 19, 0, 14], [94, 16, 126, 31, 0, 12], spread_prior="half-normal(0.5)"
    ),
    models.PartialPooling(star["score"], star["small"], star["school"]),
    models.PartialPooling(star["score"], star["small"], star["school"], baseline="shared"),
]


def test_ranks_of_independent_groups_against_integration():
    model = models.NormalMeans([0, 1, 3], [1, 2, 1], list("abc"), mean_prior=0, spread_prior=2)
    theta, x = model.exact()["theta"], np.linspace(-12, 12, 4001)
    density, below = theta.pdf(x).values, theta.cdf(x).values
    first = (density / below * below.prod(1, keepdims=True)).sum(0) * 0.006
    above = 1 - below + 1e-300
    last = (density / above * above.prod(1, keepdims=True)).sum(0) * 0.006
    ranking = model.rank(top=2, draws=100_000)
    table = ranking.table.set_index("group").loc[list("abc")]
    np.testing.assert_allclose(table["p_best"], first, atol=4 * ranking.error)
    np.testing.assert_allclose(table["p_top"], 1 - last, atol=4 * ranking.error)
    assert table["rank"].tolist() == [3, 2, 1]
    assert table["rank_lower"].tolist() == (1 + (first < 0.025)).tolist()
    lowest = model.rank(lower_is_better=True, draws=100_000).table.sort_values("group")
    np.testing.assert_allclose(lowest["p_best"], last, atol=4 * ranking.error)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_every_model_agrees_with_its_joint_draws(model):
    draws = model.exact().sample(20_000, seed=1)[model.effect_name].isel(chain=0)
    ranks = stats.rankdata(-draws, axis=1)
    table = model.rank().table.set_index("group").loc[model.labels]
    np.testing.assert_allclose(table["p_top"], (ranks <= 3).mean(0), atol=0.03)
    np.testing.assert_allclose(table["rank_upper"], np.quantile(ranks, 0.975, axis=0), atol=1)
    pairs = model.pairwise().table
    gaps = (
        draws.sel(group=pairs["first"].values).values
        - draws.sel(group=pairs["second"].values).values
    )
    np.testing.assert_allclose(pairs["p_greater"], (gaps > 0).mean(0), atol=0.025)
    np.testing.assert_allclose((gaps < pairs["lower"].values).mean(0), 0.025, atol=0.008)
    informed = pairs["z_unpooled"].notna()
    np.testing.assert_allclose(pairs["sd"][informed], gaps.std(0)[informed], rtol=0.05)


def test_the_shrunken_z_score_of_a_balanced_design():
    """With known variances, z is the unpooled one divided by √(1 + se²/τ²)."""
    result = models.NormalMeans([0, 4, 10, 13], 2.0, spread_prior=3).pairwise()
    table = result.table
    np.testing.assert_allclose(table["z"], table["z_unpooled"] / np.sqrt(1 + 4 / 9))
    assert table.loc[0, "z_unpooled"] == pytest.approx(13 / np.sqrt(8))
    assert table.loc[0, "p_bonferroni"] == pytest.approx(12 * stats.norm.sf(13 / np.sqrt(8)))
    assert result.found == {"pooled": 3, "unpooled": 4, "bonferroni": 3}


def test_numbered_groups_are_named_as_whole_numbers():
    model = models.NormalMeans([1, 9, 3, 4], 1.0, spread_prior=5)
    assert "that of group 1, which" in model.rank().blocks()[0]
    assert "group 1, at" in model.within([0, 1, 0, 0]).blocks()[0]


def test_chosen_pairs():
    against = SCHOOLS.pairwise(["A", "B", "C"], against="C").table
    assert against[["first", "second"]].values.tolist() == [["A", "C"], ["B", "C"]]
    # Gelman et al., Bayesian Data Analysis, section 5.5: 0.705, from 200 draws.
    assert against["p_greater"][0] == pytest.approx(0.705, abs=0.065)


def test_rates_that_round_to_one_tie_fairly():
    model = models.HierarchicalBinomial([50, 50, 0, 0], [50] * 4, spread_prior="half-normal(100)")
    np.testing.assert_allclose(model.rank().table["p_best"], [0.5, 0.5, 0, 0], atol=0.02)


def test_sensitivity_is_the_model_under_each_prior():
    result = SCHOOLS.sensitivity(["half-normal(1)", 20])
    other = models.NormalMeans(
        schools["estimate"], schools["se"], spread_prior="half-normal(1)"
    ).exact()
    np.testing.assert_allclose(result.estimates["half-normal(1)"], other["theta"].mean())
    own = SCHOOLS.exact()["theta"]
    shift = (abs(other["theta"].mean().values - own.mean()) / own.std()).max()
    assert result.table["largest_shift"][:2].tolist() == pytest.approx([0, float(shift)])
    assert result.table["spread"][1:].tolist() == pytest.approx([other["tau"].median(), 20])


def test_pitchers_apart_from_batters():
    hits, bats = [150, 160, 135, 170, 141, 9, 12, 6, 11, 2], [550] * 5 + [70, 80, 60, 75, 4]
    kinds = ["batter"] * 5 + ["pitcher"] * 5
    model = models.HierarchicalBinomial(hits, bats, list("abcdefghij"))
    result = model.within(kinds)
    alone = models.HierarchicalBinomial(hits[5:], bats[5:], spread_prior=model.spread_prior)
    pitchers = alone.exact()["theta"].mean()
    np.testing.assert_allclose(result.table["mean"][5:], pitchers)
    assert result.table["mean"][9] < result.table["all_together"][9] - 0.03
    assert set(result.rank().table["group"][:5]) == set("abcde")
    assert model.within(dict(zip("abcdefghij", kinds, strict=True))).table.equals(result.table)
    spread = result.populations.loc[0, ["spread_lower", "spread", "spread_upper"]]
    assert spread.is_monotonic_increasing


@pytest.mark.parametrize("model", MODELS[:4], ids=lambda model: type(model).__name__)
def test_results_show_themselves(model):
    halves = {label: at % 2 for at, label in enumerate(model.labels)}
    moved = model.sensitivity(None if model is SCHOOLS else "half-normal(0.3)")
    for result in (model.rank(draws=100), model.pairwise(), moved, model.within(halves)):
        assert result.title in repr(result)
        json.dumps(jsonable(result), allow_nan=False)
        assert result.plot().axes[0].has_data()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SCHOOLS.rank(9), "top must be a whole number from 1 to 8"),
        (lambda: SCHOOLS.rank(draws=10**9), "limit"),
        (lambda: models.HierarchicalPoisson([0, 1], frequencies=[9, 2]).rank(), "frequency table"),
        (lambda: SCHOOLS.pairwise(against="Z"), "'Z' is not one"),
        (lambda: SCHOOLS.pairwise(["A"]), "not 0"),
        (lambda: SCHOOLS.within(list("aaaaaabb")), "In the subgroup b: .*improper"),
        (lambda: SCHOOLS.within({"A": 1}), "no entry for the group 'B'"),
        (lambda: MODELS[3].within(star["small"]), "the same in all rows of a group"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()

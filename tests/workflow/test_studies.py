"""League tables and multi-site trials, from raw rows."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special

import veribayes
from veribayes import InputError, datasets, models
from veribayes.workflow.cli.main import main
from veribayes.workflow.fit import fitting


def answer(capsys, command, file):
    words = [str(file) if word == "FILE" else word for word in command.split()]
    assert main([*words, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.fixture(scope="module")
def patients():
    """H0 takes the oldest patients, and is no worse than the others. H1 is worse."""
    rng = np.random.default_rng(1)
    hospital = np.repeat(np.arange(12), 400)
    age = rng.normal(np.where(hospital == 0, 82, 65), 8)
    urgent = rng.random(len(age)) < 0.3
    case_mix = -2.5 + 0.07 * (age - 65) + 0.8 * urgent
    died = rng.random(len(age)) < special.expit(case_mix + 1.0 * (hospital == 1))
    columns = {"hospital": [f"H{at}" for at in hospital], "age in years": age.round()}
    columns |= {
        "admission": np.where(urgent, "urgent", "planned"),
        "died": np.where(died, "yes", "no"),
    }
    return pd.DataFrame(columns).assign(case_mix=case_mix)


@pytest.fixture(scope="module")
def league(patients):
    covariates = ["age in years", "admission"]
    return veribayes.league_table(
        patients, groups="hospital", outcome="died", covariates=covariates
    )


def test_a_hard_case_mix_is_not_taken_for_bad_care(patients, league):
    table = league.table.set_index("group")
    assert table["raw"].idxmax() == "H0"
    assert list(table.index[league.sides == "above"]) == ["H1"]
    truths = [special.expit(patients.case_mix + effect).mean() for effect in (0, 1)]
    for name, truth in zip(["H0", "H1"], truths, strict=True):
        sd = (table.loc[name, "upper"] - table.loc[name, "lower"]) / 4
        assert table.loc[name, "estimate"] == pytest.approx(truth, abs=3.5 * sd)
    assert table["expected"].sum() == pytest.approx((patients.died == "yes").sum())
    assert table.loc["H0", "ratio"] == pytest.approx(1, abs=0.2)
    assert league.blocks()[0].startswith("Of 12 hospitals, allowing for age in years and admission")
    assert len(league.figures()) == 2


def test_an_adjusted_rate_is_the_mean_risk_of_all_patients(patients, league):
    model = models.Regression("died ~ `age in years` + admission + (1 | hospital)", patients)
    direct = model.contrast({"hospital": "H1"}, {"hospital": "H0"}).table.iloc[0]
    estimates = league.table.set_index("group")["estimate"]
    assert estimates[["H1", "H0"]].tolist() == pytest.approx(
        direct[["mean", "mean_against"]], 0.015
    )


def test_the_command_gives_python_s_table_in_any_row_order(patients, league, tmp_path, capsys):
    patients[::-1].rename(columns={"age in years": "age"}).to_csv(tmp_path / "p.csv", index=False)
    command = "rank hierarchical-binomial FILE --successes died --groups hospital"
    found = answer(capsys, f"{command} --covariates age admission", tmp_path / "p.csv")
    table = pd.DataFrame(found["table"]).set_index("group").loc[league.table["group"]]
    assert table["estimate"].values == pytest.approx(league.table["estimate"].values, rel=0.005)


def test_like_groups_cannot_be_told_apart_however_their_users_vary():
    rng = np.random.default_rng(2)
    months = rng.integers(1, 13, 1500)
    orders = rng.negative_binomial(0.5, 0.5 / (0.5 + 0.4 * months))
    users = {
        "shop": np.arange(1500) % 10,
        "orders": orders,
        "months": months,
        "age": rng.random(1500),
    }
    shops = veribayes.league_table(
        users, groups="shop", counts="orders", exposure="months", covariates="age"
    )
    assert shops.blocks()[0].startswith("The 10 shops cannot be told apart")
    assert "vary more than chance allows" in shops.blocks()[1]
    assert shops.table["estimate"].values == pytest.approx(0.4, rel=0.2)


def test_no_group_is_best_unless_the_user_says_which_way(tmp_path, capsys):
    (tmp_path / "w.csv").write_text(
        "ward,falls,beds\nAsh,12,340\nBirch,,120\nElm,61,410\nFir,2,280\n"
    )
    command = f"rank hierarchical-binomial {tmp_path}/w.csv --successes falls --trials beds"
    said = {}
    for way in ("", "--lower-is-better", "--higher-is-better"):
        assert main(f"{command} --groups ward --missing drop {way}".split()) == 0
        said[way] = " ".join(capsys.readouterr().out.split())
    assert "best" not in said[""]
    assert "Left out 1 of 4 rows" in said[""]
    assert "Fir, which is truly the best" in said["--lower-is-better"]
    assert "Elm, which is truly the best" in said["--higher-is-better"]


def test_a_long_ranking_shows_both_ends():
    ranking = models.NormalMeans(np.arange(54.0), 1.0).rank()
    assert ranking.blocks()[-2].frame["group"].iloc[[0, -1]].tolist() == [53, 0]
    figure = ranking.plot()
    labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert (labels[0], labels[-1]) == ("53", "0")
    assert "the first 15 and the last 15" in " ".join(figure.get_suptitle().split())


def test_a_funnel_s_limits_hold_their_share_of_like_groups():
    rng = np.random.default_rng(3)
    trials = rng.integers(50, 2000, 3000)
    axes = models.HierarchicalBinomial(rng.binomial(trials, 0.2), trials).rank().funnel().axes[0]
    expected, ratio = axes.collections[0].get_offsets().T
    lower, upper = (np.interp(expected, *line.get_xydata().T) for line in axes.lines[1:3])
    assert np.mean((lower < ratio) & (ratio < upper)) == pytest.approx(0.95, abs=0.015)


def clinics(rng, effects, size=60):
    site, treated = np.repeat(np.arange(len(effects)), size), np.arange(size * len(effects)) % 2
    before = rng.normal(size=len(site))
    after = site + 2 * before + np.asarray(effects)[site] * treated + rng.normal(size=len(site))
    arm = np.where(treated, "drug", "placebo")
    return pd.DataFrame({"clinic": site, "arm": arm, "before": before, "after": after})


def test_four_clinics_that_each_show_a_benefit(tmp_path, capsys):
    clinics(np.random.default_rng(4), [2, 3, 6, 9]).to_csv(tmp_path / "c.csv", index=False)
    command = "trial FILE --outcome after --treated arm --groups clinic"
    plain, adjusted = (
        answer(capsys, command + more, tmp_path / "c.csv")["effects"]
        for more in ("", " --covariates before")
    )
    for own, population, new in (plain, adjusted):
        assert 4 < own["lower"] < 5 < own["upper"] < 6
        assert new["lower"] < population["lower"] < own["lower"]
    widths = [own["upper"] - own["lower"] for own, *_ in (plain, adjusted)]
    assert widths[1] / widths[0] == pytest.approx(5**-0.5, rel=0.2)


@pytest.mark.parametrize("baseline", ["per-group", "shared"])
def test_the_average_over_the_subjects_is_that_of_the_joint_draws(baseline):
    star = datasets.load("star_kindergarten").query("8 <= school <= 19")
    model = models.PartialPooling(star.score, star.small, star.school, baseline=baseline)
    sizes = star.school.value_counts().loc[model.labels].to_numpy()
    drawn = model.exact().sample(40_000, seed=1)["delta"].values[0] @ sizes / sizes.sum()
    own = model.effects().table.iloc[0]
    below = [np.mean(drawn < own[end]) for end in ("lower", "median", "upper")]
    assert below == pytest.approx([0.025, 0.5, 0.975], abs=0.008)
    assert veribayes.Fit(model).blocks()[0].startswith(f"Over the {len(star)} subjects")


@pytest.fixture(scope="module")
def infections():
    """Sites with more infections treat more of their patients, which hides the benefit."""
    rng = np.random.default_rng(5)
    site = np.repeat(np.arange(6), 300)
    treated = rng.random(len(site)) < 0.2 + 0.12 * site
    risks = special.expit(-3 + 0.6 * site[:, None] - [0, 0.9])
    infected = rng.random(len(site)) < np.where(treated, risks[:, 1], risks[:, 0])
    rows = {"site": site, "arm": np.where(treated, "1_drug", "0_placebo")}
    return pd.DataFrame(rows).assign(infected=np.where(infected, "1_yes", "0_no")), risks.mean(0)


def test_a_binary_outcome_gives_risks(infections):
    rows, (control, treated) = infections
    columns = {"outcome": "infected", "treated": "arm", "groups": "site"}
    effects = veribayes.trial_effects(rows, **columns, event="1_yes")
    own, risks = effects.table.iloc[0], effects.risks.set_index("of")
    assert own["lower"] < treated - control < own["upper"] < 0
    assert own["median"] == pytest.approx(effects.sites["raw"].mean(), abs=0.015)
    assert risks.loc["ratio", "lower"] < treated / control < risks.loc["ratio", "upper"]
    assert "1_drug lowers the risk of infected = 1_yes" in effects.answer
    assert effects.plot().axes[0].has_data()


def test_partial_pooling_of_a_yes_or_a_no_is_binomial(infections, tmp_path):
    rows = infections[0]
    y, treated = rows.infected == "1_yes", rows.arm == "1_drug"
    model = models.PartialPooling(y, treated, rows.site)
    with pytest.warns(veribayes.InputWarning, match="Binomial regression"):
        suited = fitting.suited(model)
    assert suited.family == "binomial"
    assert suited.exact()["beta"].median().values[1] == pytest.approx(-0.9, abs=0.4)
    veribayes.Fit(suited).save(tmp_path / "trial.nc")
    assert "lowers the risk of infected" in veribayes.load(tmp_path / "trial.nc").blocks()[0]
    assert "binomial model" in veribayes.Fit(model).blocks()[2]
    with pytest.raises(InputError, match="yes or a no"):
        models.PartialPooling(y, treated, rows.site, spread_prior=0.1).suited()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"treated": "clinic", "groups": "arm"}, "must hold two arms"),
        ({"covariates": "arm"}, "in two roles"),
        ({"covariates": "befor"}, "Did you mean 'before'"),
        ({"outcome": "never"}, "the same outcome"),
        ({"control": "sugar"}, "no arm 'sugar'"),
    ],
)
def test_bad_trials(columns, message):
    given = {"outcome": "after", "treated": "arm", "groups": "clinic"} | columns
    with pytest.raises(InputError, match=message):
        veribayes.trial_effects(
            clinics(np.random.default_rng(6), [1, 2, 3]).assign(never=0), **given
        )


@pytest.fixture(scope="module")
def sites():
    rng = np.random.default_rng(2)
    site, treated = np.arange(800) // 20, np.arange(800) % 2
    x, level = rng.normal(size=800), rng.normal(0, 0.5, 40)[site]
    y = level + (1 + rng.normal(0, 0.5, 40)[site]) * treated + rng.normal(size=800)
    return pd.DataFrame({"site": site, "treated": treated, "x": x, "y": y})


TRIAL = "trial FILE --outcome y --treated treated --groups site"
CASES = "rank cases FILE --outcome y --groups site"
POOLED = "rank partial-pooling FILE --outcome y --treated treated --groups site"


@pytest.mark.parametrize(
    ("command", "spread"),
    [
        (TRIAL, "sigma_delta"),
        (f"{TRIAL} --covariates x", "sd[treated|site]"),
        (f"{CASES} --covariates treated", "sd[1|site]"),
        (POOLED, "sigma_delta"),
    ],
)
def test_the_priors_and_an_outlying_row_are_stated(command, spread, sites, tmp_path, capsys):
    sites.to_csv(file := tmp_path / "sites.csv", index=False)
    assert not any("contradict" in said for said in answer(capsys, command, file)["remarks"])
    sites.assign(y=sites.y.mask(sites.index == 7, 12)).to_csv(file, index=False)
    found = answer(capsys, f"{command} --spread-prior half-normal(3)", file)
    assert "the value 12 (line 9) is too extreme" in found["remarks"][0]
    assert f"{spread} ~ half-normal(3)" in found["priors"][0]


def test_a_wild_site_is_named_straight_after_the_answer(sites):
    wild = sites.assign(y=sites.y + 30 * sites.treated * (sites.site == 5))
    trial = veribayes.trial_effects(wild, outcome="y", treated="treated", groups="site")
    league = veribayes.league_table(wild.query("treated == 1"), outcome="y", groups="site")
    for result in (trial, league):
        assert "the effect of site 5 is too extreme" in result.blocks()[1]
        assert result.blocks()[-1].startswith("Priors: ")


@pytest.mark.parametrize("events", [[1, 301], [0, 2, 4], [0, 101, 202, 303]])
def test_a_rare_outcome_stays_rare_at_other_sites(events):
    subject = np.arange(400)
    data = {"y": np.isin(subject, events), "treated": subject % 2 == 1, "site": subject // 100}
    effects = veribayes.trial_effects(data, outcome="y", treated="treated", groups="site")
    assert effects.table[["lower", "upper"]].abs().to_numpy().max() < 0.1


def test_sites_that_clearly_differ_get_a_wide_prior():
    def scales(events):
        data = {"k": events, "n": [10**5] * 6, "x": [0, 1] * 3, "site": [1, 1, 2, 2, 3, 3]}
        named = veribayes.models.Regression(
            "k | trials(n) ~ x + (x || site)", data
        ).variable_priors()
        return np.array([named[f"sd[{term}|site]"].scale for term in ("1", "x")])

    alike = scales([100, 104, 96, 101, 99, 100])
    assert (scales([10, 10, 100, 100, 1000, 1000]) > 2 * alike).tolist() == [True, False]
    assert scales([20, 180, 100, 100, 180, 20])[1] > 3 * alike[1]

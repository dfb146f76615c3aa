"""What a colleague reads: first sentences in the user's names, and pages that suit a phone."""

import base64
import re
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import veribayes
from veribayes import Fit, InputError, models
from veribayes.display.blocks import TABLE_WIDTH, Table
from veribayes.display.phone import WIDTH, narrowed
from veribayes.workflow.cli.main import main

NAMES = [
    "Kingston-upon-Thames University Hospital NHS Trust",
    "Newcastle Royal Infirmary",
    "Wolverhampton District General Hospital",
]
STUDIES = {"study": NAMES, "Estimate": [0.5, 0.1, 0.3], "SE": [0.2, 0.1, 0.3]}


@pytest.fixture(scope="module")
def hospitals():
    return models.NormalMeans(STUDIES["Estimate"], STUDIES["SE"], NAMES)


@pytest.fixture(scope="module")
def patients():
    rng, treated = np.random.default_rng(0), np.arange(200) % 2
    return pd.DataFrame(
        {
            "arm": np.where(treated, "Physiotherapy", "Usual care"),
            "walked": rng.normal(300 + 30 * treated, 40),
            "fell": rng.binomial(1, 0.3, 200),
        }
    )


def printed(capsys, *arguments):
    main(list(map(str, arguments)))
    return " ".join("".join(capsys.readouterr()).split())


def test_a_page_has_each_plot_for_a_phone_too(hospitals, tmp_path):
    hospitals.rank().to_html(tmp_path / "ranks.html")
    pictures = re.findall(r'srcset="[^,]*,(.*?)"', (tmp_path / "ranks.html").read_text("utf-8"))
    widths = [re.search(rb'width="([\d.]+)pt', base64.b64decode(svg))[1] for svg in pictures]
    assert list(map(float, widths)) == pytest.approx([72 * WIDTH] * 2)


def test_long_names_leave_a_phone_room_for_the_plot(hospitals):
    forest = veribayes.meta(STUDIES, exact=True).plot()
    for figure in map(narrowed, [*Fit(hospitals).figures(), forest]):
        figure.draw_without_rendering()
        assert min(axes.get_position().width for axes in figure.axes) > 0.45
        drawn = figure.get_tightbbox()
        assert drawn.x0 > -0.02
        assert drawn.x1 < WIDTH + 0.02


def test_an_arm_has_one_colour_in_every_panel():
    panels = Fit(models.Proportions([30, 40, 50], 400, list("abc"))).plot().axes
    colours = {(line.get_label(), line.get_color()) for axes in panels for line in axes.lines}
    assert len(colours) == len(dict(colours)) == 3


def test_a_printed_table_wraps_long_names_and_loses_nothing():
    lines = Table("", pd.DataFrame({"first": NAMES, "second": NAMES, "third": NAMES})).text()
    assert max(map(len, lines.splitlines())) <= TABLE_WIDTH
    assert sorted(lines.split()[3:]) == sorted(" ".join(NAMES * 3).split())


def test_a_cell_shows_neither_nan_nor_minus_zero():
    assert Table("", pd.DataFrame({"x": [np.nan, -0.0]})).cells(2) == [["x"], ["-"], ["0"]]


def test_a_models_own_ranking_states_its_priors(hospitals):
    for result in (hospitals.rank(), hospitals.pairwise()):
        assert str(result).splitlines()[-1].startswith("Priors: mu ~ flat; tau ~ half-cauchy")


def test_a_ranks_probability_claims_no_more_than_its_draws_show():
    apart = models.NormalMeans([0, 50, 100], 1, NAMES).rank(draws=500)
    assert "probability >99.8%" in " ".join(str(apart).split())


def test_baselines_are_not_plotted_as_ratios(patients):
    axes = models.Regression("fell ~ 0 + arm", patients).coefficients().plot().axes[0]
    assert axes.get_xlabel() == "odds"
    odds = patients.groupby("arm")["fell"].agg(lambda fell: fell.mean() / (1 - fell.mean()))
    assert sorted(axes.lines[0].get_xdata()) == pytest.approx(sorted(odds), rel=0.05)


def test_the_answer_names_the_arms_of_a_file_and_of_a_frame(patients, tmp_path):
    patients.to_csv(tmp_path / "trial.csv", index=False)
    for table in (patients, tmp_path / "trial.csv"):
        model = veribayes.from_table(models.TreatmentEffect, table, outcome="walked", treated="arm")
        assert "effect of Physiotherapy on walked, against Usual care," in Fit(model).blocks()[0]


def test_shrink_says_what_it_estimates(tmp_path, capsys):
    pd.DataFrame({"died": [3, 30, 9], "cases": 90}).to_csv(tmp_path / "w.csv", index=False)
    said = printed(capsys, "shrink", tmp_path / "w.csv", "--successes", "died", "--trials", "cases")
    assert "the estimates of the rate of died run from" in said


def test_meta_takes_plainly_named_columns_unless_there_is_a_choice():
    found = veribayes.meta(STUDIES, exact=True)
    named = veribayes.meta(STUDIES, estimates="Estimate", se="SE", groups="study", exact=True)
    pd.testing.assert_frame_equal(found.table, named.table)
    assert "The columns Estimate and SE were chosen by their names." in found.remarks
    with pytest.raises(InputError, match='estimates="COLUMN" with se="COLUMN"'):
        veribayes.meta(STUDIES | {"variance": [1, 2, 3]})


def test_an_outcome_gets_advice_by_its_expected_loss():
    rng = np.random.default_rng(1)
    users = pd.DataFrame({"arm": ["old", "new"] * 2000, "spent": rng.normal(50, 10, 4000)})
    arms = users.groupby("arm")["spent"]
    gap, error = np.ptp(arms.mean()), np.hypot(*arms.sem())
    loss = error * stats.norm.pdf(gap / error) - gap * stats.norm.sf(gap / error)
    for factor, word in ((0.95, "Continue"), (1.05, "Stop and choose")):
        test = veribayes.ab_test(users, outcome="spent", groups="arm", epsilon=factor * loss)
        assert word in test.blocks()[0]
        assert test.stop == test.to_dict()["advice"]["stop"] == (factor > 1)


def test_only_the_first_metric_advises(patients):
    test = veribayes.ab_test(patients, outcome=["walked", "fell"], groups="arm")
    assert len(re.findall("Stop and choose|Continue:", test.text(details=True))) == 1


def test_check_offers_no_option_that_it_lacks(tmp_path, capsys):
    (tmp_path / "draws.csv").write_text("mu\n" + "0.5\n" * 50 + "oops\n")
    said = printed(capsys, "check", tmp_path / "draws.csv", "--against", "mu=norm(0, 1)")
    assert said.endswith("'oops' on line 52, but every draw must be a number.")


def test_the_command_gives_its_version(capsys):
    assert printed(capsys, "--version") == f"veribayes {version('veribayes')}"

import io

import numpy as np
import pytest
from scipy import integrate, stats

import veribayes
from veribayes import InputError, datasets, models
from veribayes.workflow.fit import plots
from veribayes.workflow.fit.result import Fit

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")


@pytest.fixture(scope="module")
def rats():
    table = datasets.load("rat_tumours")
    return veribayes.fit(models.HierarchicalBinomial(table["tumours"], table["rats"]), seed=1)


def test_every_model_has_an_example(examples):
    assert {type(model) for model in examples} == set(models.REGISTRY.values())


def test_every_model_has_a_report_and_a_plot_of_its_priors(examples, tmp_path):
    for model in examples:
        fit = Fit(model)
        fit.to_html(tmp_path / "report.html")
        page = (tmp_path / "report.html").read_text(encoding="utf-8")
        assert "data:image/svg+xml" in page
        assert "<i>" not in page
        if "prior" in plots.kinds(fit):
            assert fit.plot("prior").axes


def test_every_kind_of_plot_can_be_drawn(rats):
    for kind in plots.kinds(rats):
        picture = io.BytesIO()
        rats.plot(kind).savefig(picture, format="svg")
        assert picture.tell() > 5000


def test_a_kind_that_does_not_suit_is_refused_with_those_that_do():
    with pytest.raises(InputError, match="'density', 'prior', not 'forest'"):
        Fit(models.Proportion(7, 20)).plot("forest")


def test_the_curve_and_the_bars_are_densities_on_the_axis_scale(rats):
    for axes in rats.plot().axes:
        x, height = axes.lines[0].get_data()
        bars, edges, _ = axes.patches[0].get_data()
        if axes.get_xscale() == "log":
            x, edges = np.log(x), np.log(edges)
        assert np.trapezoid(height, x) == pytest.approx(1, abs=0.01)
        assert bars @ np.diff(edges) == pytest.approx(1, abs=0.01)


def test_contours_hold_their_share_of_exact_draws():
    from matplotlib.contour import ContourSet
    from matplotlib.path import Path

    fit = Fit(models.Normal(n=30, mean=5, sd=2))
    draws = fit.exact.sample(20_000, seed=1)
    points = np.column_stack([draws["mu"].values.ravel(), draws["sigma2"].values.ravel()])
    with pytest.MonkeyPatch.context() as patch:  # labels cut gaps in the lines
        patch.setattr(ContourSet, "clabel", lambda *_, **__: [])
        lines = fit.plot("contours").axes[0].collections[0]
    inside = [Path(path.vertices).contains_points(points).mean() for path in lines.get_paths()]
    assert inside == pytest.approx([0.95, 0.8, 0.5], abs=0.015)


def test_a_prior_on_a_spread_is_carried_to_the_variable_shown():
    model = models.HierarchicalBinomial([1, 5], [9, 9], spread_prior="half-normal(0.5)")
    shape = model.variable_priors()["concentration"]
    below_nine = integrate.quad(lambda kappa: np.exp(shape.logpdf(kappa)), 0, 9)[0]
    assert below_nine == pytest.approx(stats.halfnorm(0, 0.5).sf(1 / 3))


def test_a_report_gives_the_answer_first_and_the_method_last(rats, tmp_path):
    rats.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    parts = [
        "is about 0.144",
        "<table",
        "Priors: mean ~ beta(1, 1)",
        "Verdict: pass",
        "<img",
        "Seed 1",
        "ArviZ diagnostics",
        "theta_j ~ Beta",
        "pymc 6",
    ]
    places = [page.index(part) for part in parts]
    assert places == sorted(places)

"""A wrong formula in `analytic` reaches the reduced form too. A default fit must still see it."""

from dataclasses import replace

import numpy as np
import pytest

import veribayes
from veribayes import ValidationWarning, datasets, models
from veribayes.analytic.distributions import Beta
from veribayes.analytic.numerics.sums import Tally
from veribayes.analytic.posteriors.counts import beta_binomial
from veribayes.analytic.posteriors.normal.hierarchy import NormalHierarchy
from veribayes.analytic.posteriors.normal.partial_pooling import Trial
from veribayes.workflow.fit.densities import compare_densities


def rats():
    table = datasets.load("rat_tumours")
    return models.HierarchicalBinomial(table["tumours"], table["rats"])


def star():
    table = datasets.load("star_kindergarten")
    return models.PartialPooling(table["score"], table["small"], table["school"])


def rising_factorial_off_by_one(patch):
    right = Tally.of
    patch.setattr(Tally, "of", lambda counts, often: right(counts - (counts > 0), often))


def one_more_success_in_the_conditional(patch):
    patch.setattr(beta_binomial, "Beta", lambda a, b: Beta(a + 1, b))


def shrinkage_without_the_square(patch):
    right = NormalHierarchy.effect

    def wrong(self, index, tau, sigma, *rest):
        return right(self, index, tau, np.sqrt(tau * sigma), *rest)

    patch.setattr(NormalHierarchy, "effect", wrong)


def variance_of_the_controls_halved(patch):
    right = Trial.effects.func

    def wrong(self):
        return right(replace(self, control=replace(self.control, n=2 * self.control.n)))

    patch.setattr(Trial, "effects", property(wrong))


@pytest.mark.parametrize(
    ("model", "plant"),
    [
        (rats, rising_factorial_off_by_one),
        (rats, one_more_success_in_the_conditional),
        (star, shrinkage_without_the_square),
        (star, variance_of_the_controls_halved),
    ],
)
def test_a_default_fit_fails(model, plant, monkeypatch):
    assert veribayes.fit(model(), seed=0).verdict == "pass"
    plant(monkeypatch)
    with pytest.warns(ValidationWarning, match="not that of the PyMC model"):
        fit = veribayes.fit(model(), seed=0)
    assert fit.verdict == "fail"
    assert "95%" not in repr(fit)


def test_one_wrong_group_among_thousands_is_found():
    rng = np.random.default_rng(0)
    trials = rng.integers(10, 200, 5000)
    successes = rng.binomial(trials, rng.beta(3, 12, 5000))
    model = models.HierarchicalBinomial(successes, trials)
    other = replace(model, successes=successes + 3 * (np.arange(5000) == 3333))
    assert compare_densities(model.form("joint"), model.exact(), rng).agree
    assert not compare_densities(model.form("joint"), other.exact(), rng).agree


def test_rounding_at_huge_counts_is_no_fault():
    model = models.Proportion(3e11, 1e12)
    assert compare_densities(model.form("joint"), model.exact(), np.random.default_rng(0)).agree


def test_only_what_nuts_sampled_is_shown_under_its_name():
    (table,) = (b for b in veribayes.fit(rats(), seed=0).details() if "NUTS' beside" in str(b))
    assert set(table.frame["variable"]) == {"concentration", "mean", "alpha", "beta"}

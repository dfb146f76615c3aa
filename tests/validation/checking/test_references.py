"""The check against references that have an error, several dimensions or dependent blocks."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from veribayes.analytic.distributions import Normal
from veribayes.analytic.importance.weighted import Weighted
from veribayes.analytic.joint import ScoredJoint, WeightedPoints
from veribayes.analytic.posterior import Posterior, Variable
from veribayes.validation import check

STRICT = 1e-4
ROOT = np.linalg.cholesky([[1, 0.9, 0.5], [0.9, 1, 0.7], [0.5, 0.7, 1]])
THREE = pd.Index(list("abc"), name="group")


def said(report):
    return " ".join(report.findings)


class Block(ScoredJoint):
    """u ~ N(mu, ROOT ROOTᵀ)."""

    names, given = ("u",), ("mu",)

    def sample(self, values, rng, shape):
        return {"u": values["mu"][..., None] + rng.normal(size=(*shape, 3)) @ ROOT.T}

    def scores(self, values):
        return {"u": (values["u"] - values["mu"][..., None]) @ np.linalg.inv(ROOT).T}


def by_points(rng, count=20_000):
    a, b = ROOT[:2, :2] @ rng.normal(size=(2, count))
    weights = np.full(count, 1 / count)
    variables = {
        "a": Variable(lambda: Weighted.of(a, weights)),
        "b": Variable(lambda: Weighted.of(b, weights)),
        "total": Variable(lambda: Weighted.of(a + b, weights), ("a", "b"), formula=np.add),
    }
    joints = (WeightedPoints({"a": a, "b": b}, weights),)
    return Posterior(variables, joints=joints, is_exact=False, method="By points.")


@pytest.mark.parametrize(("size", "draws"), [(1, 50_000), (300, 1000)])
def test_the_references_error_is_allowed_for_alone_and_pooled(rng, size, draws):
    def reference(error):
        off = Normal(np.full(size, 0.02), 1.0)  # its CDF is wrong by 0.008
        vars(off)["error"] = error
        return Posterior({"x": Variable(lambda: off, labels=pd.RangeIndex(size, name="i"))})

    x = rng.normal(size=(4, draws, size))
    assert check({"x": x}, reference(0.0), alpha=STRICT).verdict == "fail"
    assert check({"x": x}, reference(0.01), alpha=STRICT)
    assert check({"x": x + 0.2}, reference(0.01)).verdict == "fail"
    assert "reference is too rough" in said(check({"x": x}, reference(0.1), alpha=STRICT))


def test_a_gaussian_block_is_tested_jointly(rng):
    variables = {
        "mu": Variable(lambda: Normal(0.0, 1.0)),
        "u": Variable(lambda: Normal(np.zeros(3), 2**0.5), ("mu",), labels=THREE),
    }
    exact = Posterior(variables, joints=(Block(),))
    draws = exact.sample(1000, seed=1, chains=4)
    assert check(draws, exact, alpha=STRICT)
    assert check(draws.isel(group=[2, 0, 1]), exact, alpha=STRICT)
    apart = draws.assign(u=draws["mu"] + 0 * draws["u"] + rng.normal(size=(4, 1000, 3)))
    assert "given mu" in said(check(apart, exact))
    assert check(apart[["u"]].isel(group=[0]), exact, alpha=STRICT).passed


def test_dependent_variables_need_the_references_correlation(rng, chains):
    reference = by_points(rng)
    a, b = np.moveaxis(chains(2) @ ROOT[:2, :2].T, -1, 0)
    report = check({"a": a, "b": b}, reference, alpha=STRICT)
    assert report
    assert "By points. Its error" in report.scope
    assert pickle.loads(pickle.dumps(report)).reference is None
    wrong = check({"a": a, "b": chains()}, reference)
    assert "a and b: their correlation is too low" in said(wrong)
    assert "for 0.90" in said(wrong)


def test_a_function_of_checked_variables_is_checked_by_its_formula(rng, chains):
    reference = by_points(rng)
    a, b = np.moveaxis(chains(2) @ ROOT[:2, :2].T, -1, 0)
    report = check({"a": a, "b": b, "total": a + b}, reference, alpha=STRICT)
    assert (report.title, len(report.table)) == ("Check of the draws: pass", 2)
    assert "total: the draws are" in said(check({"a": a, "b": b, "total": a - b}, reference))


def test_a_fail_shows_the_references_values_beside_the_draws(chains):
    report = check({"x": 10 + 2 * chains()}, {"x": stats.norm(11, 2)})
    drawn, true = report.comparison[["lower", "median", "upper"]].to_numpy()
    assert true == pytest.approx([7.0801, 11, 14.9199], abs=1e-3)
    assert drawn == pytest.approx(true - 1, abs=0.4)
    assert "14.92" in repr(report)


def test_a_variable_with_several_dimensions(rng):
    labels = pd.MultiIndex.from_product([THREE, pd.Index([10, 5], name="dose")])
    exact = Posterior({"x": Variable(lambda: Normal(np.arange(6.0), 1.0), labels=labels)})
    draws = exact.sample(1000, seed=1, chains=4)
    x = draws["x"].values
    chain, draw = np.indices((4, 1000)).reshape(2, -1)
    columns = {f"x[{a},{b}]": x.reshape(4000, 6)[:, k] for k, (a, b) in enumerate(labels)}
    for same in (
        draws.transpose("dose", "draw", "group", "chain").sortby("dose"),
        {"x": x},
        {"x": x.reshape(4000, 3, 2)},
        pd.DataFrame({"chain": chain, "draw": draw} | columns).sort_index(axis=1),
    ):
        assert check(same, exact, alpha=STRICT)
    x[..., 1, 1] += 0.5
    assert said(check({"x": x}, exact, alpha=STRICT)).startswith("x[b, 5]: the draws are too high")

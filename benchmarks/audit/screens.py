"""Many tests, and mixtures."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.audit.harness import Cell, Claim, Estimate
from veribayes import analytic, models


def scores(rng, tests, share, mean, sd):
    """Real effects have three times the null's standard deviation."""
    real = rng.random(tests) < share
    return mean + sd * rng.normal(0, np.where(real, np.hypot(1, 3), 1)), real


def discoveries(found, real):
    claims = {"false discoveries": Claim(np.sum(found & ~real) / max(found.sum(), 1), allowed=0.1)}
    return claims | ({"effects found": Claim(found[real].mean())} if real.any() else {})


def fdr(rng, zeros=0, **truth):
    z, real = scores(rng, **truth)
    found = analytic.false_discoveries(np.append(z, np.zeros(zeros))).rejected
    return discoveries(found[: len(z)], real)


def two_groups(rng, **truth):
    z, real = scores(rng, **truth)
    model = models.TwoGroups(z)
    found = np.isin(np.arange(len(z)), model.exact().discoveries().label)
    share = {"pi0": Estimate(1 - truth["share"], *model.null_share())} if truth["share"] else {}
    return share | discoveries(found, real)


def mixture(rng, gap, sd):
    second = rng.permutation(12) < rng.binomial(10, 0.5) + 1
    exact = models.NormalMixture(rng.normal(5 + gap * second, np.where(second, sd, 1))).exact()
    return {
        "the means": Estimate.of(exact["mu"], np.array([5, 5 + gap])),
        "the first share": Estimate.of(exact["weight"], 0.5),
    }


def cells() -> Iterator[Cell]:
    nulls = [(0, 1), (0, 1.2), (0, 1.5), (0.5, 1), (0, 0.8)]
    truths = [(20, 0.2, 0, 1), (500, 0.1, 0, 1), (5000, 0, 0, 1), (5000, 0, 0, 1.5)]
    truths += [(5000, 0.3, 0, 1), *((5000, 0.05, *null) for null in nulls)]
    for tests, share, mean, sd in truths:
        truth = {"tests": tests, "share": share, "mean": mean, "sd": sd}
        words = f"{tests:,} tests, {share:.0%} real, null N({mean:g}, {sd:g}²)"
        yield Cell(f"fdr: {words}", partial(fdr, **truth), 400)
        yield Cell(f"TwoGroups: {words}", partial(two_groups, **truth))
    truth = {"tests": 3000, "share": 0.05, "mean": 0, "sd": 1}
    yield Cell("fdr: 3,000 tests, 5% real, and 1,500 zeros", partial(fdr, zeros=1500, **truth), 400)
    for gap, sd in [(100, 1), (30, 3)]:
        words = f"NormalMixture: 12 points, {gap} apart, sds 1 and {sd}"
        yield Cell(words, partial(mixture, gap=gap, sd=sd), 60)

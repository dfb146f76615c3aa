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


def fdr(rng, zeros=0, alternative="two-sided", **truth):
    z, real = scores(rng, **truth)
    found = analytic.false_discoveries(
        np.append(z, np.zeros(zeros)), alternative=alternative
    ).rejected
    return discoveries(found[: len(z)], real)


def two_groups(rng, **truth):
    z, real = scores(rng, **truth)
    model = models.TwoGroups(z)
    found = np.isin(np.arange(len(z)), model.exact().discoveries().label)
    share = {"pi0": Estimate(1 - truth["share"], *model.null_share())} if truth["share"] else {}
    return share | discoveries(found, real)


def mixture(rng, points, gap, sd, weight):
    """The first component has the share `weight`, and each has at least one point."""
    second = np.zeros(points, dtype=bool)
    while second.all() or not second.any():
        second = rng.random(points) > weight
    x = rng.normal(5 + gap * second, np.where(second, sd, 1))
    posterior = models.NormalMixture(x).exact()
    return {
        "the means": Estimate.of(posterior["mu"], np.array([5, 5 + gap])),
        "the first share": Estimate.of(posterior["weight"], weight),
    }


def cells() -> Iterator[Cell]:
    both = [
        (20, 0.2, 0, 1),
        (500, 0.1, 0, 1),
        (5000, 0, 0, 1),
        (5000, 0, 0, 1.5),
        (5000, 0.3, 0, 1),
    ]
    both += [(5000, 0.05, 0, sd) for sd in (0.8, 0.97, 1, 1.03, 1.07, 1.2, 1.5)]
    both += [(5000, 0.05, mean, 1) for mean in (0.15, 0.5)]
    more = [(5000, 0.05, 0, sd) for sd in (1.015, 1.05, 1.1, 1.15)]
    more += [(5000, 0.05, 0.3, 1.05), (5000, 0, 0, 1.04), (500, 0.05, 0, 1.1)]
    for name, run, truths, runs in [
        ("fdr", fdr, both + more, 500),
        ("TwoGroups", two_groups, both, 100),
    ]:
        for tests, share, mean, sd in sorted(truths):
            truth = {"tests": tests, "share": share, "mean": mean, "sd": sd}
            words = f"{tests:,} tests, {share:.0%} real, null N({mean:g}, {sd:g}²)"
            yield Cell(f"{name}: {words}", partial(run, **truth), runs)
    usual = partial(fdr, tests=3000, share=0.05, sd=1)
    yield Cell(
        "fdr: 3,000 tests, 5% real, and 1,500 zeros", partial(usual, mean=0, zeros=1500), 500
    )
    words = "fdr: 3,000 one-sided tests, 5% real, null N(0.1, 1²)"
    yield Cell(words, partial(usual, mean=0.1, alternative="greater"), 500)
    for points, gap, sd, weight in [
        (6, 10, 1, 0.5),
        (7, 30, 3, 0.5),
        (8, 1000, 1, 0.3),
        (8, 4, 1, 0.5),
        (9, 15, 0.2, 0.7),
        (9, 50, 10, 0.5),
        (9, 8, 1, 0.8),
        (10, 100, 1, 0.5),
    ]:
        words = f"NormalMixture: {points} points, {gap:,} apart, sds 1 and {sd:g}, share {weight:g}"
        yield Cell(words, partial(mixture, points=points, gap=gap, sd=sd, weight=weight))

"""Bayes factors, an A/B/n comparison and a sequential design, beside pingouin and bayesian-testing.

Needs the bench extra. Run: python benchmarks/decisions.py
"""

import time
from importlib.metadata import version

import numpy as np
from bayesian_testing.experiments import BinaryDataTest
from pingouin import bayesfactor_ttest

from veribayes import analytic, models

ARMS, SUCCESSES, TRIALS = list("ABCD"), [80, 96, 104, 71], [1500, 1480, 1530, 1210]
RULE = analytic.StoppingRule(bound=10, min_n=20, max_n=219)
EFFECT, EXPERIMENTS, LOOPED = 0.5, 10_000, 100


def side_by_side(ours, theirs, rounds, calls=1):
    """The best time per call of each, taken in turns so that both meet the same machine."""
    times = np.empty((rounds, 2))
    for row in times:
        for side, job in enumerate((ours, theirs)):
            start = time.perf_counter()
            for _ in range(calls):
                job()
            row[side] = (time.perf_counter() - start) / calls
    return times.min(axis=0)


def one_bayes_factor():
    return side_by_side(
        lambda: analytic.ttest_log_bf10(2.3, 30, 30),
        lambda: bayesfactor_ttest(2.3, 30, 30),
        20,
        200,
    )


def many_bayes_factors():
    rng = np.random.default_rng(0)
    t, n = rng.normal(1, 2, 10_000), rng.integers(5, 500, 10_000)
    pairs = list(zip(t.tolist(), n.tolist(), strict=True))

    def theirs():
        return [bayesfactor_ttest(value, size) for value, size in pairs]

    assert np.median(abs(np.log(theirs()) - analytic.ttest_log_bf10(t, n))) < 1e-3
    return side_by_side(lambda: analytic.ttest_log_bf10(t, n), theirs, 3)


def four_arms():
    """From the counts to each arm's mean, interval, P(best) and expected loss."""

    def ours():
        return models.Proportions(SUCCESSES, TRIALS, ARMS, prior="uniform").compare().arms

    def theirs():
        test = BinaryDataTest()
        for arm, successes, trials in zip(ARMS, SUCCESSES, TRIALS, strict=True):
            test.add_variant_data_agg(arm, trials, successes, a_prior=1, b_prior=1)
        return test.evaluate()

    assert np.allclose([arm["prob_being_best"] for arm in theirs()], ours()["p_best"], atol=0.02)
    return side_by_side(ours, theirs, 20, 10)


def design():
    """The loop stops each experiment at its first crossing, and gets its t statistics at once."""
    n = np.arange(1, RULE.max_n + 1)

    def loop():
        rng = np.random.default_rng(0)
        for effect in np.repeat([0, EFFECT], LOOPED):
            data = rng.normal([[effect], [0]], 1, (2, RULE.max_n))
            sums = data.cumsum(axis=1)
            squares = ((data**2).cumsum(axis=1) - sums**2 / n).sum(axis=0)
            t = (sums[0] - sums[1])[1:] / np.sqrt(squares * n)[1:] * np.sqrt(n[1:] - 1)
            for size in range(RULE.min_n, RULE.max_n + 1):
                if not 1 / 10 < bayesfactor_ttest(t[size - 2], size, size) < 10:
                    break

    def ours():
        return repr(analytic.design_ttest(RULE, EFFECT, experiments=EXPERIMENTS, seed=0))

    return side_by_side(ours, loop, 3) * [1, EXPERIMENTS / LOOPED]


def duration(seconds):
    if seconds >= 1:
        return f"{seconds:.3g} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


JOBS = [
    ("One Bayes factor", one_bayes_factor, "pingouin"),
    ("10,000 Bayes factors", many_bayes_factors, "pingouin"),
    ("Four-arm A/B test", four_arms, "bayesian-testing"),
    (
        "Design: 10,000 experiments per hypothesis, 200 looks (peer scaled from 100)",
        design,
        "pingouin",
    ),
]

if __name__ == "__main__":
    print("| Job | veribayes | Peer | Its time | Ratio |\n|---|---:|---|---:|---:|")
    for name, job, peer in JOBS:
        ours, theirs = job()
        cells = name, duration(ours), f"{peer} {version(peer)}", duration(theirs)
        print(f"| {' | '.join(cells)} | {theirs / ours:.1f} |")

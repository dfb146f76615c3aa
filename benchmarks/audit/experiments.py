"""Rates, A/B tests and t tests"""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

import veribayes
from benchmarks.audit.harness import Cell, Claim, Estimate
from benchmarks.audit.hierarchies import true_rates
from veribayes import models
from veribayes.analytic import StoppingRule

LIFT = ["lift_lower", "lift", "lift_upper"]
BOUND = np.log(10)  # with no effect, a Bayes factor of 10 is to come in at most 5% of tests


def one_rate(rate, trials, rng):
    posterior = models.Proportion(rng.binomial(trials, rate), trials).exact()
    return {"rate": Estimate.of(posterior["theta"], rate)}


def batches(count, rate, trials, cv, rng):
    sizes = rng.integers(trials // 2, 2 * trials, count)
    successes = rng.binomial(sizes, true_rates(rng, count, rate, cv))
    return {"rate": Estimate.of(models.Proportion(successes, sizes).exact()["theta"], rate)}


def prevalence(share, tested, rng):
    positives = rng.binomial(tested, 0.9 * share + 0.005 * (1 - share))
    posterior = models.Prevalence(positives, tested, 0.9, 0.995).exact()
    return {"prevalence": Estimate.of(posterior["prevalence"], share)}


def verdicts(test, lift):
    """Of a comparison of arms, the last of which has the true `lift`."""
    found = {"winner": Claim(test.winner is not None, None if lift else 0.05)}
    if not (ends := test.contrasts.iloc[-1][LIFT]).hasnans:
        found["lift"] = Estimate(lift, *ends)
    return found


def rate_verdicts(model, lift):
    test = model.compare()
    return verdicts(test, lift) | {
        "BF10 over 10": Claim(model.bayes_factor().log_bf10 > BOUND, None if lift else 0.05)
    }


def rates(rate, events, lift, shares, rng):
    """The largest arm expects `events` successes."""
    trials = np.round(np.array(shares) / max(shares) * events / rate).astype(int)
    true = np.r_[np.full(len(shares) - 1, rate), rate * (1 + lift)]
    return rate_verdicts(models.Proportions(rng.binomial(trials, true), trials, split=shares), lift)


def days(count, noise, shared, lift, rng, rate=0.05):
    """Each day's rate is off by a lognormal factor: of its own in each arm, and one `shared`."""
    trials = np.repeat(rng.integers(500, 4000, (count, 1)), 2, axis=1)
    factor = rng.lognormal(0, noise, (count, 2)) * rng.lognormal(0, shared, (count, 1))
    successes = rng.binomial(trials, rate * factor * [1, 1 + lift])
    period, arm = np.indices(trials.shape).reshape(2, -1)
    model = models.Proportions(successes.ravel(), trials.ravel(), arm, period if shared else None)
    stopped = model.monitor().decision == "effect"
    return rate_verdicts(model, lift) | {"monitor: effect": Claim(stopped, None if lift else 0.05)}


def clicks(users, rng):
    views = rng.geometric(0.1, users)
    hits = rng.binomial(views, rng.beta(0.5, 9.5, users))
    return rate_verdicts(models.Proportions(hits, views, rng.integers(2, size=users)), 0)


def monitored(rate, lift, rng):
    """Fourteen days, each with 20 successes expected of the control."""
    trials = round(20 / rate)
    successes = rng.binomial(trials, np.tile([rate, rate * (1 + lift)], 14))
    decision = models.Proportions(successes, trials, [0, 1] * 14).monitor().decision
    return {
        "monitor: effect": Claim(decision == "effect", None if lift else 0.05),
        "monitor: no effect": Claim(decision == "null", 0.05 if lift else None),
    }


def advised(rate, events):
    """Looking 20 times at equal arms, against the rate of stops that the advice states."""
    trials = round(events / rate)
    stated = models.Proportions([events, events], trials).compare().advice.simulated[0].effect

    def run(rng):
        sizes = np.ceil(np.arange(21) * trials / 20).astype(int)
        totals = rng.binomial(np.diff(sizes)[:, None], rate, (20, 2)).cumsum(axis=0)
        looks = zip(totals, sizes[1:], strict=True)
        stops = any(models.Proportions(*look).compare().advice.stop for look in looks)
        return {"advice: stop": Claim(stops, round(stated.value, 2))}

    return run


def revenue(buyers, sigma, lift, size, rng):
    return (rng.random(size) < buyers * (1 + lift)) * rng.lognormal(3, sigma, size)


def counts(mean, shape, lift, size, rng):
    return rng.poisson(mean * (1 + lift) * rng.gamma(shape, 1 / shape, size)).astype(float)


def per_user(draw, sizes, lift, rng):
    outcome = np.r_[draw(0, sizes[0], rng), draw(lift, sizes[1], rng)]
    rows = pl.DataFrame({"y": outcome, "arm": np.repeat([0, 1], sizes)})
    return verdicts(veribayes.ab_test(rows, outcome="y", groups="arm", split=sizes), lift)


def advised_per_user(draw, lift, rng):
    """Five looks, up to 5,000 users in each arm."""
    outcome = np.c_[draw(0, 5000, rng), draw(lift, 5000, rng)].ravel()
    rows = pl.DataFrame({"y": outcome, "arm": np.arange(10_000) % 2})
    looks = (veribayes.ab_test(rows[: 2000 * k], outcome="y", groups="arm") for k in range(1, 6))
    chosen = next((test.main.best for test in looks if test.stop), None)
    return {
        "advice: stop": Claim(chosen is not None),
        "advice: the worse arm": Claim(chosen == "0", 0.05),
    }


def with_covariate(lift, rng):
    arm, keen = np.arange(4000) % 2, rng.gamma(0.5, 4, 4000)
    rows = {"y": rng.poisson(keen * (1 + lift * arm)), "x": rng.poisson(keen), "arm": arm}
    test = veribayes.ab_test(pl.DataFrame(rows), outcome="y", groups="arm", covariate="x")
    return verdicts(test, lift)


def segmented(spread, rng):
    lifts = np.expm1(rng.normal(0.1, spread, 8))
    segment = rng.choice(8, 16_000, p=np.arange(1, 9) / 36)
    arm = np.arange(16_000) % 2
    rows = {"y": revenue(0.2, 1, lifts[segment] * arm, 16_000, rng), "arm": arm, "by": segment}
    found = veribayes.ab_test(pl.DataFrame(rows), outcome="y", groups="arm", segments="by").segments
    return {
        "segments' lifts": Estimate(lifts, *found[["lower", "estimate", "upper"]].to_numpy().T),
        "a segment stands out": Claim(found["stands_out"].any(), None if spread else 0.05),
    }


def two_samples(sizes, sds, difference, rng):
    x, y = (rng.normal(*each) for each in zip((difference, 0), sds, sizes, strict=True))
    report = models.TTest(x, y).report()
    ends = report.estimates.loc[1, ["lower", "median", "upper"]]
    return {
        "difference": Estimate(difference, *ends),
        "BF10 over 10": Claim(report.bayes_factor.log_bf10 > BOUND, None if difference else 0.05),
    }


def skewed_samples(sizes, rng):
    report = models.TTest(*(rng.lognormal(0, 1, size) for size in sizes)).report()
    return {
        "difference": Estimate(0, *report.estimates.loc[1, ["lower", "median", "upper"]]),
        "BF10 over 10": Claim(report.bayes_factor.log_bf10 > BOUND, 0.05),
    }


def watched_samples(sds, rng):
    x, y = rng.normal(0, sds[0], 60), rng.normal(0, sds[1], 400)
    decision = models.TTest(x, y).monitor(StoppingRule(every=20)).decision
    return {"monitor: effect": Claim(decision == "effect", 0.05)}


def cells() -> Iterator[Cell]:
    for rate, trials in [(1e-6, 10**6), (1e-5, 2 * 10**4), (1e-3, 5000), (0.05, 60), (0.5, 20)]:
        yield Cell(
            f"One rate of {rate:g} in {trials:,} trials", partial(one_rate, rate, trials), 400
        )
    for count, rate, trials, cv in [
        (2, 0.2, 1000, 0),
        (2, 0.2, 1000, 0.1),
        (2, 0.2, 1000, 0.4),
        (2, 1e-5, 10**6, 0.5),
        (2, 0.5, 10, 0.3),
        (3, 0.01, 10_000, 0.2),
        (3, 0.01, 10_000, 1),
        (4, 0.05, 100, 0.5),
        (4, 0.5, 5000, 0.05),
        (30, 1e-4, 10_000, 1),
    ]:
        truth = f"One rate of {rate:g} in {count} batches of {trials:,}, cv {cv:g}"
        yield Cell(truth, partial(batches, count, rate, trials, cv), 1000)
    for share, tested in [(1e-4, 10**5), (0.002, 3000), (0.1, 300)]:
        truth = f"A prevalence of {share:g} in {tested:,} tests"
        yield Cell(truth, partial(prevalence, share, tested), 300)
    for rate, events, lift, shares in [
        (1e-5, 5, 0, [1, 1]),
        (1e-5, 3, 0.5, [1, 1]),
        (1e-5, 100, 0.5, [1, 1]),
        (1e-3, 30, 0, [9, 1]),
        (1e-3, 3000, 0.05, [1, 1]),
        (0.05, 200, 0, [1] * 4),
        (0.05, 200, 0.2, [9, 1]),
        (0.05, 20, 0, [1] * 10),
        (0.5, 10, 0, [1, 1]),
        (0.5, 2000, 0.05, [1, 1]),
    ]:
        split = ":".join(map(str, shares))
        truth = f"Rate {rate:g}, {events:,} events, split {split}, lift {lift:.0%}"
        yield Cell(truth, partial(rates, rate, events, lift, shares), 300)
    for count, noise, shared, lift in [
        (2, 0.1, 0, 0),
        (2, 0.3, 0, 0),
        (2, 0.2, 0.3, 0),
        (2, 0, 0, 0.5),
        (3, 0.3, 0, 0),
        (7, 0.1, 0, 0),
        (14, 0.3, 0, 0.3),
        (7, 0.1, 0.3, 0),
        (14, 0, 0.3, 0.1),
    ]:
        truth = f"{count} days that vary by {noise:.0%} in an arm and {shared:.0%} in both"
        yield Cell(f"{truth}, lift {lift:.0%}", partial(days, count, noise, shared, lift), 300)
    for count in (2, 7):
        truth = f"{count} days with about 4 events, that vary by 50% in an arm, lift 0%"
        yield Cell(truth, partial(days, count, 0.5, 0, 0, rate=0.002), 300)
    yield Cell("Clicks out of views, of 2,000 users who differ", partial(clicks, 2000), 300)
    for rate, lift in itertools.product([1e-5, 0.02], [0, 0.5]):
        truth = f"14 days at a rate of {rate:g}, lift {lift:.0%}"
        yield Cell(truth, partial(monitored, rate, lift), 300)
    for rate, events in [(1e-5, 50), (0.1, 5000)]:
        yield Cell(f"Rate {rate:g}, 20 looks up to {events:,} events", advised(rate, events))
    outcomes = {
        "Revenue, 3% buy, log sd 1.5": partial(revenue, 0.03, 1.5),
        "Revenue, 20% buy, log sd 1": partial(revenue, 0.2, 1),
        "Counts, mean 2, variance 22": partial(counts, 2, 0.2),
    }
    plans = [([500, 500], 0), ([9000, 1000], 0), ([1800, 200], 0), ([10_000, 10_000], 0.2)]
    for (name, draw), (sizes, lift) in itertools.product(outcomes.items(), plans):
        truth = f"{name}, {sizes[0]:,} and {sizes[1]:,} users, lift {lift:.0%}"
        yield Cell(truth, partial(per_user, draw, sizes, lift), 200)
    for sizes in ([50, 50], [200, 20]):
        truth = f"Revenue, 20% buy, log sd 1, {sizes[0]} and {sizes[1]} users, lift 0%"
        yield Cell(truth, partial(per_user, partial(revenue, 0.2, 1), sizes, 0), 200)
    for name, draw in outcomes.items():
        yield Cell(f"{name}, 5 looks, lift 10%", partial(advised_per_user, draw, 0.1))
    for lift in (0, 0.5):
        yield Cell(f"Counts with a covariate, lift {lift:.0%}", partial(with_covariate, lift), 200)
    for spread in (0, 0.3):
        yield Cell(f"8 segments whose log lifts have the sd {spread:g}", partial(segmented, spread))
    for sizes, sds, difference in [
        ((2, 3), (1, 1), 1),
        ((4, 4), (1, 1), 0),
        ((4, 4), (3, 0.3), 0),
        ((10, 200), (1.3, 1), 0),
        ((10, 200), (5, 1), 3),
        ((5, 30), (2, 1), 0),
        ((40, 8), (3, 1), 2),
    ]:
        truth = f"t test, n = {sizes}, sd = {sds}, difference {difference}"
        yield Cell(truth, partial(two_samples, sizes, sds, difference), 300)
    for sizes in [(8, 8), (10, 200)]:
        yield Cell(f"t test, n = {sizes}, lognormal, alike", partial(skewed_samples, sizes), 300)
    yield Cell(
        "t test, n = (60, 400), sd = (3, 1), monitored", partial(watched_samples, (3, 1)), 300
    )

"""Regression and meta-analysis.

Each answer is the interval that the printout shows: a coefficient's, or the pooled effect's.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import special

import veribayes
from benchmarks.audit.harness import Cell, Claim, Estimate
from veribayes.models import Regression


def coefficient(model, name, truth):
    row = model.coefficients().table.set_index("coefficient").loc[name]
    return Estimate(truth, row["lower"], row["median"], row["upper"])


def grouped(rng, groups, rows):
    """Each row's group, with sizes that differ tenfold."""
    sizes = np.ceil(rows * 10 ** rng.uniform(-0.5, 0.5, groups)).astype(int)
    return np.repeat(np.arange(groups), sizes)


def normal(groups, sd, slope_sd, formula, rng):
    g = grouped(rng, groups, 12)
    x = rng.normal(size=len(g))
    y = 10 + rng.normal(0, sd, groups)[g] + (0.5 + rng.normal(0, slope_sd, groups)[g]) * x
    model = Regression(formula, {"y": y + rng.normal(size=len(g)), "x": x, "g": g})
    return {
        "intercept": coefficient(model, "Intercept", 10),
        "slope": coefficient(model, "x", 0.5),
    }


def two_arms(sizes, sds, rng):
    treated = np.repeat([0, 1], sizes)
    table = {"y": treated + rng.normal(0, np.repeat(sds, sizes)), "treated": treated}
    return {"difference": coefficient(Regression("y ~ treated", table), "treated", 1)}


def binomial(groups, rate, trials, row_sd, rng):
    g, treated = np.repeat(np.arange(groups), 4), np.tile([0, 1], 2 * groups)
    eta = special.logit(rate) + rng.normal(0, 0.5, groups)[g] + 0.4 * treated
    n = np.ceil(trials * 10 ** rng.uniform(-0.5, 0.5, len(g))).astype(int)
    k = rng.binomial(n, special.expit(eta + rng.normal(0, row_sd, len(g))))
    table = {"k": k, "n": n, "treated": treated, "g": g}
    model = Regression("k | trials(n) ~ treated + (1 | g)", table)
    return {"log odds ratio": coefficient(model, "treated", 0.4)}


def new_group(family, groups, size, sd, rng):
    """A typical group has the rate 0.006."""
    rates = 0.006 * rng.lognormal(0, sd, groups + 1)
    n = np.ceil(size * 10 ** rng.uniform(-0.5, 0.5, groups)).astype(int)
    table = {"k": rng.binomial(n, rates[1:].clip(max=1)), "n": n, "g": np.arange(groups)}
    if not table["k"].any():
        return {}
    sizes = {"trials" if family == "binomial" else "exposure": "n"}
    model = Regression("k ~ 1 + (1 | g)", table, family=family, **sizes)
    ends = model.predict({"g": [-1]}).table.loc[0, ["lower", "median", "upper"]]
    found = {"a new group": Estimate(rates[0], *ends)}
    return found | {"reaches 15%": Claim(ends["upper"] > 0.15, 0.05 if sd <= 0.5 else None)}


def counts(rows, mean, variance_ratio, family, rng):
    treated, exposure = np.arange(rows) % 2, 1e5 * 10 ** rng.uniform(-0.5, 0.5, rows)
    rates = mean / 1e5 * np.exp(0.3 * treated)
    if variance_ratio > 1:
        shape = mean / (variance_ratio - 1)
        rates = rates * rng.gamma(shape, 1 / shape, rows)
    table = {"k": rng.poisson(rates * exposure), "treated": treated, "years": exposure}
    model = Regression("k ~ treated", table, exposure="years", family=family)
    return {"log rate ratio": coefficient(model, "treated", 0.3)}


def pooled(result, mu, new=None):
    scale = np.log if result.studies.effects.is_ratio else np.asarray
    mean, predicted = scale(result.pooled[["lower", "median", "upper"]].to_numpy()[:2])
    answers = {"pooled effect": Estimate(mu, *mean)}
    return answers if new is None else answers | {"a new study": Estimate(new, *predicted)}


def estimates(studies, tau, options, rng):
    se = 0.2 * 10 ** rng.uniform(-0.5, 0.5, studies)
    table = {"y": rng.normal(0.5, np.hypot(tau, se)), "se": se}
    result = veribayes.meta(table, estimates="y", se="se", exact=True, **options)
    return pooled(result, 0.5, rng.normal(0.5, tau))


def tables(studies, risk, tau, measure, rng):
    n = np.ceil(200 * 10 ** rng.uniform(-0.5, 0.5, studies)).astype(int)
    control, effects = risk * rng.lognormal(0, 0.3, studies), rng.normal(-0.5, tau, studies)
    treated = special.expit(special.logit(control) + effects)
    if measure == "risk-ratio":
        treated = np.minimum(control * np.exp(effects), 1)
    table = {"a": rng.binomial(n, treated), "c": rng.binomial(n, control), "n1": n, "n0": n}
    if not (table["a"].any() or table["c"].any()):
        return {}
    columns = {"events": ("a", "c"), "n": ("n1", "n0")}
    return pooled(veribayes.meta(table, **columns, measure=measure, exact=True), -0.5)


def nested(studies, rng):
    study = grouped(rng, studies, 3)
    se = 0.2 * 10 ** rng.uniform(-0.5, 0.5, len(study))
    y = 0.5 + rng.normal(0, 0.3, studies)[study] + rng.normal(0, np.hypot(0.15, se))
    columns = {"estimates": "y", "se": "se", "groups": "study", "repeats": "nested"}
    return pooled(veribayes.meta({"y": y, "se": se, "study": study}, **columns, exact=True), 0.5)


def cells() -> Iterator[Cell]:
    for groups, sd in [(3, 0), (3, 3), (10, 0.5), (1000, 0.5)]:
        run = partial(normal, groups, sd, 0, "y ~ x + (1 | g)")
        yield Cell(f"Normal, {groups:,} groups with sd {sd}", run, 200 if groups < 100 else 60)
    for groups, term in [(4, "(x | g)"), (20, "(x | g)"), (6, "(1 | g)"), (30, "(1 | g)")]:
        run = partial(normal, groups, 1, 0.5, f"y ~ x + {term}")
        yield Cell(f"Normal, slopes that vary over {groups} groups, fitted with {term}", run, 200)
    for sizes, sds in [((200, 10), (1, 5)), ((30, 10), (1, 2)), ((4, 4), (0.2, 2))]:
        yield Cell(f"Normal, arms of {sizes} with sds {sds}", partial(two_arms, sizes, sds), 300)
    for truth in [(3, 0.5, 20, 0), (10, 1e-5, 100_000, 0), (10, 0.02, 10, 0), (8, 0.05, 500, 0.4)]:
        name = "Binomial, {} groups, rate {}, {:,} trials, sd {} between rows".format(*truth)
        yield Cell(name, partial(binomial, *truth), 200)
    for family, groups, size, sd in [
        ("binomial", 4, 100, 0.3),
        ("binomial", 5, 3000, 1),
        ("poisson", 3, 300, 0.3),
    ]:
        name = f"{family.capitalize()}, {groups} groups of {size:,}, rate 0.006, sd {sd:g}"
        yield Cell(name, partial(new_group, family, groups, size, sd), 150)
    for truth in [(20, 5, 1), (12, 20, 2), (20, 5, 6), (200, 1, 6)]:
        for family, runs in [("poisson", 500), (None, 150)]:
            name = "Counts in {} rows, mean {}, variance {} times that".format(*truth)
            yield Cell(f"{name}, {family or 'default'}", partial(counts, *truth, family), runs)
    for studies, tau in [(2, 0), (2, 0.6), (3, 0.2), (3, 2), (5, 0.3), (30, 0.3)]:
        yield Cell(f"Meta, {studies} studies, tau {tau}", partial(estimates, studies, tau, {}), 300)
    for studies, tau in [(2, 0.2), (2, 0.6), (4, 1)]:
        run = partial(estimates, studies, tau, {"log_ratios": True})
        yield Cell(f"Meta, {studies} ratios, tau {tau}", run, 300)
    for truth in [(3, 0.1, 0.3), (4, 0.003, 0.3), (12, 0.005, 0.3), (12, 0.3, 0.3)]:
        for measure in ["odds-ratio", "risk-ratio"]:
            name = "Meta, {} 2×2 tables, risk {}, tau {}".format(*truth)
            yield Cell(f"{name}, {measure}", partial(tables, *truth, measure), 100)
    for studies in [4, 15]:
        yield Cell(
            f"Meta, several effects in each of {studies} studies", partial(nested, studies), 60
        )

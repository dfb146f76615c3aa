"""Multi-site trials and league tables."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import special

import veribayes
from benchmarks.audit.harness import Cell, Claim, Estimate


def trial(rng, sites, size, tau, *, treated_sd=1, share=0.5, risk=None, covariates=()):
    """The mean effect is 1, or for a `risk` a log odds ratio of -0.5. Sizes differ tenfold."""
    site = np.repeat(
        np.arange(sites), np.ceil(size * 10 ** rng.uniform(-0.5, 0.5, sites)).astype(int)
    )
    treated, x = rng.random(len(site)) < share, rng.normal(size=len(site))
    effects = rng.normal(-0.5 if risk else 1, tau, sites + 1)
    level = rng.normal(0, 0.5, sites)[site] + (x if covariates else 0)
    means = level + np.outer([0, 1], effects[site])
    if risk:
        means = special.expit(special.logit(risk) + means)
        y = rng.random(len(site)) < np.where(treated, means[1], means[0])
    else:
        y = rng.normal(np.where(treated, means[1], means[0]), np.where(treated, treated_sd, 1))
    if not y.any():
        return {}
    data = {"y": y, "treated": treated, "site": site, "x": x}
    columns = {"outcome": "y", "treated": "treated", "groups": "site", "covariates": covariates}
    own, population, new = veribayes.trial_effects(data, **columns).table.iloc[:, 1:].to_numpy()
    found = {"over the subjects": Estimate(np.mean(means[1] - means[0]), *own)}
    if risk:
        return found | over_sites(rng, risk, tau, bool(covariates), population, new)
    return found | {"population": Estimate(1, *population), "new site": Estimate(effects[-1], *new)}


def over_sites(rng, risk, tau, has_covariate, population, new):
    """The true changes in risk at many new sites, each averaged over its subjects."""
    cases = special.ndtri(np.arange(0.5, 20) / 20)[:, None] * has_covariate
    control = special.logit(risk) + rng.normal(0, 0.5, 5000) + cases
    treated = control + rng.normal(-0.5, tau, 5000)
    changes = np.mean(special.expit(treated) - special.expit(control), axis=0)
    found = {
        "population": Estimate(changes.mean(), *population),
        "new site": Estimate(changes[0], *new),
    }
    if risk > 0.01:
        return found
    return found | {"reaches 10 points": Claim(abs(new).max() > 0.1, allowed=0.05)}


def league(rng, groups, size, risk, sd):
    """The groups' cases differ far more than their own log odds, whose spread is `sd`."""
    group = np.repeat(np.arange(groups), size)
    x, effects = rng.normal(rng.normal(0, 0.7, groups)[group]), rng.normal(0, sd, groups)
    case_mix = special.logit(risk) + x
    died = rng.random(len(x)) < special.expit(case_mix + effects[group])
    if not died.any():
        return {}
    data = {"died": died, "group": group, "x": x}
    ranking = veribayes.league_table(data, groups="group", outcome="died", covariates="x")
    if sd == 0:
        return {"told apart": Claim(ranking.told_apart, allowed=0.05)}
    table, rates = ranking.table.sort_values("group"), special.expit(case_mix + effects[:, None])
    ends = table[["lower", "estimate", "upper"]].to_numpy().T
    ranks = groups - effects.argsort().argsort()
    rank_ends = table[["rank_lower", "mean_rank", "rank_upper"]].to_numpy().T
    return {"adjusted rates": Estimate(rates.mean(1), *ends), "ranks": Estimate(ranks, *rank_ends)}


def cells() -> Iterator[Cell]:
    for sites, size, tau, options, words, runs in [
        (3, 40, 1, {}, "", 200),
        (4, 60, 0.3, {}, "", 100),
        (30, 20, 0.5, {}, "", 100),
        (8, 100, 0.2, {"treated_sd": 3, "share": 0.15}, ", 15% treated with thrice the sd", 100),
        (4, 40, 0.5, {"covariates": ("x",)}, ", a covariate", 50),
        (4, 100, 0.3, {"risk": 0.15}, ", risk 0.15", 50),
        (4, 100, 0.3, {"risk": 0.006}, ", risk 0.006", 60),
        (3, 1000, 0.8, {"risk": 0.006}, ", risk 0.006", 60),
        (12, 60, 0.3, {"risk": 0.03, "covariates": ("x",)}, ", risk 0.03, a covariate", 40),
    ]:
        run = partial(trial, sites=sites, size=size, tau=tau, **options)
        yield Cell(f"trial: {sites} sites of {size}, tau {tau:g}{words}", run, runs)
    for groups, size, risk, sd in [
        (3, 200, 0.1, 0.5),
        (4, 100, 0.006, 0.5),
        (20, 100, 0.05, 0.4),
        (20, 100, 0.1, 0),
    ]:
        truth = f"rank with a covariate: {groups} groups of {size}, risk {risk:g}, sd {sd:g}"
        yield Cell(truth, partial(league, groups=groups, size=size, risk=risk, sd=sd), 40)

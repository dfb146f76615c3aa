"""Samples of measurements.

The answer is the one that a fit leads with. Where it gives none, the run is left out.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

import veribayes
from benchmarks.audit.harness import Cell, Estimate
from veribayes import models


def headline(model, variable, truth):
    found = veribayes.Fit(model).headline
    rows = found.estimates[found.estimates["variable"] == variable]
    ends = rows[["lower", "median", "upper"]].to_numpy().T
    return {variable: Estimate(truth, *ends)} if found.source else {}


def noise(rng, shape, size):
    """With mean 0 and variance 1."""
    if shape == "skewed":
        return rng.exponential(size=size) - 1
    return rng.standard_t(5, size) * 0.6**0.5 if shape == "heavy-tailed" else rng.normal(size=size)


def mean(rng, rows, shape):
    return headline(models.Normal(5 + noise(rng, shape, rows)), "mu", 5.0)


def wrong_sigma(rng, rows, sd):
    return headline(models.NormalMean(rng.normal(5, sd, rows), sigma=1), "mu", 5.0)


def variance(rng, rows, shape):
    return headline(models.NormalVariance(noise(rng, shape, rows), mu=0), "sigma2", 1.0)


def effect(rng, sizes, sd, shape):
    treated = np.repeat([False, True], sizes)
    outcome = 2 * treated + np.where(treated, sd, 1) * noise(rng, shape, len(treated))
    model = models.TreatmentEffect(outcome, treated)
    return {"delta": Estimate.of(model.exact()["delta"], 2.0)}


def ridge(rng, rows, predictors, uneven):
    X, slopes = rng.normal(size=(rows, predictors)), np.linspace(0.1, 1, predictors)
    errors = rng.normal(size=rows) * (np.sqrt(np.mean(X[:, :2] ** 2, axis=1)) if uneven else 1)
    return headline(models.Ridge(X, X @ slopes + errors), "beta", slopes)


def cells() -> Iterator[Cell]:
    for rows, shape in [(3, "normal"), (15, "skewed"), (50, "skewed"), (1000, "heavy-tailed")]:
        yield Cell(f"Normal: {rows:,} {shape} rows", partial(mean, rows=rows, shape=shape), 200)
    for rows, sd in [(30, 3), (200, 1.5)]:
        truth = f"NormalMean: {rows} rows, sd {sd:g} times that stated"
        yield Cell(truth, partial(wrong_sigma, rows=rows, sd=sd), 200)
    for rows, shape in [
        (10, "normal"),
        (100, "skewed"),
        (1000, "heavy-tailed"),
    ]:
        truth = f"NormalVariance: {rows:,} {shape} rows"
        yield Cell(truth, partial(variance, rows=rows, shape=shape), 200)
    arms = [(10, 10, 1), (4, 4, 10), (200, 10, 1.5), (200, 10, 5), (10, 200, 5), (20, 5, 2)]
    skewed = [(300, 60, 2, "skewed"), (10, 10, 1, "skewed")]
    for *sizes, sd, shape in [*((*each, "normal") for each in arms), *skewed]:
        truth = f"TreatmentEffect: {sizes[0]} and {sizes[1]} {shape} rows, sds 1 and {sd:g}"
        yield Cell(truth, partial(effect, sizes=sizes, sd=sd, shape=shape), 300)
    for rows, predictors, uneven in [(30, 10, False), (300, 3, True)]:
        truth = f"Ridge: {rows} rows, {predictors} slopes, {'uneven' if uneven else 'even'} noise"
        yield Cell(truth, partial(ridge, rows=rows, predictors=predictors, uneven=uneven))

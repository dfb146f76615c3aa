"""Beta, Gamma and normal priors fitted to the groups that they describe."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from veribayes import inputs
from veribayes.analytic.empirical.empirical_bayes import METHODS, Boundary, Method
from veribayes.analytic.empirical.prior_families import BetaPrior, GammaPrior, NormalPrior
from veribayes.analytic.empirical.profile import maximise_profile, profiled
from veribayes.analytic.numerics.special import LOG_2PI
from veribayes.analytic.posteriors.counts import beta_binomial, gamma_poisson
from veribayes.analytic.posteriors.counts.dispersion import dispersion_of_rows
from veribayes.analytic.posteriors.normal.hierarchy import Estimates
from veribayes.arrays import Array
from veribayes.errors import InputError

POOLED = 200.0  # a log concentration that is as good as infinite


def fit_beta_prior(
    successes: ArrayLike,
    trials: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    method: Method = "likelihood",
    missing: inputs.Missing = "raise",
) -> BetaPrior:
    """Fit a Beta prior to many binomial groups, and shrink each group's rate with it.

    Parameters
    ----------
    successes, trials
        The counts. A group without trials is kept, and gets the prior.
    groups
        A label for each row. Rows with the same label are added up, allowing for any
        overdispersion among them.
    method
        "likelihood" maximises the marginal likelihood. "moments" matches the rates' mean and the
        part of their variance that binomial noise does not explain.
    missing
        "drop" leaves out rows with a missing value.

    Examples
    --------
    >>> from veribayes import datasets
    >>> rats = datasets.load("rat_tumours")
    >>> prior = fit_beta_prior(rats.tumours, rats.rats)
    >>> round(prior.alpha, 3), round(prior.beta, 3)
    (2.342, 14.115)
    >>> fit_beta_prior([5, 5, 6], [10, 10, 10]).boundary
    'complete pooling'
    """
    data = inputs.Columns(missing, successes=successes, trials=trials, groups=groups)
    rows = data.binomial("successes", "trials")
    labels, hits, total, dispersion = _by_group(data, *rows, binomial=True)
    seen = _informative(total > 0, method)
    if total.max() * dispersion < 2:
        raise InputError(
            "Groups of one trial say nothing about how their rates vary. If rows belong together, "
            "name their groups."
        )
    likelihood = beta_binomial.BetaBinomialLikelihood(hits, total)
    mean, log_concentration = hits.sum() / total.sum(), np.inf
    if 0 < mean < 1 and not ((hits > 0) & (hits < total)).any():
        log_concentration = -np.inf
    elif 0 < mean < 1 and method == "moments":
        noise = mean * (1 - mean)
        excess, weight = _excess_spread(hits[seen] / total[seen], total[seen], noise)
        correlation = np.clip(excess / (weight - seen.sum() + 1) / noise, 0, 1)
        log_concentration = -special.logit(correlation)
    elif 0 < mean < 1:
        start = special.logit(mean)
        ends = _range(seen, total)
        log_concentration, logit = maximise_profile(profiled(likelihood), start, *ends)
        mean = special.expit(logit) if np.isfinite(log_concentration) else mean
    if log_concentration == -np.inf:
        mean = np.mean(hits[seen] / total[seen])
    at = np.clip([log_concentration, special.logit(mean)], -POOLED, POOLED)
    found = _boundary(log_concentration), float(likelihood(*at)), data.dropped
    fitted = float(mean), float(np.exp(log_concentration))
    return BetaPrior(labels, method, *found, *fitted, hits, total, dispersion=dispersion)


def fit_gamma_prior(
    counts: ArrayLike,
    exposure: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    frequencies: ArrayLike | None = None,
    method: Method = "likelihood",
    missing: inputs.Missing = "raise",
) -> GammaPrior:
    """Fit a Gamma prior to many Poisson counts, and shrink each group's rate with it.

    Parameters
    ----------
    counts, exposure
        The events, and the time or size over which they were counted (by default, 1).
    frequencies
        For a table of counts, how many groups each row stands for.
    groups, method, missing
        As in `fit_beta_prior`.

    Examples
    --------
    >>> prior = fit_gamma_prior(range(8), frequencies=[7840, 1317, 239, 42, 14, 4, 4, 1])
    >>> round(prior.shape, 4), prior.estimate[:3].round(3)
    (0.7015, array([0.164, 0.398, 0.632]))
    """
    data = inputs.Columns(
        missing, counts=counts, exposure=exposure, groups=groups, frequencies=frequencies
    )
    events = data.counts("counts")
    size = np.ones(len(data)) if exposure is None else data.numbers("exposure")
    possible = (size >= 1 / inputs.MAX_MAGNITUDE) | ((size == 0) & (events == 0))
    data.require("exposure", possible, "be above zero (or zero, where the count is too)")
    if frequencies is None:
        labels, events, size, dispersion = _by_group(data, events, size, binomial=False)
        units = np.ones(len(labels))
    else:
        labels, units, dispersion = data.labels("groups"), data.counts("frequencies"), 1.0
    seen = _informative(units * (size > 0), method)
    likelihood = gamma_poisson.GammaPoissonLikelihood(events, size, units)
    mean, log_shape = float(likelihood.events / (size @ units)), np.inf
    if mean and method == "moments":
        excess, weight = _excess_spread(events[seen] / size[seen], size[seen], mean, units[seen])
        log_shape = 2 * np.log(mean) + np.log(weight / excess) if excess > 0 else np.inf
    elif mean:
        ends = _range(units, events * units)
        log_shape, log_mean = maximise_profile(profiled(likelihood), np.log(mean), *ends)
        mean = np.exp(log_mean) if np.isfinite(log_shape) else mean
    height = float(likelihood(np.minimum(log_shape, POOLED), np.log(mean))) if mean else 0.0
    found = _boundary(log_shape), height, data.dropped
    fitted = float(mean), float(np.exp(log_shape))
    return GammaPrior(labels, method, *found, *fitted, events, size, units, dispersion=dispersion)


def fit_normal_prior(
    estimates: ArrayLike,
    se: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    method: Method = "likelihood",
    missing: inputs.Missing = "raise",
) -> NormalPrior:
    """Fit a normal prior to many estimates with known errors, and shrink each with it.

    Parameters
    ----------
    estimates, se
        Each group's estimate, and its standard error (or one for all).
    groups
        A label for each row.
    method
        "likelihood" maximises the marginal likelihood; "moments" is DerSimonian and Laird's rule.
    missing
        "drop" leaves out rows with a missing value.

    Examples
    --------
    >>> prior = fit_normal_prior([1, 4, 7, 10], se=1.5)
    >>> round(prior.mu, 6), round(prior.tau, 6)
    (5.5, 3.0)
    """
    data = inputs.Columns(missing, estimates=estimates, se=se, groups=groups)
    values, errors = data.numbers("estimates"), data.positive("se")
    _informative(errors > 0, method)
    unit = errors.min()
    if max(abs(values).max(), errors.max()) > unit * inputs.MAX_MAGNITUDE:
        raise InputError(f"The least se, {unit:g}, is too small beside the other numbers.")
    scaled, variances = values / unit, (errors / unit) ** 2
    if method == "moments":  # one evaluation does not repay compressing the groups
        origin = scaled[errors.argmin()]
        gaps = scaled - origin
        summary = Estimates(origin, variances, np.ones(len(gaps)), gaps, gaps * gaps)
    else:
        summary = Estimates.of(scaled, variances)

    def profile(log_precision: Array, _: Array) -> tuple[Array, Array]:
        mean, variance, log_rest = summary.pooled(np.exp(-log_precision / 2), np.ones(()))
        return log_rest - (np.log(variance) + LOG_2PI) / 2, mean

    if method == "moments":
        excess, weight = _excess_spread(scaled, 1 / variances, 1)
        log_precision = np.log(weight / excess) if excess > 0 else np.inf
    else:
        widest = 2 * np.log1p(np.ptp(values) / unit)
        log_precision, _ = maximise_profile(profile, 0, -widest - 2, np.log(len(values)) + 10)
    height, mean = profile(np.asarray(log_precision), values)
    found = _boundary(log_precision), float(height - len(values) * np.log(unit)), data.dropped
    mu, tau = unit * (summary.origin + mean), unit * np.exp(-log_precision / 2)
    return NormalPrior(data.labels("groups"), method, *found, float(mu), float(tau), values, errors)


def _by_group(
    data: inputs.Columns, counts: Array, sizes: Array, binomial: bool
) -> tuple[pd.Index, Array, Array, float]:
    """The groups' labels, their counts and sizes divided by the rows' dispersion, and that."""
    codes, labels = data.groups("groups")
    if len(labels) == len(codes):
        return labels, counts, sizes, 1.0
    dispersion = dispersion_of_rows(codes, counts, sizes, binomial)
    counts, sizes = (np.bincount(codes, column) / dispersion for column in (counts, sizes))
    return labels, counts, sizes, dispersion


def _informative(seen: Array, method: Method) -> Array:
    """The rows with data, given how many groups with data each stands for."""
    inputs.choice("method", method, METHODS)
    if seen.sum() < 2:
        raise InputError(f"Fitting a prior needs at least 2 groups with data, not {seen.sum():g}.")
    return seen > 0


def _range(seen: Array, counts: Array) -> tuple[float, float]:
    """Log concentrations beyond which the likelihood has no peak of any consequence."""
    return -np.log(seen.sum()) - 7, np.log(counts.sum()) + 8


def _excess_spread(
    values: Array, weights: Array, noise: float, units: Array | float = 1.0
) -> tuple[float, float]:
    """The weighted squares beyond the noise, and what a unit of variance adds to them."""
    totals = weights * units
    squares = totals @ (values - np.average(values, weights=totals)) ** 2
    pairs = 2 * totals[1:] @ np.cumsum(totals)[:-1] + totals @ (totals - weights)
    groups = np.broadcast_to(units, len(values)).sum()
    return float(squares - (groups - 1) * noise), float(pairs / totals.sum())


def _boundary(log_concentration: float) -> Boundary | None:
    if np.isfinite(log_concentration):
        return None
    return "complete pooling" if log_concentration > 0 else "no pooling"

"""Plots of Bayes factors, and of a t test's effect size."""

import math
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from veribayes.analytic.distributions import Distribution
from veribayes.arrays import Array
from veribayes.display import figures


def plot_robustness(
    name: str, values: Array, log_bf10: Array, chosen: tuple[float, float]
) -> figures.Figure:
    """The Bayes factor against the prior's setting `name`, with the `chosen` point marked."""
    figure, axes = figures.subplots(title="How the Bayes factor depends on the prior")
    axes.semilogx(values, log_bf10)
    axes.plot(*chosen, "o", label=f"the prior that was used: {chosen[0]:,.4g}")
    axes.set_xlabel(f"{name} of the prior")
    axes.xaxis.set_major_formatter("{x:g}")
    evidence_axis(axes)
    figures.legend_below(figure)
    return figure


def plot_effect_size(
    title: str,
    posterior: Distribution,
    prior: Callable[[Array], Array],
    prior_range: Array,
    level: float,
) -> figures.Figure:
    """The `prior` density, at least over `prior_range`, and the posterior with its interval."""
    figure, axes = figures.subplots(title=figures.text(title, 200))
    tail = (1 - level) / 2
    first, lower, upper, last = posterior.ppf(np.array([1e-4, tail, 1 - tail, 1 - 1e-4]))
    ends = [first, last, 0, *prior_range]
    x = np.union1d(np.linspace(first, last, 300), np.linspace(min(ends), max(ends), 300))
    density = np.exp(posterior.logpdf(x))
    axes.plot(x, prior(x), "--", color=figures.GREY, label="prior")
    axes.plot(x, density, label="posterior")
    inside, label = (lower <= x) & (x <= upper), f"{100 * level:g}% interval"
    axes.fill_between(x, density, where=inside, color=figures.BLUE, alpha=0.15, label=label)
    axes.axvline(0, color=figures.INK, linewidth=0.8)
    axes.set(xlabel="effect size, in standard deviations", ylabel="density", ylim=(0, None))
    axes.legend(frameon=False)
    return figure


def evidence_axis(axes: Axes) -> None:
    """Label a vertical axis that holds log Bayes factors with the factors themselves."""
    lower, upper = axes.get_ylim()
    lower, upper = min(1.04 * lower, -1.2), max(1.04 * upper, 1.2)
    if upper - lower < 8 and max(upper, -lower) < 9:
        steps = np.array([3, 10, 30, 100, 300, 1000, 3000])
        ticks = np.log([*(1 / steps[::-1]), 1, *steps])
        labels = [*(f"1/{step}" for step in steps[::-1]), "1", *map(str, steps)]
    else:
        decade = math.log(10)
        powers = np.array(MaxNLocator(5, integer=True).tick_values(lower / decade, upper / decade))
        ticks = powers * decade
        labels = [f"$10^{{{power:.0f}}}$" if power else "1" for power in powers]
    axes.set_yticks(ticks, labels)
    axes.set(ylim=(lower, upper), ylabel="Bayes factor for an effect")
    axes.axhline(0, color=figures.GREY, linewidth=0.8)
    axes.grid(axis="y", alpha=0.25)

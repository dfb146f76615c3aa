"""The plots of a fit, by kind."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from veribayes import inputs
from veribayes.analytic.plots import posterior as posterior_plot
from veribayes.analytic.plots.forest import forest
from veribayes.analytic.plots.shrinkage import MOST_ROWS
from veribayes.analytic.posterior import Posterior
from veribayes.display import figures
from veribayes.errors import InputError
from veribayes.models.base import Model
from veribayes.workflow.fit.diagnostics import sampled_by_nuts
from veribayes.workflow.fit.parts import FitParts

type Plots = dict[str, Callable[[], Figure]]

ARVIZ = ("trace", "rank", "energy")
FEWEST_DOTS = 8  # for a report to plot a predictive check that found nothing
BULK = np.array([0.01, 0.99])  # of a proper prior, which a plot should reach


def plot(fit: FitParts, kind: str | None, variable: str | None) -> Figure:
    """As `Fit.plot` documents it."""
    if variable is not None:
        inputs.choice("variable", variable, list(fit.exact or fit.estimates["variable"].unique()))
    available = kinds(fit, variable)
    return available[inputs.choice("kind", kind or next(iter(available)), available)]()


def report_figures(fit: FitParts) -> list[Figure]:
    """Those of the answer first, and those that test it last."""
    available, own = kinds(fit), fit.model.plots(fit.estimates)
    is_long = int(fit.estimates["variable"].value_counts().max()) > MOST_ROWS
    needs_forest = not own or (is_long and "shrinkage" in own)  # else it repeats the model's own
    chosen = [*own, "forest", "density"] if needs_forest else [*own, "density"]
    if (check := fit.predictive_check) and (check.contradicted or check.rows >= FEWEST_DOTS):
        chosen.append("predictive")
    if fit.sampling and not fit.sampling.validation.passed:
        chosen.append("check")
    return [available[kind]() for kind in dict.fromkeys(chosen) if kind in available]


def kinds(fit: FitParts, variable: str | None = None) -> Plots:
    """The plots that suit a fit, the default first."""
    suited = _of_posterior(fit, fit.exact, variable) if fit.exact else {}
    if fit.sampling and not suited:
        suited["density"] = partial(_histograms, fit.sampling.draws, variable)
    suited |= fit.model.plots(fit.estimates)
    if fit.predictive_check is not None:
        suited["predictive"] = fit.predictive_check.plot
    if sampling := fit.sampling:
        if sampling.validation.matched:
            suited["check"] = partial(sampling.validation.plot, [variable] if variable else None)
        suited |= {kind: partial(_arviz, sampling.draws, kind, variable) for kind in ARVIZ}
    return suited


def _of_posterior(fit: FitParts, exact: Posterior, variable: str | None) -> Plots:
    sampling = fit.sampling
    draws = sampling.draws["posterior"].to_dataset()[sampling.by_nuts] if sampling else None
    panels = [name for name in exact.in_panels() if variable in (None, name)]
    vectors = [name for name, v in exact.variables.items() if v.dims and variable in (None, name)]
    leading, glossary = list(fit.model.subjects()), fit.model.glossary
    panels.sort(key=lambda name: [*leading, name].index(name))
    suited: Plots = {}
    if panels:
        title = f"{exact.heading}{' (line) and the draws (bars)' if draws else ''}"
        suited["density"] = partial(
            posterior_plot.densities, [exact[n] for n in panels], title, draws, meanings=glossary
        )
        suited["prior"] = partial(_priors, fit.model, exact, panels)
    if vectors:
        name = variable or [*fit.model.vectors(), *vectors][0]
        rows = fit.estimates[fit.estimates["variable"] == name]
        suited["forest"] = partial(forest, rows, meaning=glossary.get(name, ""))
    for name, inner in exact.variables.items():  # the first scalar that depends on one other
        scalars = not any(exact.variables[each].dims for each in (name, *inner.given))
        if scalars and inner.conditional is not None and len(inner.given) == 1:
            suited.setdefault("contours", partial(_contours, exact, name, inner.given[0], draws))
    return suited


def _contours(exact: Posterior, inner: str, outer: str, draws: xr.Dataset | None) -> Figure:
    title = f"{exact.heading}{' (contours) and the draws (dots)' if draws else ', in contours'}"
    return posterior_plot.contours(
        exact[inner], exact[outer], lambda y: exact.factor(inner, {outer: y}), title, draws
    )


def _histograms(draws: xr.DataTree, variable: str | None) -> Figure:
    posterior = draws["posterior"]
    names = [variable] if variable else list(map(str, posterior.data_vars))
    figure, _ = figures.subplots(len(names), title="The draws", height=1 + 1.5 * len(names))
    for axes, name in zip(figure.axes, names, strict=True):
        for element in np.atleast_3d(posterior[name]).T:
            axes.hist(element.ravel(), 50, histtype="stepfilled", density=True, alpha=0.6)
        if posterior[name].ndim > 2:
            labels = posterior[name].indexes[posterior[name].dims[-1]]
            axes.legend([figures.text(label) for label in labels], frameon=False, fontsize=8)
        axes.set(xlabel=name, yticks=[])
    return figure


def _priors(model: Model, exact: Posterior, names: list[str]) -> Figure:
    shapes = {
        name: posterior_plot.PriorShape(
            prior.logpdf, tuple(prior.ppf(BULK)) if prior.proper else None
        )
        for name, prior in model.variable_priors().items()
        if name in names
    }
    if not shapes:
        raise InputError(f"There is no prior of their own to plot for {', '.join(names)}.")
    marginals = [exact[name] for name in names if name in shapes]
    title = "Prior (dashed) and posterior"
    return posterior_plot.densities(marginals, title, priors=shapes, meanings=model.glossary)


def _arviz(draws: xr.DataTree, kind: str, variable: str | None) -> Figure:
    """One of ArviZ's diagnostic plots, of the first elements of what NUTS sampled."""
    import arviz_plots
    from matplotlib import pyplot

    posterior = draws["posterior"].to_dataset()
    names = [variable] if variable else sampled_by_nuts(draws)
    shown = posterior[names]
    for dim in set(shown.dims) - {"chain", "draw"}:
        shown = shown.isel({dim: slice(4)})
        texts = [figures.text(label) for label in shown.indexes[dim]]
        are_distinct = len(set(texts)) == len(texts)
        shown = shown.assign_coords({dim: texts if are_distinct else range(len(texts))})
    panels = sum(values[0, 0].size for values in shown.values())
    size = (7, 3 if kind == "energy" else 0.6 + 2 * math.ceil(panels / 2))
    layout = {"layout": "constrained", "FigureClass": figures.Figure, "figsize": size}
    options = {"backend": "matplotlib", "figure_kwargs": layout}
    if kind == "energy":
        collection = arviz_plots.plot_energy(draws, **options)
    else:
        collection = getattr(arviz_plots, f"plot_{kind}")(shown, col_wrap=2, **options)
    figure: Figure = collection.viz["figure"].item()
    if kind == "trace":
        for axes in figure.axes:
            values = shown.get(axes.get_title())
            if values is not None and values.min() > 0 and values.max() > 50 * values.median():
                axes.set_yscale("log")
    pyplot.close(figure)  # or a notebook would show it twice
    return figure

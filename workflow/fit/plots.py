"""The plots of a fit, by kind."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from veribayes import inputs, models
from veribayes.analytic.plots import posterior as posterior_plot
from veribayes.analytic.plots.shrinkage import MOST_ROWS, plot_shrinkage
from veribayes.arrays import Array
from veribayes.display import figures
from veribayes.errors import InputError
from veribayes.models.hierarchical import Hierarchical
from veribayes.workflow.fit.exact_fit import ExactFit
from veribayes.workflow.fit.sampled_fit import Fit
from veribayes.workflow.fit.unchecked_fit import UncheckedFit

IN_REPORT = ("density", "forest", "shrinkage", "contours", "predictive")


def plot(fit: ExactFit, kind: str | None, variable: str | None) -> Figure:
    """As `ExactFit.plot` documents it."""
    if variable is not None:
        inputs.choice(
            "variable",
            variable,
            list(fit.draws["posterior"].data_vars if isinstance(fit, Fit) else fit.exact),
        )
    available = kinds(fit, variable)
    return available[inputs.choice("kind", kind or next(iter(available)), available)]()


def report_figures(fit: ExactFit) -> list[Figure]:
    available = kinds(fit)
    chosen = [kind for kind in IN_REPORT if kind in available]
    if isinstance(fit.model, Hierarchical) and len(fit.model.labels) <= MOST_ROWS:
        chosen.remove("forest")  # the shrinkage plot has the same intervals
    if isinstance(fit, Fit) and not fit.validation.passed and "check" in available:
        chosen.insert(1, "check")
    return [available[kind]() for kind in chosen]


def kinds(fit: ExactFit, variable: str | None = None) -> dict[str, Callable[[], Figure]]:
    """The plots that suit a fit, the default first."""
    suited: dict[str, Callable[[], Figure]]
    if isinstance(fit, UncheckedFit):
        suited = {"density": partial(_histograms, fit, variable)}
    else:
        suited = _exact_kinds(fit, variable)
    if fit.predictive_check is not None:
        suited["predictive"] = fit.predictive_check.plot
    if isinstance(fit, Fit):
        if fit.validation.matched:
            suited["check"] = partial(fit.validation.plot, [variable] if variable else None)
        suited |= {
            kind: partial(_arviz, fit, kind, variable) for kind in ("trace", "rank", "energy")
        }
    return suited


def _exact_kinds(fit: ExactFit, variable: str | None) -> dict[str, Callable[[], Figure]]:
    exact, model = fit.exact, fit.model
    draws = fit.draws["posterior"].to_dataset() if isinstance(fit, Fit) else None
    panels, vectors = posterior_plot.split(exact, variable)
    suited: dict[str, Callable[[], Figure]] = {}
    if panels:
        sampled = None if draws is None else draws[[name for name in panels if name in draws]]
        suited["density"] = lambda: posterior_plot.densities([exact[n] for n in panels], sampled)
        suited["prior"] = partial(_priors, fit, panels)
    if vectors:
        name = variable or getattr(model, "effect_name", vectors[0])
        suited["forest"] = lambda: posterior_plot.forest(_rows(fit, name))
    if isinstance(model, Hierarchical):
        suited["shrinkage"] = partial(_shrinkage, fit, model)
    if posterior_plot.contour_pair(exact):
        suited["contours"] = partial(posterior_plot.contours, exact, draws)
    return suited


def _rows(fit: ExactFit, name: str) -> Any:
    summary = ExactFit.summary(fit)
    return summary[summary["variable"] == name]


def _histograms(fit: Fit, variable: str | None) -> Figure:
    posterior = fit.draws["posterior"]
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


def _priors(fit: ExactFit, names: list[str]) -> Figure:
    from veribayes.workflow.fit.prior_shapes import prior_shapes

    shapes = prior_shapes(fit.model)
    if not (marginals := [fit.exact[name] for name in names if name in shapes]):
        raise InputError(f"There is no prior of their own to plot for {', '.join(names)}.")
    return posterior_plot.densities(marginals, None, shapes, "Prior (dashed) and exact posterior")


def _shrinkage(fit: ExactFit, model: Hierarchical) -> Figure:
    rows, raw = _rows(fit, model.effect_name), _unpooled(model)
    seen = np.isfinite(raw) | (len(raw) <= MOST_ROWS)
    median, lower, upper = (rows[name].to_numpy()[seen] for name in ("median", "lower", "upper"))
    name = "posterior median" + (", with its 95% interval" if len(raw) <= MOST_ROWS else "")
    title = f"Each group's own {model.effect_name}, and how far the others pull it"
    return plot_shrinkage(title, model.labels[seen], raw[seen], {name: (median, lower, upper)})


def _unpooled(model: Any) -> Array:
    """Each group's estimate from its own data alone: NaN where it has none."""
    if isinstance(model, models.NormalMeans):
        return np.asarray(model.estimates)
    if isinstance(model, models.PartialPooling):
        return np.where(model.trial.effects.informed, model.trial.effects.estimates, np.nan)
    sizes = model.exposure if isinstance(model, models.HierarchicalPoisson) else model.trials
    return np.asarray(model.observed.to_numpy() / np.where(sizes > 0, sizes, np.nan))


def _arviz(fit: Fit, kind: str, variable: str | None) -> Figure:
    """One of ArviZ's diagnostic plots, of the first elements of what NUTS sampled."""
    import arviz_plots
    from matplotlib import pyplot

    posterior = fit.draws["posterior"].to_dataset()
    names = [variable] if variable else posterior.attrs["sampled_by_nuts"].split()
    shown = posterior[names]
    for dim in set(shown.dims) - {"chain", "draw"}:
        shown = shown.isel({dim: slice(4)})
        texts = [figures.text(label) for label in shown.indexes[dim]]
        shown = shown.assign_coords(
            {dim: texts if len(set(texts)) == len(texts) else range(len(texts))}
        )
    panels = sum(values[0, 0].size for values in shown.values())
    size = (7, 3 if kind == "energy" else 0.6 + 2 * math.ceil(panels / 2))
    layout = {"layout": "constrained", "FigureClass": figures.Figure, "figsize": size}
    options = {"backend": "matplotlib", "figure_kwargs": layout}
    if kind == "energy":
        collection = arviz_plots.plot_energy(fit.draws, **options)
    else:
        collection = getattr(arviz_plots, f"plot_{kind}")(shown, col_wrap=2, **options)
    figure: Figure = collection.viz["figure"].item()
    for axes in figure.axes if kind == "trace" else ():
        values = shown.get(axes.get_title())
        if values is not None and values.min() > 0 and values.max() > 50 * values.median():
            axes.set_yscale("log")
    pyplot.close(figure)  # or a notebook would show it twice
    return figure

"""From a regression's numbers and priors to what computes its posterior."""

import numpy as np

from veribayes.analytic.mixed import tails
from veribayes.analytic.mixed.algebra.system import System
from veribayes.analytic.mixed.counts.approximation import first_approximation
from veribayes.analytic.mixed.counts.likelihood import Counts
from veribayes.analytic.mixed.counts.reference import CountEngine
from veribayes.analytic.mixed.design import Design, Priors
from veribayes.analytic.mixed.marginal import MarginalDensity
from veribayes.analytic.mixed.normal import NormalEngine
from veribayes.analytic.mixed.products import CrossProducts
from veribayes.analytic.mixed.scales import Scales
from veribayes.errors import InputError

MAX_COEFFICIENTS = 200
MAX_VARIANCES = 12  # sds and correlations
MAX_EFFECTS = 100_000

type Engine = NormalEngine | CountEngine


def engine_for(data: Design | CrossProducts, priors: Priors) -> Engine:
    """Refuses a model that is past the limits, or whose posterior is improper.

    >>> from veribayes.priors import Flat, Power
    >>> design = Design("normal", np.array([1.0, 2, 4, 5]), np.ones((4, 1)), ("Intercept",))
    >>> posterior = engine_for(design, Priors((Flat(),), sigma=Power(2))).posterior
    >>> float(posterior["beta"].ppf(0.975)[0].round(2))  # as Student's t has it
    5.91
    """
    scales = Scales(data.factors, priors)
    variances = scales.terms + scales.pairs.shape[1]
    for count, most, what in [
        (len(data.coefficients), MAX_COEFFICIENTS, "coefficients"),
        (variances, MAX_VARIANCES, "sds and correlations of group terms"),
        (sum(factor.size for factor in data.factors), MAX_EFFECTS, "group effects"),
    ]:
        if count > most:
            raise InputError(f"The model has {count:,} {what}, and the limit is {most:,}.")
    if isinstance(data, Design) and data.family != "normal":
        first = first_approximation(Counts.of(data), scales)
        tails.moments_of(first.system, scales, first.counts.informative())
        tails.require_overlap(data, scales)
        return CountEngine(first, scales)
    system = System.of(CrossProducts.of(data) if isinstance(data, Design) else data, priors)
    density = MarginalDensity(system, scales)
    every = [np.ones(len(place), bool) for place in system.layout.places]
    moments = tails.moments_of(system, scales, every)
    if priors.sigma is not None:
        tails.require_noise(density)
    return NormalEngine(density, moments)

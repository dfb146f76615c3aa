"""Our models in coordinates that nobody has made easy.

Each function takes a model and returns a form of it.
"""

import numpy as np

from veribayes import priors
from veribayes.arrays import Tensor
from veribayes.models.base import Model
from veribayes.models.forms import Form
from veribayes.models.normal.means import NormalMeans
from veribayes.models.normal.one_sample import NormalMean


def as_stated(model: Model) -> Form:
    """The textbook's own model, with PyMC's transforms. A hierarchy is centred."""
    return model.form("joint").as_stated


def non_centred(model: NormalMeans) -> Form:
    arguments = {"estimates": model.estimates, "se": model.se, **model.options()}
    return Form(_non_centred, arguments, {"group": model.labels})


def walled(model: NormalMean) -> Form:
    """The bound is a wall in the density, with no transform to keep a sampler away from it."""
    return Form(_walled, {"x": model.x, "sigma": model.sigma, "lower": model.lower})


def _non_centred(
    estimates: Tensor, se: Tensor, mean_prior: priors.Prior, spread_prior: priors.Prior
) -> None:
    import pymc as pm

    mu, tau = mean_prior.variable("mu"), spread_prior.positive_variable("tau")
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", dims="group"), dims="group")
    pm.Normal("estimates", theta, se, observed=estimates)


def _walled(x: Tensor, sigma: Tensor, lower: Tensor) -> None:
    import pymc as pm

    # Chains start from -2 to 2, so the wall stands just outside that range.
    mu = pm.Deterministic("mu", lower + (pm.Flat("position") + 2) / 8)
    pm.Potential("wall", pm.math.switch(mu >= lower, 0, -np.inf))
    pm.Normal("x", mu, sigma, observed=x)

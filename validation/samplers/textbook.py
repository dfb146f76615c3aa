"""Our models as a textbook writes them, in coordinates that nobody has made easy.

Each function takes a model and returns a form of it. They serve the suite's own targets, and so
cover only the priors that those use.
"""

from typing import Any

import numpy as np

from veribayes import priors
from veribayes.models.forms import Form


def proportion(model: Any) -> Form:
    return _form(_proportion, model, "successes", "trials", "prior")


def normal(model: Any) -> Form:
    return _form(_normal, model, "x")


def bounded_mean(model: Any) -> Form:
    return _form(_bounded_mean, model, "x", "sigma", "lower")


def treatment_effect(model: Any) -> Form:
    treated = np.asarray(model.treated, dtype=float)
    return Form(_treatment_effect, {"outcome": model.outcome, "treated": treated})


def ridge(model: Any) -> Form:
    arguments = {"X": np.asarray(model.X), "y": model.y, "sigma": model.sigma, "tau": model.tau}
    return Form(_ridge, arguments, {"predictor": model.X.columns})


def centred(model: Any) -> Form:
    return _form(_normal_means, model, "estimates", "se", "mean_prior", "spread_prior", centre=True)


def non_centred(model: Any) -> Form:
    return _form(
        _normal_means, model, "estimates", "se", "mean_prior", "spread_prior", centre=False
    )


def beta_binomial(model: Any) -> Form:
    return _form(_beta_binomial, model, "successes", "trials")


def _form(build: Any, model: Any, *names: str, **more: Any) -> Form:
    arguments = {name: getattr(model, name) for name in names} | more
    return Form(build, arguments, {"group": model.labels} if hasattr(model, "labels") else {})


def _proportion(successes: Any, trials: Any, prior: Any) -> None:
    import pymc as pm

    theta = pm.Beta("theta", prior.a, prior.b)
    pm.Binomial("successes", trials, theta, observed=successes)


def _normal(x: Any) -> None:
    import pymc as pm

    sigma2 = pm.Deterministic("sigma2", pm.math.exp(pm.Flat("log_sigma2")))
    pm.Normal("x", pm.Flat("mu"), sigma2**0.5, observed=x)


def _bounded_mean(x: Any, sigma: Any, lower: Any) -> None:
    """The bound is a wall in the density, with no transform to keep a sampler away from it."""
    import pymc as pm

    # Chains start from -2 to 2, so the wall stands just outside that range.
    mu = pm.Deterministic("mu", lower + (pm.Flat("position") + 2) / 8)
    pm.Potential("wall", pm.math.switch(mu >= lower, 0, -np.inf))
    pm.Normal("x", mu, sigma, observed=x)


def _treatment_effect(outcome: Any, treated: Any) -> None:
    import pymc as pm

    sigma = pm.Deterministic("sigma", pm.math.exp(pm.Flat("log_sigma")))
    pm.Normal("outcome", pm.Flat("mu") + pm.Flat("delta") * treated, sigma, observed=outcome)


def _ridge(X: Any, y: Any, sigma: Any, tau: Any) -> None:
    import pymc as pm

    beta = pm.Normal("beta", 0, tau**0.5, dims="predictor")
    pm.Normal("y", pm.Flat("intercept") + (X * beta).sum(axis=1), sigma, observed=y)


def _normal_means(
    estimates: Any, se: Any, mean_prior: Any, spread_prior: Any, centre: bool
) -> None:
    import pymc as pm

    mu, tau = _variable("mu", mean_prior, pm.Flat), _variable("tau", spread_prior, pm.HalfFlat)
    if centre:
        theta = pm.Normal("theta", mu, tau, dims="group")
    else:
        theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", dims="group"), dims="group")
    pm.Normal("estimates", theta, se, observed=estimates)


def _beta_binomial(successes: Any, trials: Any) -> None:
    import pymc as pm

    mean = pm.Uniform("mean")
    concentration = pm.Deterministic("concentration", pm.HalfFlat("spread") ** -2)
    theta = pm.Beta("theta", concentration * mean, concentration * (1 - mean), dims="group")
    pm.Binomial("successes", trials, theta, observed=successes)


def _variable(name: str, prior: Any, flat: Any) -> Any:
    import pymc as pm

    if isinstance(prior, priors.Fixed):
        return prior.value
    if isinstance(prior, priors.Normal):
        return pm.Normal(name, prior.mean, prior.sd)
    if isinstance(prior, priors.HalfCauchy):
        return pm.HalfCauchy(name, prior.scale)
    return flat(name)

"""One or two normal samples. With a `summary`, each `y` is the mean of several observations."""

from veribayes import priors
from veribayes.arrays import Array, Tensor
from veribayes.priors import Conjugate


def normal(y: Array, summary: Tensor, prior: Conjugate) -> None:
    import pymc as pm

    from veribayes.models.graph.families import observe_normal

    y = pm.Data("y", y, dims="row")

    sigma2 = prior.variable("sigma2")
    if isinstance(prior, priors.Power):
        mu = pm.Flat("mu")
    else:
        mu = pm.Normal("mu", prior.mean, (sigma2 / prior.n) ** 0.5)
    observe_normal("x", mu, sigma2**0.5, y, summary)


def normal_mean(
    y: Array, summary: Tensor, sigma: Tensor, prior: priors.Flat | priors.Normal, lower: Tensor
) -> None:
    import pymc as pm

    from veribayes.models.graph.families import flat_above, observe_normal

    y = pm.Data("y", y, dims="row")

    if lower is None:
        mu = prior.variable("mu")
    elif isinstance(prior, priors.Flat):
        mu = flat_above("mu", lower)
    else:
        mu = pm.TruncatedNormal("mu", prior.mean, prior.sd, lower=lower)
    observe_normal("x", mu, sigma, y, summary)


def normal_variance(
    y: Array, summary: Tensor, mu: Tensor, prior: priors.Power | priors.InverseChi2
) -> None:
    import pymc as pm

    from veribayes.models.graph.families import observe_normal

    y = pm.Data("y", y, dims="row")

    sigma2 = prior.variable("sigma2")
    observe_normal("x", mu, sigma2**0.5, y, summary)


def treatment_effect(
    y: Array, treated: Array, summary: Tensor, prior: Conjugate, precision: Tensor
) -> None:
    """`precision` is that of a proper prior's (mu, delta), times σ²."""
    import pymc as pm

    from veribayes.models.graph.families import observe_normal

    y = pm.Data("y", y, dims="row")
    treated = pm.Data("treated", treated, dims="row")

    sigma = priors.PowerOf(prior, 0.5).variable("sigma")
    if isinstance(prior, priors.Power):
        delta, mu = pm.Flat("delta"), pm.Flat("mu")
    else:  # a bivariate normal, as delta and then mu given delta
        slope = precision[0, 1] / precision[0, 0]
        of_delta = precision[1, 1] - precision[0, 1] * slope
        delta = pm.Normal("delta", prior.mean[1], sigma / of_delta**0.5)
        level = prior.mean[0] - slope * (delta - prior.mean[1])
        mu = pm.Normal("mu", level, sigma / precision[0, 0] ** 0.5)
    observe_normal("outcome", mu + delta * treated, sigma, y, summary)


def two_variances(y: Array, treated: Array, summary: Tensor, prior: priors.Power) -> None:
    import pymc as pm

    from veribayes.models.graph.families import observe_normal

    y = pm.Data("y", y, dims="row")
    treated = pm.Data("treated", treated, dims="row")

    sigma = priors.PowerOf(prior, 0.5).variable("sigma")
    sigma_treated = priors.PowerOf(prior, 0.5).variable("sigma_treated")
    mu, delta = pm.Flat("mu"), pm.Flat("delta")
    noise = pm.math.switch(treated, sigma_treated, sigma)
    observe_normal("outcome", mu + delta * treated, noise, y, summary)

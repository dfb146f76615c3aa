"""Mixtures, and models of many tests."""

from veribayes import priors
from veribayes.arrays import Array


def normal_mixture(
    y: Array, prior: priors.NormalInverseChi2, weight_prior: priors.Beta, ordered: bool
) -> None:
    import pymc as pm

    from veribayes.models.graph.families import OrderedPair, observe_two_normals

    y = pm.Data("y", y, dims="row")

    weight = weight_prior.variable("weight")
    sigma2 = prior.variable("sigma2", dims="component")
    order = OrderedPair(prior.scale) if ordered else None
    mu = pm.Normal(
        "mu", prior.mean, (sigma2 / prior.n) ** 0.5, dims="component", default_transform=order
    )
    if ordered:
        pm.Potential("half_of_the_prior", pm.math.log(pm.math.constant(2.0, dtype="float64")))
    observe_two_normals("x", weight, mu, sigma2**0.5, y)


def two_groups(y: Array, pi0_prior: priors.Beta, slab_prior: priors.Prior) -> None:
    import pymc as pm

    from veribayes.models.graph.families import observe_two_normals

    y = pm.Data("y", y, dims="row")

    slab_sd = slab_prior.variable("slab_sd")
    pi0 = pi0_prior.variable("pi0")
    observe_two_normals("z", pi0, [0.0, 0.0], [1.0, (1 + slab_sd**2) ** 0.5], y)


def p_values(y: Array, prior: priors.Gamma) -> None:
    import pymc as pm

    y = pm.Data("y", y, dims="row")

    alpha = prior.variable("alpha")
    pm.Beta("p", alpha, 1, observed=y, dims="row")

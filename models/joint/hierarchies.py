"""Groups from one population."""

from veribayes import priors
from veribayes.arrays import Array, Tensor


def hierarchical_binomial(
    y: Array, trials: Array, mean_prior: priors.Beta, spread_prior: priors.Spread, power: Tensor
) -> None:
    """For overdispersed counts, the likelihood is raised to a `power` below 1."""
    import pymc as pm

    from veribayes.models.graph import families

    y = pm.Data("y", y, dims="group")
    trials = pm.Data("trials", trials, dims="group")

    if isinstance(spread_prior, priors.Flat):
        concentration = pm.HalfFlat("concentration")
        pm.Potential("hyperprior", -5 / 2 * concentration.log())  # p(α, β) ∝ (α + β)^(-5/2)
        pm.Potential("jacobian", concentration.log())  # from (α, β) to (mean, concentration)
    else:
        concentration = priors.PowerOf(spread_prior, -2).variable("concentration")
    mean = mean_prior.variable("mean")
    alpha = pm.Deterministic("alpha", concentration * mean)
    beta = pm.Deterministic("beta", concentration * (1 - mean))
    theta = families.Beta("theta", alpha, beta, dims="group")
    successes = pm.Binomial("successes", trials.astype("int64"), theta, observed=y, dims="group")
    if power is not None:
        pm.Potential("overdispersion", (power - 1) * pm.logp(successes, y))


def hierarchical_poisson(
    y: Array,
    exposure: Array,
    mean_prior: priors.Gamma,
    spread_prior: priors.Spread,
    others: Tensor,
    power: Tensor,
) -> None:
    """`others` counts the further groups that each row of a frequency table stands for."""
    import pymc as pm

    from veribayes.models.graph import families

    y = pm.Data("y", y, dims="group")
    exposure = pm.Data("exposure", exposure, dims="group")

    shape = priors.PowerOf(spread_prior, -2).variable("shape")
    mean = mean_prior.variable("mean")
    rate = families.Gamma("rate", shape, shape / mean, dims="group")
    counts = pm.Poisson("counts", rate * exposure, observed=y, dims="group")
    if power is not None:
        pm.Potential("overdispersion", (power - 1) * pm.logp(counts, y))
    if others is not None:
        each = pm.logp(pm.NegativeBinomial.dist(mu=mean * exposure, alpha=shape), y)
        pm.Potential("other_groups", others * each)


def normal_means(y: Array, se: Array, mean_prior: priors.Prior, spread_prior: priors.Prior) -> None:
    import pymc as pm

    y = pm.Data("y", y, dims="group")
    se = pm.Data("se", se, dims="group")

    tau = spread_prior.positive_variable("tau")
    mu = mean_prior.variable("mu")
    theta = pm.Normal("theta", mu, tau, dims="group")
    pm.Normal("estimates", theta, se, observed=y, dims="group")


def partial_pooling(
    y: Array,
    treated: Array,
    site: Array,
    summary: Tensor,
    shared: bool,
    mean_prior: priors.Prior,
    spread_prior: priors.Prior,
    prior: priors.Power | priors.NormalInverseChi2,
) -> None:
    import pymc as pm

    from veribayes.models.graph.families import observe_normal

    y = pm.Data("y", y, dims="row")
    treated = pm.Data("treated", treated, dims="row")
    site = pm.Data("site", site, dims="row")

    sigma = priors.PowerOf(prior, 0.5).variable("sigma")
    sigma_delta = spread_prior.positive_variable("sigma_delta")
    mu_delta = mean_prior.variable("mu_delta")
    delta = pm.Normal("delta", mu_delta, sigma_delta, dims="group")
    dims = None if shared else "group"
    if isinstance(prior, priors.Power):
        baseline = pm.Flat("baseline", dims=dims)
    else:
        baseline = pm.Normal("baseline", prior.mean, sigma / prior.n**0.5, dims=dims)
    untreated = baseline if shared else baseline[site]
    observe_normal("outcome", untreated + delta[site] * treated, sigma, y, summary)

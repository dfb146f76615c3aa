"""Hierarchies with the groups integrated out, on a few dozen sums in place of the groups."""

from veribayes import priors
from veribayes.analytic.numerics.sums import Tally
from veribayes.analytic.posteriors.normal.hierarchy import Estimates, Pooled
from veribayes.arrays import Tensor


def hierarchical_binomial(
    successes: Tally,
    failures: Tally,
    trials: Tally,
    sizes: Tensor,
    hits: Tensor,
    misses: Tensor,
    groups: Tensor,
    typical: Tensor,
    mean_prior: priors.Beta,
    spread_prior: priors.Spread,
) -> None:
    """The beta-binomial likelihood. `hits` and `misses` are the totals for groups of each size."""
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph.coordinates import beta_frame, folded_spread, place

    spread = folded_spread("spread", spread_prior, sizes.max() ** -0.5, typical, groups)
    concentration = pm.Deterministic("concentration", spread**-2)
    design_effect = (concentration + sizes) / (concentration + 1)
    a, b = mean_prior.a, mean_prior.b
    frame = beta_frame(a + (hits / design_effect).sum(), b + (misses / design_effect).sum())
    logit = place("logit_mean", *frame)
    mean, rest = pm.Deterministic("mean", pt.sigmoid(logit)), pt.sigmoid(-logit)
    alpha = pm.Deterministic("alpha", concentration * mean)
    beta = pm.Deterministic("beta", concentration * rest)
    pm.Potential(
        "likelihood",
        (a + hits.sum()) * pt.log(mean)
        + (b + misses.sum()) * pt.log(rest)
        + successes.log_rising_excess(alpha, pt)
        + failures.log_rising_excess(beta, pt)
        - trials.log_rising_excess(concentration, pt),
    )


def hierarchical_poisson(
    tally: Tally,
    exposures: Tensor,
    groups: Tensor,
    events: Tensor,
    floor: Tensor,
    typical: Tensor,
    mean_prior: priors.Gamma,
    spread_prior: priors.Spread,
) -> None:
    """The negative binomial likelihood. `groups` and `events` are the totals at each exposure."""
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph.coordinates import folded_spread, gamma_frame, place

    spread = folded_spread("spread", spread_prior, floor, typical, groups.sum())
    shape = pm.Deterministic("shape", spread**-2)
    a, b = mean_prior.shape, mean_prior.rate
    pooled = (a + events.sum()) / (b + (groups * exposures).sum())
    dispersion = 1 + pooled * exposures / (shape + 0.1)
    frame = gamma_frame(
        a + (events / dispersion).sum(), b + (groups * exposures / dispersion).sum()
    )
    log_mean = place("log_mean", *frame)
    mean = pm.Deterministic("mean", pt.exp(log_mean))
    dilution = ((events + shape * groups) * pt.log1p(mean * exposures / shape)).sum()
    pm.Potential("mean_prior", a * log_mean - b * mean)
    pm.Potential(
        "likelihood", events.sum() * log_mean + tally.log_rising_excess(shape, pt) - dilution
    )


def normal_means(
    estimates: Estimates, typical: Tensor, mean_prior: priors.Prior, spread_prior: priors.Prior
) -> None:
    """estimates_j ~ N(mu, tau² + se_j²)."""
    import pytensor.tensor as pt

    from veribayes.models.graph.coordinates import folded_spread

    floor, groups = pt.sqrt(estimates.variances.min()), estimates.counts.sum()
    tau = folded_spread("tau", spread_prior, floor, typical, groups)
    _population_mean("mu", mean_prior, estimates.origin, estimates.pooled(tau, pt.ones(()), pt))


def partial_pooling(
    estimates: Estimates,
    df: Tensor,
    squares: Tensor,
    shared: Tensor,
    typical: Tensor,
    mean_prior: priors.Prior,
    spread_prior: priors.Prior,
) -> None:
    """Each site's difference of means is N(mu_delta, sigma_delta² + sigma² · its variance)."""
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph.coordinates import folded_spread, noise

    sigma = noise("sigma", priors.Power(2), squares, df, power=0.5)
    pm.Potential("within_arms", -(df + 1) * pt.log(sigma) - squares / (2 * sigma**2))
    floor = pt.sqrt(squares / df * estimates.variances.min())
    tau = folded_spread("sigma_delta", spread_prior, floor, typical, estimates.counts.sum())
    pooled = estimates.pooled(tau, sigma, pt)
    _population_mean("mu_delta", mean_prior, estimates.origin, pooled, shared * sigma**2)


def _population_mean(
    name: str, prior: priors.Prior, origin: Tensor, pooled: Pooled, shared: Tensor = 0.0
) -> None:
    """The mean of a normal population, and the likelihood of its pooled estimates."""
    import pymc as pm

    from veribayes.models.graph.coordinates import location

    estimate, error = origin + pooled.mean, (pooled.variance + shared) ** 0.5
    mean = location(name, prior, estimate, error)
    if isinstance(prior, priors.Normal):
        pm.Potential(f"{name}_prior", prior.logp(mean))
    pm.Potential("likelihood", pooled.log_rest + pm.logp(pm.Normal.dist(mean, error), estimate))

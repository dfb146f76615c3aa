"""Coordinates for hierarchies: each group lies about its posterior given the population."""

from veribayes import priors
from veribayes.arrays import Tensor


def hierarchical_binomial(successes: Tensor, failures: Tensor, prior: priors.Beta) -> None:
    from veribayes.models.graph.coordinates import LOG, LOGIT, beta_frame, place

    concentration = place("concentration", 0.0, 1.0, LOG)
    pooled, _ = beta_frame(prior.a + successes.sum(), prior.b + failures.sum())
    mean = place("mean", pooled, 1.0, LOGIT)
    alpha, beta = concentration * mean, concentration * (1 - mean)
    place("theta", *beta_frame(alpha + successes, beta + failures), LOGIT, "group")


def hierarchical_poisson(counts: Tensor, exposure: Tensor, prior: priors.Gamma) -> None:
    from veribayes.models.graph.coordinates import LOG, gamma_frame, place

    shape = place("shape", 0.0, 1.0, LOG)
    pooled, _ = gamma_frame(prior.shape + counts.sum(), prior.rate + exposure.sum())
    mean = place("mean", pooled, 1.0, LOG)
    place("rate", *gamma_frame(shape + counts, shape / mean + exposure), LOG, "group")


def normal_means(
    estimates: Tensor,
    precisions: Tensor,
    mean_prior: priors.Prior,
    spread_prior: priors.Prior,
    names: tuple[str, str, str] = ("mu", "tau", "theta"),
) -> Tensor:
    """`names` are those of the population's mean, its spread and the effects, which it returns."""
    from veribayes.models.graph.coordinates import location, place, shrunken, spread

    informed = precisions > 0
    groups = informed.sum()
    centre = (estimates * informed).sum() / groups
    variance = ((estimates - centre) ** 2 * informed).sum() / groups + 1 / precisions.max()
    tau = spread(names[1], spread_prior, variance**0.5)
    mu = location(names[0], mean_prior, centre, ((variance + tau**2) / groups) ** 0.5)
    return place(names[2], *shrunken(mu, tau, estimates, precisions), dims="group")


def partial_pooling(
    control: Tensor,
    treated: Tensor,
    squares: Tensor,
    df: Tensor,
    shared: bool,
    mean_prior: priors.Prior,
    spread_prior: priors.Prior,
) -> None:
    """`control` and `treated` summarise each site's arms."""
    from veribayes.models.graph.coordinates import noise, place

    controls, level = (control.n[0], control.mean[0]) if shared else (control.n, control.mean)
    differences = treated.mean - level
    share = treated.n / (controls + treated.n)

    sigma = noise("sigma", priors.Power(2), squares, df, power=0.5)
    precisions, names = controls * share * df / squares, ("mu_delta", "sigma_delta", "delta")
    delta = normal_means(differences, precisions, mean_prior, spread_prior, names)
    if shared:
        n = controls + treated.n.sum()
        place("baseline", level + (treated.n * (differences - delta)).sum() / n, sigma / n**0.5)
    else:
        n = controls + treated.n
        place("baseline", level + share * (differences - delta), sigma / n**0.5, dims="group")

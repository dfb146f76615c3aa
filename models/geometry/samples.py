"""Coordinates for one or two normal samples, from each one's size, mean and sum of squares."""

from veribayes import priors
from veribayes.arrays import Tensor


def normal(sample: Tensor, prior: priors.Prior) -> None:
    from veribayes.models.graph.coordinates import noise, place

    n, mean, squares, df = sample.n[0], sample.mean[0], sample.squares[0], sample.n[0] - 1
    if isinstance(prior, priors.NormalInverseChi2):
        share = prior.n / (n + prior.n)
        squares += n * share * (mean - prior.mean) ** 2
        n, mean, df = n + prior.n, mean + share * (prior.mean - mean), n
    sigma2 = noise("sigma2", prior, squares, df, power=1)
    place("mu", mean, (sigma2 / n) ** 0.5)


def normal_mean(sample: Tensor, sigma: Tensor, prior: priors.Prior, lower: Tensor) -> None:
    import pytensor.tensor as pt

    from veribayes.models.graph.coordinates import between, place, with_prior

    centre, width = with_prior(prior, sample.mean[0], sigma / sample.n[0] ** 0.5)
    if lower is None:
        place("mu", centre, width)
    else:
        # The distance from the bound, in widths, at the mode of its log.
        excess = pt.exp(pt.arcsinh((centre - lower) / width / 2))
        place("mu", pt.log(excess * width), 1 / pt.sqrt(1 + excess**2), between(lower, None))


def normal_variance(sample: Tensor, mu: Tensor, prior: priors.Prior) -> None:
    from veribayes.models.graph.coordinates import noise

    squares = sample.squares[0] + sample.n[0] * (sample.mean[0] - mu) ** 2
    noise("sigma2", prior, squares, sample.n[0], power=1)


def treatment_effect(
    estimates: Tensor, precision: Tensor, squares: Tensor, df: Tensor, prior: priors.Prior
) -> None:
    """(mu, delta) lie about their `estimates`, with a precision matrix of `precision` / σ²."""
    from veribayes.models.graph.coordinates import noise, place

    sigma = noise("sigma", prior, squares, df, power=0.5)
    slope = precision[0, 1] / precision[0, 0]
    of_delta = precision[1, 1] - precision[0, 1] * slope
    delta = place("delta", estimates[1], sigma / of_delta**0.5)
    place("mu", estimates[0] - slope * (delta - estimates[1]), sigma / precision[0, 0] ** 0.5)


def two_variances(arms: Tensor, prior: priors.Prior) -> None:
    from veribayes.models.graph.coordinates import noise, place

    sigma = noise("sigma", prior, arms.squares[0], arms.n[0] - 1, power=0.5)
    sigma_treated = noise("sigma_treated", prior, arms.squares[1], arms.n[1] - 1, power=0.5)
    mu = place("mu", arms.mean[0], sigma / arms.n[0] ** 0.5)
    place("delta", arms.mean[1] - mu, sigma_treated / arms.n[1] ** 0.5)

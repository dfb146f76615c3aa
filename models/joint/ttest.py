"""The t test in PyMC. Its two forms differ only in `rows`: observations, or their summaries."""

from typing import Any


def build(
    rows: Any,
    pairs: Any,
    weights: Any,
    mu: Any,
    sigma: Any,
    prior: Any,
    lower: Any,
    upper: Any,
    t: Any,
    df: Any,
    sd: Any,
    n: Any,
    size: Any,
    grand_mean: Any,
) -> None:
    """The statistics from `t` on serve only to choose coordinates."""
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph import coordinates, effect_size, parts

    estimate = t / pt.sqrt(size)
    effect = effect_size.variable(
        prior, lower, upper, estimate, size, None if sigma is not None else df
    )
    if sigma is None:
        total = df + t**2
        tilt = effect * pt.sqrt(size) * t / pt.sqrt(total)
        log_mode = pt.log(df + 1) + 2 * pt.arcsinh(tilt / (2 * pt.sqrt(df + 1)))
        frame = pt.log(total * sd**2) - log_mode, 2 / pt.sqrt(df + 1 + pt.exp(log_mode))
        sigma2 = parts.flat("sigma2", *frame, coordinates.LOG)
        pm.Potential("sigma2_prior", -pt.log(sigma2))
        sigma = pt.sqrt(sigma2)
    base = 0.0 if pairs is None else pairs
    if grand_mean is not None:
        base = parts.flat("mean", grand_mean, sigma / pt.sqrt(n))
    parts.normal_rows("x", base + (mu + effect * sigma) * weights, sigma, rows)

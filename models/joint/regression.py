"""Regression with group effects."""

from operator import mul
from typing import NamedTuple

from veribayes import priors
from veribayes.arrays import Array, Tensor


class Group(NamedTuple):
    """A factor's dimension, and the names of its effects in runs that are correlated."""

    dim: str
    blocks: list[list[str]]


def regression(
    family: str,
    beta_prior: Tensor,
    noise_prior: priors.Prior | None,
    sd_priors: Tensor,
    lkj: Tensor,
    groups: list[Group],
    **arrays: Array,
) -> None:
    """`arrays` holds y and X; any offset, trials or se; and each factor's group_k and Z_k."""
    import pymc as pm

    from veribayes.models.mixed import distributions

    data = {
        name: pm.Data(name, array, dims="row" if array.ndim == 1 else None)
        for name, array in arrays.items()
    }
    eta = data.get("offset", 0.0)
    if beta_prior is not None:
        eta += data["X"] @ distributions.coefficients("beta", beta_prior, dims="coefficient")
    if groups:
        sds = iter(_elements(distributions.spreads("sd", sd_priors, dims="term"), groups))
        sizes = [len(block) for group in groups for block in group.blocks]
        roots = iter(distributions.correlation_roots("correlation", lkj, sizes, dims="pair"))
    for k, group in enumerate(groups):
        effects: list[Tensor] = []
        for block in group.blocks:
            # A multivariate normal, as each effect given those before it
            scores: list[Tensor] = []
            for name, row in zip(block, next(roots), strict=True):
                sd = next(sds)
                mean = sd * sum(map(mul, row, scores)) if scores else 0.0
                width = sd * row[-1] if scores else sd
                effects.append(pm.Normal(name, mean, width, dims=group.dim))
                scores.append((effects[-1] - mean) / width)
        for term, effect in enumerate(effects):
            eta += data[f"Z_{k}"][:, term] * effect[data[f"group_{k}"]]

    observed = {"observed": data["y"], "dims": "row", "shape": data["X"].shape[:1]}
    if family == "normal":
        sigma = data["se"] if noise_prior is None else noise_prior.positive_variable("sigma")
        pm.Normal("response", eta, sigma, **observed)
    elif family == "binomial":
        pm.Binomial("response", data["trials"], logit_p=eta, **observed)
    elif noise_prior is None:
        pm.Poisson("response", eta.exp(), **observed)
    else:
        dispersion = noise_prior.positive_variable("dispersion")
        pm.NegativeBinomial("response", mu=eta.exp(), alpha=dispersion**-2, **observed)


def _elements(sd: Tensor, groups: list[Group]) -> list[Tensor]:
    return [sd[k] for k in range(sum(len(block) for group in groups for block in group.blocks))]

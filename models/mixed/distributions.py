"""The priors of a regression that PyMC lacks as single vectors."""

from functools import partial
from itertools import combinations

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from veribayes.arrays import Tensor
from veribayes.models.mixed.arguments import Coefficients, Spreads

type Root = list[list[Tensor]]  # a lower triangular matrix, row by row


def coefficients(name: str, prior: Coefficients, dims: str) -> Tensor:
    if prior.proper and prior.combinations is None:
        return pm.Normal(name, prior.means, prior.sds, dims=dims)
    if not prior.proper:
        beta = pm.Flat(name, dims=dims)
        combined = beta if prior.combinations is None else prior.combinations @ beta
        pm.Potential(f"{name}_prior", _normal_logp(combined[prior.at], prior.means, prior.sds))
        return beta

    def draw(means: Tensor, sds: Tensor, centre: Tensor, size: Tensor) -> Tensor:
        centred = pm.Normal.dist(means, sds, size=means.shape)
        return centred[0].inc(-(centre[1:] * centred[1:]).sum())

    def logp(beta: Tensor, means: Tensor, sds: Tensor, centre: Tensor) -> Tensor:
        return _normal_logp(beta[0].set((centre * beta).sum()), means, sds)

    given = prior.means, prior.sds, prior.combinations[0]
    return _vector("NormalAtMeans", name, given, draw, logp, dims)


def spreads(name: str, families: list[Spreads], dims: str) -> Tensor:
    if len(families) == 1 and families[0].family != "Flat":
        return getattr(pm, families[0].family)(name, families[0].scales, dims=dims)
    if any(each.family == "Flat" for each in families):
        sd = pm.HalfFlat(name, dims=dims)
        pm.Potential(f"{name}_prior", spreads_logp(sd, families))
        return sd
    cauchy, normal = families
    scales = pt.zeros(cauchy.at.size + normal.at.size)[cauchy.at].set(cauchy.scales)

    def draw(scales: Tensor, heavy: Tensor, size: Tensor) -> Tensor:
        return pt.switch(heavy, pm.HalfCauchy.dist(scales), pm.HalfNormal.dist(scales))

    def logp(sd: Tensor, scales: Tensor, heavy: Tensor) -> Tensor:
        either = pm.logp(pm.HalfCauchy.dist(scales), sd), pm.logp(pm.HalfNormal.dist(scales), sd)
        return pt.switch(heavy, *either).sum()

    given = scales[normal.at].set(normal.scales), scales > 0
    return _vector("Spreads", name, given, draw, logp, dims, pm.distributions.transforms.log)


def spreads_logp(sd: Tensor, families: list[Spreads]) -> Tensor:
    total = pt.zeros(())
    for family, scales, at in families:
        if family != "Flat":
            total += pm.logp(getattr(pm, family).dist(scales), sd[at] if families[1:] else sd).sum()
    return total


class _EachWithin(pm.distributions.transforms.Interval):  # type: ignore[misc]
    """PyMC's `Interval` for a distribution of a whole vector, which has one Jacobian."""

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> Tensor:
        return super().log_jac_det(value, *inputs).sum(-1)


def correlation_roots(name: str, lkj: Tensor, sizes: list[int], dims: str) -> list[Root]:
    """The correlations within blocks of these sizes, under LKJ priors. Gives each block's root."""
    if max(sizes) == 1:
        return [[[1.0]]] * len(sizes)
    extra = np.array([(k - 2 - i) / 2 for k in sizes for i, _ in combinations(range(k), 2)])

    def draw(shapes: Tensor, size: Tensor) -> Tensor:
        return correlations_of(2 * pm.Beta.dist(shapes, shapes) - 1, sizes)

    def logp(correlation: Tensor, shapes: Tensor) -> Tensor:
        squares = pt.stack([row[-1] ** 2 for root in _roots(correlation, sizes) for row in root])
        density = (shapes[-1] - 1) * squares.log().sum() - pt.special.betaln(0.5, shapes).sum()
        return pt.switch((squares > 0).all(), density, -np.inf)

    inside = _EachWithin(-1, 1)
    return _roots(_vector("LKJ", name, (lkj + extra,), draw, logp, dims, inside), sizes)


def correlations_of(partials: Tensor, sizes: list[int]) -> Tensor:
    """From each pair's partial correlation given the terms before both."""
    found = []
    for size, of_pair in zip(sizes, _by_pair(partials, sizes), strict=True):
        for i, j in combinations(range(size), 2):
            value = of_pair[i, j]
            for k in reversed(range(i)):
                left = pt.sqrt((1 - of_pair[k, i] ** 2) * (1 - of_pair[k, j] ** 2))
                value = value * left + of_pair[k, i] * of_pair[k, j]
            found.append(value)
    return pt.stack(found)


def _roots(correlation: Tensor, sizes: list[int]) -> list[Root]:
    roots = []
    for size, of_pair in zip(sizes, _by_pair(correlation, sizes), strict=True):
        root: Root = []
        for j in range(size):
            row: list[Tensor] = []
            for i in range(j):
                row.append((of_pair[i, j] - sum(map(pt.mul, row, root[i]))) / root[i][i])
            root.append([*row, pt.sqrt(pt.ones(()) - sum(entry**2 for entry in row))])
        roots.append(root)
    return roots


def _by_pair(vector: Tensor, sizes: list[int]) -> list[dict[tuple[int, int], Tensor]]:
    elements = (vector[k] for k in range(sum(size * (size - 1) // 2 for size in sizes)))
    return [{pair: next(elements) for pair in combinations(range(size), 2)} for size in sizes]


def _normal_logp(x: Tensor, means: Tensor, sds: Tensor) -> Tensor:
    return pm.logp(pm.Normal.dist(means, sds), x).sum()


def _vector(
    family: str,
    name: str,
    given: tuple[Tensor, ...],
    draw: Tensor,
    logp: Tensor,
    dims: str,
    transform: Tensor = None,
) -> Tensor:
    """A distribution of a whole vector, whose parameters are vectors as long."""
    signature = ",".join(["(n)"] * len(given)) + "->(n)"
    custom = partial(pm.CustomDist, class_name=family, signature=signature, dims=dims)
    return custom(name, *given, dist=draw, logp=logp, default_transform=transform)

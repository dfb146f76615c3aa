"""The posterior of a two-component normal mixture, as a sum over all allocations of the points.

Given which points belong to the first component, everything is conjugate. The prior treats the
components alike, so ordering their means doubles the posterior where mu[0] < mu[1].
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from veribayes import priors
from veribayes.analytic.distributions import (
    Beta,
    Distribution,
    InverseChi2,
    Normal,
    Shape,
    StudentT,
)
from veribayes.analytic.distributions.mixture import Mixture
from veribayes.analytic.joint import Joint
from veribayes.analytic.marginal import Marginal
from veribayes.analytic.numerics.links import LOG, LOGIT, Link, heavy_tailed
from veribayes.analytic.posterior import EVERY, Index, Posterior, Variable
from veribayes.analytic.posteriors.normal.conjugate import variance_log_evidence
from veribayes.analytic.quadrature.density import Density, accurate, refine
from veribayes.arrays import Array
from veribayes.parallel import on_threads
from veribayes.progress import progress

MAX_POINTS = 16
BLOCK = 16_000  # points times subsets evaluated at once
NEGLIGIBLE = 1e-11  # of the largest term of a sum
COMPONENTS = pd.RangeIndex(2, name="component")


@dataclass(frozen=True, eq=False)
class Allocations(Joint):
    """Arrays over every subset of the points.

    A subset's position has a bit for each point, so `~subset` is its complement, and a reversed
    array is that of the complements.
    """

    x: Array
    prior: priors.NormalInverseChi2
    weight_prior: float  # both parameters of the weight's Beta
    ordered: bool
    names = ("weight", "mu", "sigma2")

    @cached_property
    def _updated(self) -> tuple[Array, Array, Array]:
        """Each subset's size, and its component's posterior mean and sum of squares."""
        prior = self.prior
        size, mean = np.zeros(1), np.full(1, prior.mean)
        squares = np.full(1, prior.df * prior.scale**2)
        for point in self.x:
            gain, miss = 1 / (prior.n + size + 1), point - mean
            size = np.concatenate([size, size + 1])
            mean = np.concatenate([mean, mean + gain * miss])
            squares = np.concatenate([squares, squares + (1 - gain) * miss**2])
        return size, mean, squares

    @cached_property
    def log_joint(self) -> Array:
        """Of the data, and the subset being the first component's."""
        (size, _, squares), prior, a = self._updated, self.prior, self.weight_prior
        alone = variance_log_evidence(prior.df, prior.df * prior.scale**2, size, squares)
        alone -= np.log1p(size / prior.n) / 2
        split = special.betaln(a + size, a + size[::-1]) - special.betaln(a, a)
        return alone + alone[::-1] + split

    @cached_property
    def log_weights(self) -> Array:
        return special.log_softmax(self.log_joint)

    def weight(self, subset: Index = EVERY) -> Beta:
        size = self._updated[0][subset]
        return Beta(self.weight_prior + size, self.weight_prior + len(self.x) - size)

    def sigma2(self, subset: Index = EVERY) -> InverseChi2:
        size, _, squares = self._updated
        return InverseChi2(self.prior.df + size[subset], squares[subset])

    def mu_given(self, sigma2: Array, subset: Index = EVERY) -> Normal:
        size, mean, _ = self._updated
        return Normal(mean[subset], np.sqrt(sigma2 / (self.prior.n + size[subset])))

    def mu(self, subset: Index = EVERY, noise: float = 0.0) -> StudentT:
        """With `noise=1`, a new observation of the component."""
        size, mean, squares = (array[subset] for array in self._updated)
        df = self.prior.df + size
        return StudentT(df, mean, np.sqrt(squares / df * (1 / (self.prior.n + size) + noise)))

    def logpdf(self, values: Mapping[str, Array]) -> Array:
        weight, mu, sigma2 = (values[name][..., None] for name in self.names)
        each = self.sigma2().logpdf(sigma2) + self.mu_given(sigma2).logpdf(mu)
        terms = self.weight().logpdf(weight) + each[..., 0, :] + each[..., 1, ::-1]
        order = np.where(mu[..., 0, 0] < mu[..., 1, 0], np.log(2), -np.inf) if self.ordered else 0
        return special.logsumexp(self.log_weights + terms, axis=-1) + order

    def sample(
        self, values: Mapping[str, Array], rng: np.random.Generator, shape: Shape
    ) -> dict[str, Array]:
        first = rng.choice(len(self.log_weights), shape, p=np.exp(self.log_weights))
        subsets = np.stack([first, ~first], axis=-1)
        sigma2 = self.sigma2(subsets).sample(rng, subsets.shape)
        drawn = {
            "weight": self.weight(first).sample(rng, shape),
            "mu": self.mu_given(sigma2, subsets).sample(rng, subsets.shape),
            "sigma2": sigma2,
        }
        return relabelled(drawn) if self.ordered else drawn

    def weight_marginal(self) -> Distribution:
        size, weights = self._updated[0], np.exp(self.log_weights)
        if self.ordered:
            (nodes, shares), every = self._variance_rule, np.arange(len(size))
            terms = zip(nodes, shares, strict=True)
            weights *= 2 * sum(share * self._is_lower(node, every) for node, share in terms)
        by_size = np.bincount(size.astype(int), weights)
        first = 2 ** np.arange(len(self.x) + 1) - 1  # a subset of each size
        kept = by_size > 0
        parts = self.weight(first[kept, None])
        return Mixture(by_size[kept] / by_size.sum(), lambda _: parts, np.array(0), LOGIT)

    def mu_marginal(self) -> Distribution:
        def is_lower(mu: Array, subset: Array) -> Array:
            other = self.mu(~subset)
            return other.cdf(2 * other.loc - mu)

        link = heavy_tailed(self.x.mean(), np.hypot(self.x.std(), self.prior.scale))
        return self._tabulated(self.mu(), is_lower, link, 0.0, self._moments(1))

    def sigma2_marginal(self) -> Distribution:
        centre = 2 * np.log(self.prior.scale)
        return self._tabulated(self.sigma2(), self._is_lower, LOG, centre, self._moments(2))

    def predictive(self) -> Marginal:
        weights = 2 * np.exp(self.log_weights) * self.weight().mean()
        parts = self.mu(np.flatnonzero(weights > 0)[:, None], noise=1)
        new = Mixture(weights[weights > 0], lambda _: parts, np.array(0), moments=self._moments(1))
        return Marginal("x", new)

    def _moments(self, power: int) -> int:
        """How many moments σ^power has, up to two. An empty component has only its prior."""
        return min(int(np.ceil(self.prior.df / power)) - 1, 2)

    @cached_property
    def _variance_rule(self) -> tuple[Array, Array]:
        """Nodes and weights (node, subset) for averaging over σ², evenly spaced in its log."""
        sigma2 = self.sigma2()
        dfs, kind = np.unique(sigma2.df, return_inverse=True)
        low, high = (np.log(special.chdtri(dfs, p)) for p in (1 - 1e-9, 1e-9))
        steps = np.linspace(low, high, max(int((high - low).max() / 0.55), 18))
        shares = special.softmax((dfs * steps - np.exp(steps)) / 2, axis=0)
        return sigma2.squares / np.exp(steps)[:, kind], shares[:, kind]

    def _is_lower(self, sigma2: Array, subset: Array) -> Array:
        """The chance that a subset's mean is below its complement's, given its own σ²."""
        (nodes, shares), (size, mean, _) = self._variance_rule, self._updated
        own, other = self.mu_given(sigma2, subset), ~subset
        spread = np.sqrt(own.var() + nodes[:, other] / (self.prior.n + size[other]))
        chances = special.ndtr((mean[other] - own.loc) / spread)
        return np.einsum("ks,ks->s", shares[:, other], chances)

    def _tabulated(
        self,
        own: Distribution,
        is_lower: Callable[[Array, Array], Array],
        link: Link,
        centre: float,
        moments: int,
    ) -> Density:
        """Both components' marginals: of `own`, when its subset has the lower mean and when not."""
        subsets = len(self.log_joint)

        def block(y: Array) -> Array:
            x = link.inverse(y)
            logs = self.log_weights + own.logpdf(x[:, None])
            terms = np.exp(logs - logs.max(axis=1, keepdims=True))
            lower = np.full_like(terms, 0.5)
            if self.ordered:
                point, subset = np.nonzero(terms > NEGLIGIBLE)
                lower[point, subset] = is_lower(x[point], subset)
            sums = np.vecdot(terms, np.stack([lower, 1 - lower]).clip(1e-14))
            advance(len(y))
            return np.log(sums) + logs.max(axis=1) + link.log_slope(y)

        def log_densities(z: Array) -> Array:
            blocks = np.array_split(centre + z, min(len(z), 1 + len(z) * subsets // BLOCK))
            return np.hstack(list(on_threads(block, blocks)))

        with progress(f"Summing over {subsets:,} allocations") as advance:
            edges, logs, error = refine(
                log_densities, [-4.0, -2.0, -1.0, 0.0, 1.0, 2.0, 4.0], depth=25 + 12 * moments
            )
        return Density(
            edges, logs, np.full(2, centre), np.ones(2), link, moments, accurate(error.max())
        )


def relabelled(values: Mapping[str, Array]) -> dict[str, Array]:
    """Draws with their components swapped where that puts the means in order."""
    swap = values["mu"][..., 0] > values["mu"][..., 1]
    return {
        "weight": np.where(swap, 1 - values["weight"], values["weight"]),
        **{n: np.where(swap[..., None], values[n][..., ::-1], values[n]) for n in ("mu", "sigma2")},
    }


def mixture_posterior(allocations: Allocations) -> Posterior:
    variables = {
        "weight": Variable(allocations.weight_marginal),
        "mu": Variable(allocations.mu_marginal, labels=COMPONENTS),
        "sigma2": Variable(allocations.sigma2_marginal, labels=COMPONENTS),
    }
    return Posterior(
        variables,
        allocations.predictive,
        lambda: special.logsumexp(allocations.log_joint),
        joints=(allocations,),
        log_density=allocations.logpdf,
    )

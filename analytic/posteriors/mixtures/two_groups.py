"""Many z-scores, each from no effect or from a normal one."""

from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from veribayes import inputs, priors
from veribayes.analytic.distributions import Gamma
from veribayes.analytic.distributions.discrete import Indicators
from veribayes.analytic.distributions.spike import Effects, Slab, z_score
from veribayes.analytic.marginal import Marginal, summary_table
from veribayes.analytic.numerics import logit_beta
from veribayes.analytic.numerics.links import LOG, LOGIT
from veribayes.analytic.numerics.special import LOG_2PI
from veribayes.analytic.numerics.sums import compress, weigh
from veribayes.analytic.posterior import Posterior, Variable
from veribayes.analytic.quadrature.averaging import Softplus, average, inner_marginal
from veribayes.analytic.quadrature.joint import Axis, JointDensity
from veribayes.arrays import Array, Tensor
from veribayes.display.blocks import Block, Table
from veribayes.display.words import counted

type SlabPrior = priors.Gamma | priors.HalfNormal | priors.HalfCauchy

MAX_SCORE = 1e4
PER_TEST = ("null", "effect")
SOFTPLUS = Softplus(-3.0, 2)


class Scores(NamedTuple):
    """Squared z-scores with weights: a few hundred that stand in for any number."""

    squares: Tensor
    weights: Tensor

    @classmethod
    def of(cls, z: Array) -> "Scores":
        # The power narrows the stretches that share a polynomial, to suit the likelihood's bend.
        nodes, weights = compress((z * z / 30 + 1) ** 12, np.ones_like(z))
        return cls(30 * (nodes ** (1 / 12) - 1), weights)

    def log_likelihood(
        self, slab_sd: Tensor, log_pi0: Tensor, log_pi1: Tensor, math: ModuleType = np
    ) -> Tensor:
        """With the indicators summed out. `math=pytensor.tensor` makes it symbolic."""
        variance = (1 + slab_sd * slab_sd)[..., None]
        log_real = -(self.squares / variance + math.log(variance) + LOG_2PI) / 2
        # The null density over the other does not vary with π₀, which leaves one log for each term.
        ratio = math.sqrt(variance) * math.exp(self.squares * (1 / variance - 1) / 2)
        either = math.log(math.exp(log_pi0)[..., None] * ratio + math.exp(log_pi1)[..., None])
        return weigh(log_real, self.weights) + weigh(either, self.weights)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TwoGroupsPosterior(Posterior):
    """Of `pi0` and `slab_sd`, and of two things for each test.

    `posterior["null"]` is 1 if the test's effect is zero, so its mean is P(null).
    `posterior["effect"]` is the effect, which is exactly zero with that probability.
    """

    z: Array
    labels: pd.Index
    joint: JointDensity

    @cached_property
    def _effects(self) -> Effects:
        probes = np.linspace(0, np.minimum(abs(self.z).max(), 7), 6)
        nodes = average(
            self.joint, lambda at, sd, pi0: Slab(probes[at], sd, pi0), SOFTPLUS, np.arange(6)
        )
        slab = nodes.components(np.zeros(1, int))
        assert isinstance(slab, Slab)
        return Effects(nodes.weights, replace(slab, z=self.z), nodes.error)

    def __getitem__(self, name: str) -> Marginal:
        if inputs.choice("variable", name, [*self, *PER_TEST]) not in PER_TEST:
            return super().__getitem__(name)
        found = self._effects if name == "effect" else Indicators(self._effects.null)
        return Marginal(name, found, self.labels)

    def discoveries(self, q: float = 0.1) -> pd.DataFrame:
        """The longest list of tests whose expected share of null cases is at most `q`.

        The columns are label, z, p_null, effect (its posterior mean) and fdr, which is the
        expected share of null cases among this test and those above it.
        """
        order = np.argsort(-abs(self.z), kind="stable")
        p_null = self._effects.null[order]
        fdr = np.cumsum(p_null) / np.arange(1, len(order) + 1)
        found = np.count_nonzero(fdr <= inputs.fraction("q", q))
        rows, effect = order[:found], self._effects.mean()
        named = {"label": self.labels[rows], "z": self.z[rows], "p_null": p_null[:found]}
        return pd.DataFrame(named | {"effect": effect[rows], "fdr": fdr[:found]})

    def remarks(self) -> list[Block]:
        found = self.discoveries()
        answer = (
            f"The {len(self.z):,} tests give {counted(len(found), 'discovery', 'discoveries')} at "
            "a posterior false discovery rate of 10%. The full summary has each test's P(null) and "
            "effect."
        )
        return [answer, Table("The strongest", found.head(10))] if len(found) else [answer]

    def blocks(self) -> list[Block]:
        return [summary_table(super().summary()), *self.remarks()]

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        names = [*self, *PER_TEST]
        return pd.concat([self[name].summary(level) for name in names], ignore_index=True)


@dataclass(frozen=True, eq=False)
class TwoGroupsDensity:
    """The joint density of the scores, log slab_sd and logit π₀."""

    scores: Scores
    pi0_prior: priors.Beta
    slab_prior: SlabPrior

    def __call__(self, log_sd: Array, logit: Array) -> Array:
        prior, a, b = self.slab_prior, self.pi0_prior.a, self.pi0_prior.b
        slab = Gamma(prior.shape, prior.rate) if isinstance(prior, priors.Gamma) else prior
        sd, log_pi0, log_pi1 = np.exp(log_sd), special.log_expit(logit), special.log_expit(-logit)
        of_priors = slab.logpdf(sd) + log_sd + logit_beta.log_density(logit, a, b)
        return self.scores.log_likelihood(sd, log_pi0, log_pi1) + of_priors

    @cached_property
    def peak(self) -> Array:
        """Roughly where it is highest."""
        log_sd, logit = np.arange(-2, 9, 0.33), np.arange(-4, 13, 1.0)
        heights = self(log_sd[:, None], logit)
        row, column = np.unravel_index(heights.argmax(), heights.shape)
        return np.array([log_sd[row], logit[column]])


def two_groups_posterior(
    density: TwoGroupsDensity, z: Array, labels: pd.Index
) -> TwoGroupsPosterior:
    """Quadrature over (log slab_sd, logit π₀)."""

    def predict() -> Marginal:
        new = average(joint, lambda _, sd, pi0: z_score(pi0, sd), SOFTPLUS, None, moments)
        return Marginal("z", new)

    # The likelihood cannot tame a heavy tail: every test might be null, whatever the slab.
    moments = 0 if isinstance(density.slab_prior, priors.HalfCauchy) else 2
    log_sd, logit = density.peak
    joint = JointDensity(density, Axis(LOG, log_sd, 0.25, moments), Axis(LOGIT, logit))
    variables = {
        "slab_sd": Variable(lambda: joint.outer),
        "pi0": Variable(lambda: inner_marginal(joint, SOFTPLUS), ("slab_sd",), joint.inner_given),
    }
    return TwoGroupsPosterior(variables, predict, joint.log_mass, z=z, labels=labels, joint=joint)

"""Coordinates in which NUTS finds a posterior near zero and about one wide, in any units."""

from collections.abc import Callable
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform

from veribayes import priors


class Standardised(Transform):  # type: ignore[misc]
    """NUTS moves z, where the variable is link⁻¹(centre + width · z).

    `frame` takes the variable's last two parameters and gives the centre and the width. When they
    are those of its posterior given its parents, a hierarchy has no funnel, be the data weak (where
    this is the non-centred form) or strong (the centred form). The model itself is unchanged.
    """

    name = "z"
    ndim_supp = 0

    def __init__(self, frame: Callable[[Any, Any], tuple[Any, Any]], link: Any = None) -> None:
        self.frame, self.link = frame, link

    def forward(self, value: Any, *inputs: Any) -> Any:
        centre, width = self.frame(*inputs[-2:])
        return ((self.link.forward(value) if self.link else value) - centre) / width

    def backward(self, value: Any, *inputs: Any) -> Any:
        centre, width = self.frame(*inputs[-2:])
        return self.link.backward(centre + width * value) if self.link else centre + width * value

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        centre, width = self.frame(*inputs[-2:])
        linked = self.link.log_jac_det(centre + width * value) if self.link else 0 * value
        return linked + pt.log(width)


LOG, LOGIT = pm.distributions.transforms.log, pm.distributions.transforms.logodds


def near(centre: Any, width: Any, link: Any = None) -> Standardised:
    """Coordinates for a variable that lies within about `width` of `centre` on its link's scale."""
    return Standardised(lambda *_: (centre, width), link)


def beta_frame(a: Any, b: Any) -> tuple[Any, Any]:
    """About where, and how wide, a Beta(a, b) variable is on the logit scale."""
    return pt.log(a / b), pt.sqrt(1 / a + 1 / b)


def updated(estimate: Any, worth: Any) -> Standardised:
    """Coordinates for a normal variable with an `estimate` that is `worth` times its prior."""
    return Standardised(
        lambda mean, sd: (mean + worth / (1 + worth) * (estimate - mean), sd / pt.sqrt(1 + worth))
    )


def with_prior(prior: Any, centre: Any, width: Any) -> tuple[Any, Any]:
    """An estimate and its error, moved by a normal prior if there is one."""
    if not isinstance(prior, priors.Normal):
        return centre, width
    trust = prior.sd**2 / (prior.sd**2 + width**2)
    return prior.mean + trust * (centre - prior.mean), width * pt.sqrt(trust)


def shrunken(estimates: Any, precisions: Any) -> Standardised:
    """Coordinates for normal effects, of which the data give estimates."""

    def frame(mu: Any, tau: Any) -> tuple[Any, Any]:
        rest = 1 / (1 + tau**2 * precisions)
        return mu + (1 - rest) * (estimates - mu), tau * pt.sqrt(rest)

    return Standardised(frame)

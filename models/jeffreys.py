"""Fisher information and Jeffreys' prior for any PyMC likelihood, by automatic differentiation."""

from collections.abc import Callable

import numpy as np

from veribayes import inputs
from veribayes.arrays import Array, Tensor
from veribayes.errors import InputError

type Likelihood = Callable[..., Tensor]

OUTCOMES = 2000  # a discrete observation is summed this far either side of its centre
STEP = 0.1  # between continuous outcomes, in the logarithm of their distance from the centre
LOST_MASS = 1e-6


def fisher_information(likelihood: Likelihood, *at: float) -> Array:
    """The expected Fisher information of one observation, as a matrix.

    Parameters
    ----------
    likelihood
        A function from the parameters to the distribution of one number, made with `.dist`. The
        values that the number can take must not depend on the parameters.
    *at
        The value of each parameter.

    Examples
    --------
    >>> import pymc as pm
    >>> fisher_information(lambda mu, scale: pm.Cauchy.dist(mu, scale), 0.0, 2.0).round(6) + 0
    array([[0.125, 0.   ],
           [0.   , 0.125]])
    """
    import pytensor
    import pytensor.tensor as pt

    values = [inputs.number(f"parameter {i + 1}", value) for i, value in enumerate(at)]
    parameters = [pt.dscalar() for _ in values]
    outputs = _information(likelihood, parameters)
    # One evaluation is quicker to interpret than to compile.
    mode = pytensor.compile.Mode("py", "fast_compile")
    evaluate = pytensor.function(parameters, outputs, mode=mode, on_unused_input="ignore")
    with np.errstate(all="ignore"):
        information, mass, mean_score = evaluate(*values)
    if not abs(mass - 1) < LOST_MASS:
        raise InputError(
            f"At {values}, the outcomes summed hold a probability of {mass:.6g}, not 1. The "
            "parameters are invalid, the density is not smooth, or a discrete distribution "
            f"spreads over more than {2 * OUTCOMES:,} values."
        )
    if not mean_score < LOST_MASS**0.5:
        raise InputError(
            "The Fisher information is not defined: the possible outcomes depend on the parameters."
        )
    return np.asarray(information)


def jeffreys_log_prior(likelihood: Likelihood, *parameters: Tensor) -> Tensor:
    """The log of Jeffreys' prior, up to a constant, as a tensor for `pm.Potential`.

    Give the parameters flat priors of their own, so that this term is their whole prior. It is NaN
    wherever `fisher_information` would refuse, which the sampler reports as a divergence.

    Parameters
    ----------
    likelihood
        As for `fisher_information`.
    *parameters
        The model's scalar variables, in the order that `likelihood` takes them.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model():
    ...     rate = pm.HalfFlat("rate")
    ...     _ = pm.Potential("jeffreys", jeffreys_log_prior(pm.Poisson.dist, rate))
    ...     _ = pm.Poisson("y", rate, observed=[3, 1, 4])
    """
    import pytensor.tensor as pt
    from pytensor.graph.replace import graph_replace

    given = [pt.as_tensor(parameter).astype("float64") for parameter in parameters]
    if any(parameter.ndim for parameter in given):
        raise InputError("Each parameter must be a scalar. Pass a vector's elements one by one.")
    free = [pt.dscalar() for _ in given]
    information, mass, mean_score = _information(likelihood, free)
    determinant = information[0, 0] if len(free) == 1 else pt.linalg.det(information)
    sound = (abs(mass - 1) < LOST_MASS) & (mean_score < LOST_MASS**0.5)
    log_prior = pt.switch(sound, pt.log(determinant) / 2, np.nan)
    return graph_replace(log_prior, dict(zip(free, given, strict=True)), strict=False)


def _information(likelihood: Likelihood, parameters: list[Tensor]) -> list[Tensor]:
    """E(score · score'), and two checks: the total probability and the largest mean score."""
    import pymc as pm
    import pytensor.tensor as pt
    from pymc.pytensorf import rewrite_pregrad
    from pytensor.gradient import disconnected_grad
    from pytensor.graph.replace import vectorize_graph

    if not parameters:
        raise InputError("Give at least one parameter after the likelihood.")
    observation = likelihood(*parameters)
    if getattr(observation, "ndim", None) != 0 or observation.owner is None:
        raise InputError(
            "likelihood must return the distribution of one number, such as pm.Poisson.dist(rate)."
        )
    outcome = observation.type()
    log_density = rewrite_pregrad(_unchecked(pm.logp(observation, outcome)))
    score = pt.stack(pt.grad(log_density, parameters, disconnected_inputs="ignore"))

    nodes, log_widths = map(disconnected_grad, _outcomes(observation))
    # Where the density vanishes its derivatives are NaN, so those nodes move to the likeliest.
    log_mass = disconnected_grad(vectorize_graph(log_density, {outcome: nodes})) + log_widths
    possible = (log_mass > -200) & (log_mass < np.inf)
    nodes = pt.switch(possible, nodes, nodes[pt.argmax(pt.switch(possible, log_mass, -np.inf))])
    log_densities, scores = vectorize_graph([log_density, score], {outcome: nodes})
    mass = pt.exp(log_densities + pt.switch(possible, log_widths, -np.inf))
    information = (mass[:, None, None] * scores[:, :, None] * scores[:, None, :]).sum(axis=0)
    mean_score = abs((mass[:, None] * scores).sum(axis=0)) / pt.sqrt(pt.diag(information) + 1e-300)
    fixed_ends = _has_fixed_ends(observation, parameters)
    return [information, mass.sum(), mean_score.max() if fixed_ends else pt.constant(np.inf)]


def _unchecked(log_density: Tensor) -> Tensor:
    """The log density, minus infinity for invalid parameters in place of an exception."""
    from pymc.logprob.utils import local_check_parameter_to_ninf_switch
    from pytensor.graph.rewriting.basic import in2out
    from pytensor.graph.rewriting.utils import rewrite_graph

    switch = in2out(local_check_parameter_to_ninf_switch)
    return rewrite_graph(log_density, include=[], custom_rewrite=switch)


def _transform(observation: Tensor) -> Tensor:
    from pymc.distributions.transforms import _default_transform

    return _default_transform(observation.owner.op, observation)


def _has_fixed_ends(observation: Tensor, parameters: list[Tensor]) -> bool:
    from pytensor.graph.traversal import ancestors

    if (transform := _transform(observation)) is None:
        return True
    mapped = transform.backward(observation.type(), *observation.owner.inputs)
    return not set(parameters) & set(ancestors([mapped]))


def _outcomes(observation: Tensor) -> tuple[Tensor, Tensor]:
    """Outcomes that cover the distribution at any scale, and the log of the width of each."""
    import pytensor.tensor as pt
    from pymc.distributions.distribution import support_point

    centre = support_point(observation)
    if observation.dtype.startswith("int"):
        nodes = centre + np.arange(-OUTCOMES, OUTCOMES + 1)
        return nodes, pt.zeros(2 * OUTCOMES + 1)
    log_distance = np.arange(-45, 45, STEP)
    offsets = np.concatenate([-np.exp(log_distance), np.exp(log_distance)])
    log_widths = pt.as_tensor(np.tile(log_distance, 2) + np.log(STEP))
    if (transform := _transform(observation)) is None:
        return centre + offsets, log_widths
    arguments = observation.owner.inputs
    line = transform.forward(centre, *arguments) + offsets
    stretch = transform.log_jac_det(line, *arguments)
    return transform.backward(line, *arguments), log_widths + stretch

"""The kinds of model that can have a reference. Telling them apart imports none of them."""

import sys
from typing import TYPE_CHECKING

import numpy as np

from veribayes.errors import InputError
from veribayes.validation.reference.problem import Problem
from veribayes.validation.reference.sources.function import LogDensity, function_problem

if TYPE_CHECKING:
    import pymc as pm


def is_model(candidate: object) -> bool:
    """Whether this is a PyMC model, a Bambi model or a `LogDensity`."""
    return isinstance(candidate, LogDensity) or is_pymc(candidate) or is_bambi(candidate)


def is_pymc(candidate: object) -> bool:
    return "pymc" in sys.modules and isinstance(candidate, sys.modules["pymc"].Model)


def is_bambi(candidate: object) -> bool:
    return "bambi" in sys.modules and isinstance(candidate, sys.modules["bambi"].Model)


def pymc_of(model: "pm.Model") -> "pm.Model":
    """A PyMC model itself, or the one that a Bambi model builds."""
    if not is_bambi(model):
        return model
    if not model.built:
        model.build()
    return model.backend.model


def problem_for(model: object, rng: np.random.Generator) -> Problem:
    if isinstance(model, LogDensity):
        return function_problem(model, rng)
    if is_pymc(model):
        from veribayes.validation.reference.sources.pymc_model import pymc_problem

        return pymc_problem(model, rng)
    if is_bambi(model):
        from veribayes.validation.reference.sources.bambi_model import bambi_problem

        return bambi_problem(model, pymc_of(model), rng)
    hint = ' Name a function\'s parameters: LogDensity(function, {"mu": (), "theta": 8}).'
    raise InputError(
        "model must be a PyMC model, a Bambi model or a validation.LogDensity, not a "
        f"{type(model).__name__}.{hint if callable(model) else ''}"
    )

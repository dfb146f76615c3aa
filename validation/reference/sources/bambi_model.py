"""A Bambi model as a `Problem`, under the names and in the terms that Bambi's draws have.

After sampling, Bambi drops the standardised offsets of its group effects, and moves the intercept
from the predictors' means to zero.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import graph_replace

from veribayes.validation.reference.problem import Problem
from veribayes.validation.reference.sources.pymc_model import Shown, pymc_problem

type BambiModel = Any  # Bambi is not typed


def bambi_problem(bambi: BambiModel, model: pm.Model, rng: np.random.Generator) -> Problem:
    """`model` is the one that `bambi` has built."""
    shown = {}
    for offset in model.free_RVs:
        name = offset.name.removesuffix("_offset")
        if name != offset.name and name in model.named_vars:
            shown[offset.name] = Shown(
                name, graph_replace(model[name], {offset: pt.ones_like(offset)})
            )
    for built in bambi.backend.distributional_components.values():
        component = built.component
        if component.intercept_term and component.common_terms and bambi.center_predictors:
            name = component.intercept_term.alias or component.intercept_term.name
            terms = [model[term.alias or term.name] for term in component.common_terms.values()]
            slopes = pt.concatenate([pt.atleast_Nd(t, n=model[name].ndim + 1) for t in terms])
            means = built.design_matrix_without_intercept.mean(axis=0)
            shown[name] = Shown(name, shift=-pt.dot(means, slopes))
    return pymc_problem(model, rng, shown, hidden=bambi.family.likelihood.params)

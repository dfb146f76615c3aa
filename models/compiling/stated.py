"""The log density of a model as it is stated, at a few points."""

from collections.abc import Mapping

import numpy as np

from veribayes.arrays import Array
from veribayes.models.compiling.cache import cached
from veribayes.models.compiling.programs import Program
from veribayes.models.forms import Form


def stated_log_density(form: Form, values: Mapping[str, Array]) -> Array:
    """At values of the free variables, with a point along the first axis of each."""
    stated = form.as_stated
    program, free = cached(stated, "stated", _program)
    points = zip(*(values[form.names.get(name, name)] for name in free), strict=True)
    data = [np.asarray(a, v.dtype) for a, v in zip(stated.inputs, program.inputs, strict=False)]
    return np.array([program([*data, *point])[0] for point in points])


def _program(form: Form) -> tuple[Program, list[str]]:
    from veribayes.models.compiling.graphs import own_settings, stated_program

    with own_settings():
        return stated_program(form)

"""The prior that a user's argument stands for."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import fields
from numbers import Real
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from veribayes.errors import InputError
from veribayes.priors.base import Prior, kebab_case
from veribayes.priors.families import Fixed


class EarlierPosterior(Protocol):
    """An earlier posterior, which serves as the next batch's prior."""

    @property
    def conjugate(self) -> Prior | None: ...


type PriorLike = Prior | str | float | Sequence[ArrayLike] | EarlierPosterior


def resolve[P: Prior](
    name: str,
    value: PriorLike,
    families: tuple[type[P], ...],
    named: Mapping[str, Prior] | None = None,
) -> P:
    """The prior that a user's argument stands for, which must be of one of `families`.

    `value` is a prior, its text, a key of `named`, a number (for `Fixed`), a tuple of the first
    family's parameters, or an earlier conjugate posterior.

    >>> from veribayes.priors import SPREADS
    >>> resolve("prior", "Half-Cauchy(5)", SPREADS)
    HalfCauchy(scale=5.0)
    """
    named = named or {}
    earlier = getattr(value, "conjugate", None)  # numbers have a method of this name too
    if earlier is None and hasattr(value, "conjugate"):
        raise InputError(
            f"{name} cannot be this posterior, which is of no conjugate family. (That of a "
            'TreatmentEffect is, given variances="equal".)'
        )
    prior: object = earlier if isinstance(earlier, Prior) else value
    try:
        if isinstance(prior, str):
            prior = named.get(prior.strip().lower()) or _parse(prior, families)
        if isinstance(prior, Real):
            prior = Fixed(float(prior))
        if isinstance(prior, tuple | list | np.ndarray):
            prior = families[0](*prior)
    except InputError:
        raise
    except (SyntaxError, KeyError, TypeError, ValueError, OverflowError):
        pass  # the message below lists the forms that can be read
    if isinstance(prior, families):
        return prior
    forms = ", ".join([*named, *map(_signature, families)])
    shown = repr(str(value)) if isinstance(value, str | Real | tuple | list | Prior) else "this"
    raise InputError(f"{name} must be one of {forms}; {shown} is none of them.")


def _parse(text: str, families: tuple[type[Prior], ...]) -> object:
    word, bracket, rest = text.strip().partition("(")
    by_name = {family.__name__.lower(): family for family in families}
    family = by_name.get(re.sub(r"[-_ ]", "", word.lower()))
    if family is None:
        return ast.literal_eval(text.strip())
    return family(*ast.literal_eval(f"[{rest.removesuffix(')')}]") if bracket else ())


def _signature(family: type[Prior]) -> str:
    parameters = ", ".join(field.name for field in fields(family))
    return kebab_case(family.__name__) + (f"({parameters})" if parameters else "")

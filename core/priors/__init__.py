"""Priors, as objects or as text: `HalfCauchy(5)` and `"half-cauchy(5)"` are the same prior.

Each knows its density and its form in PyMC, which is imported only when that form is asked for.
"""

from veribayes.priors.base import Prior, kebab_case
from veribayes.priors.derived import Above, PowerOf
from veribayes.priors.families import (
    PROPER_SPREADS,
    SPREADS,
    Beta,
    Conjugate,
    Fixed,
    Flat,
    Gamma,
    HalfCauchy,
    HalfNormal,
    InverseChi2,
    Normal,
    NormalInverseChi2,
    Power,
    Spread,
    StudentT,
)
from veribayes.priors.parsing import PriorLike, resolve

__all__ = [
    "PROPER_SPREADS",
    "SPREADS",
    "Above",
    "Beta",
    "Conjugate",
    "Fixed",
    "Flat",
    "Gamma",
    "HalfCauchy",
    "HalfNormal",
    "InverseChi2",
    "Normal",
    "NormalInverseChi2",
    "Power",
    "PowerOf",
    "Prior",
    "PriorLike",
    "Spread",
    "StudentT",
    "kebab_case",
    "resolve",
]

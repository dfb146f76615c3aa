"""What every prior offers: its text, its density and its form in PyMC."""

import re
from dataclasses import astuple, dataclass, fields
from typing import ClassVar

from veribayes import inputs
from veribayes.arrays import Array, Tensor


def kebab_case(name: str) -> str:
    """A class's name as it is typed in text: HalfCauchy is half-cauchy."""
    return re.sub(r"(?<=.)(?=[A-Z][a-z])", "-", name).lower()


@dataclass(frozen=True)
class Prior:
    """A family and its parameters, which are above zero unless listed as `signed`."""

    signed: ClassVar[tuple[str, ...]] = ()
    in_pymc: ClassVar[str]  # the distribution there that takes the same parameters

    def __post_init__(self) -> None:
        for field in fields(self):
            read = inputs.number if field.name in self.signed else inputs.positive
            name = f"The {field.name} of a {kebab_case(type(self).__name__)} prior"
            object.__setattr__(self, field.name, read(name, getattr(self, field.name)))

    def __str__(self) -> str:
        values = ", ".join(re.sub(r"\.0\b", "", repr(value)) for value in astuple(self))
        return kebab_case(type(self).__name__) + (f"({values})" if values else "")

    @property
    def proper(self) -> bool:
        return True

    def describe(self, name: str) -> str:
        """This prior on the variable `name`, with its numbers rounded for a reader."""
        rounded = re.sub(r"\d+\.\d{4,}(e[-+]\d+)?", lambda n: f"{float(n[0]):.3g}", str(self))
        return f"{name} ~ {rounded}"

    def logpdf(self, x: Array) -> Array:
        """The log density, up to a constant if the prior is improper."""
        raise NotImplementedError

    def ppf(self, q: Array) -> Array:
        """The quantiles of a proper prior."""
        raise NotImplementedError

    def variable(self, name: str, dims: str | None = None) -> Tensor:
        """Add a variable with this prior to the current PyMC model."""
        import pymc as pm

        return getattr(pm, self.in_pymc)(name, *self._parameters(), dims=dims)

    def positive_variable(self, name: str) -> Tensor:
        """`variable`, for a spread: a flat prior is then flat above zero."""
        return self.variable(name)

    def dist(self, size: Tensor = None) -> Tensor:
        """This prior as a PyMC distribution outside any model."""
        import pymc as pm

        return getattr(pm, self.in_pymc).dist(*self._parameters(), size=size)

    def logp(self, x: Tensor) -> Tensor:
        """`logpdf` for a tensor."""
        import pymc as pm

        return pm.logp(self.dist(), x)

    def _parameters(self) -> list[Tensor]:
        return [getattr(self, field.name) for field in fields(self)]


def improper_variable(prior: Prior, name: str) -> Tensor:
    import pymc as pm

    variable = pm.HalfFlat(name)
    pm.Potential(f"{name}_prior", prior.logp(variable))
    return variable

"""A posterior, as a chain of conditional distributions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from enum import StrEnum

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from veribayes import inputs
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.joint import Joint
from veribayes.analytic.marginal import (
    MAX_VALUES,
    Marginal,
    as_numbers,
    axes_of,
    posterior_heading,
    summary_table,
    unflattened,
)
from veribayes.analytic.variable import Variable as Variable
from veribayes.arrays import Array, Numeric, Seed
from veribayes.display.blocks import Block
from veribayes.display.result import Plot, Result
from veribayes.display.words import counted
from veribayes.errors import InputError
from veribayes.priors import Prior

type Index = slice | Array
EVERY = slice(None)


class Kind(StrEnum):
    """How a posterior was computed."""

    CLOSED_FORM = "closed form"
    QUADRATURE = "quadrature"
    IMPORTANCE_SAMPLING = "importance sampling"


@dataclass(frozen=True, repr=False, eq=False)
class Posterior(Result):
    """The joint posterior of a model, from closed forms, quadrature or importance sampling.

    `posterior["name"]` is a variable's `Marginal`.

    Attributes
    ----------
    variables
        In an order in which each depends on earlier ones alone.
    predict
        Makes the posterior predictive distribution.
    compute_log_evidence
        Of the marginal likelihood. None where the prior is improper.
    conjugate
        This posterior as a prior, where it is of the prior's family. A model's `prior` argument
        takes the posterior itself, so that one batch of data follows on another.
    remake
        Makes this posterior again, which is how it is pickled.
    joints
        The groups of variables that depend on each other. Of such a variable, `Variable` gives
        the marginal and the labels, and its `Joint` the draws.
    log_density
        The joint log density up to a constant, where `joints` keep the chain from giving it.
    is_exact
        False for importance sampling.
    method
        How it was computed, as a sentence, where `kind` does not say enough.
    """

    variables: Mapping[str, Variable]
    predict: Callable[..., Marginal] | None = None
    compute_log_evidence: Callable[[], float] | None = None
    conjugate: Prior | None = None
    remake: Callable[[], "Posterior"] | None = None
    _: KW_ONLY
    joints: tuple[Joint, ...] = ()
    log_density: Callable[[Mapping[str, Array]], Array] | None = None
    is_exact: bool = True
    method: str = ""

    def __getitem__(self, name: str) -> Marginal:
        variable = self._variable(name)
        return Marginal(name, variable.distribution, variable.labels, self.is_exact)

    def __reduce__(self) -> str | tuple[object, ...]:
        return (self.remake, ()) if self.remake else super().__reduce__()

    def __iter__(self) -> Iterator[str]:
        return iter(self.variables)

    @property
    def free(self) -> dict[str, Variable]:
        """The variables that are not functions of others."""
        return {name: v for name, v in self.variables.items() if v.formula is None}

    @property
    def log_evidence(self) -> float | None:
        """The log marginal likelihood of the data, or None where the prior is improper."""
        return None if self.compute_log_evidence is None else float(self.compute_log_evidence())

    @property
    def error(self) -> float:
        """The estimated largest error in any marginal CDF. Zero for closed forms."""
        return max(variable.distribution.error for variable in self.variables.values())

    @property
    def kind(self) -> Kind:
        if not self.is_exact:
            return Kind.IMPORTANCE_SAMPLING
        return Kind.QUADRATURE if self.error else Kind.CLOSED_FORM

    @property
    def heading(self) -> str:
        """What titles and captions call this posterior."""
        return posterior_heading(self.is_exact)

    @property
    def provenance(self) -> str:
        """The method and the measured error, in words."""
        method = self.method or f"Computed by {self.kind}."
        error = f" The error in any probability is measured as at most {self.error:.2g}."
        return method + error if self.error else method

    def joint_of(self, name: str) -> Joint | None:
        """The group of dependent variables that `name` belongs to, if any."""
        return next((joint for joint in self.joints if name in joint.names), None)

    def predictive(self, **design: object) -> Marginal:
        """The distribution of a new observation or group. Each model documents its options."""
        if self.predict is None:
            raise InputError("This posterior has no predictive distribution.")
        return replace(self.predict(**design), is_exact=self.is_exact)

    def conditional(self, name: str, /, **values: ArrayLike) -> Marginal:
        """The distribution of `name` given one value of each variable that it depends on."""
        variable = self._variable(name)
        if variable.conditional is None and self.joint_of(name):
            raise InputError(f"{name} is known only jointly with others. Use sample().")
        if variable.formula is not None or set(values) != set(variable.given):
            relation = "a function of" if variable.formula else "conditional on"
            raise InputError(f"{name} is {relation} {' and '.join(variable.given) or 'nothing'}.")
        for other, value in values.items():
            earlier, point = self.variables[other], as_numbers(other, value)
            if variable.dims and point.size not in (1, earlier.size):
                raise InputError(f"{other} must be {counted(earlier.size, 'number')}.")
            lower, upper = earlier.distribution.support
            if not np.all((lower < point) & (point < upper)):
                raise InputError(f"{other} must lie between {lower:g} and {upper:g}.")
        return Marginal(name, self.factor(name, values), variable.labels, self.is_exact)

    def factor(
        self, name: str, values: Mapping[str, ArrayLike], index: Index = EVERY
    ) -> Distribution:
        """The distribution of `name` given arrays of earlier values, such as draws.

        With `index`, it covers those elements of a vector, and `values` holds just those elements
        of the other variables on its dimension. A vector without a conditional is always whole.
        """
        variable = self.variables[name]
        if variable.conditional is None:
            return variable.distribution
        leading = [index] if variable.dims else []
        return variable.conditional(*leading, *self._arguments(variable, values))

    def logpdf(self, values: Mapping[str, ArrayLike]) -> Numeric:
        """The joint log density of the `free` variables. With `joints`, up to a constant."""
        free = self.free
        if absent := [name for name in free if name not in values]:
            raise InputError(f"The joint density needs a value for {', '.join(absent)}.")
        arrays = {name: np.asarray(values[name], dtype=float) for name in free}
        if self.log_density is not None:
            return self.log_density(arrays)
        if any(v.conditional is None and self.joint_of(name) for name, v in free.items()):
            raise InputError("This posterior has marginal densities, but no joint one.")
        total = np.zeros(())
        with np.errstate(all="ignore"):
            for name in free:
                term = self.factor(name, arrays).logpdf(arrays[name])
                term = term.sum(-1) if self.variables[name].dims else term
                total = np.where(total == -np.inf, total, total + term)
        return total[()]

    def complete(
        self,
        values: Mapping[str, Array],
        names: list[str],
        rng: np.random.Generator,
        shape: tuple[int, ...],
        index: Index = EVERY,
    ) -> dict[str, Array]:
        """`values` with draws of `names` added, each from its distribution given the rest.

        A `Joint` is drawn whole, whatever the `index`.
        """
        values = dict(values)
        for name in names:
            variable = self.variables[name]
            if joint := self.joint_of(name):
                if name not in values:
                    values |= joint.sample(values, rng, shape)
            elif variable.formula is not None:
                values[name] = variable.formula(*self._arguments(variable, values))
            else:
                size = () if variable.labels is None else (len(variable.labels[index]),)
                values[name] = self.factor(name, values, index).sample(rng, shape + size)
        return values

    def sample(self, draws: int = 4000, seed: Seed = None, *, chains: int = 1) -> xr.Dataset:
        """Independent joint draws, with the dimensions chain and draw that ArviZ expects."""
        chains = inputs.whole("chains", chains, 1, 1000)
        widest = max(variable.size for variable in self.variables.values())
        draws = inputs.whole("draws", draws, 1, MAX_VALUES // (chains * widest))
        values = self.complete({}, list(self), inputs.generator(seed), (chains, draws))
        return self.dataset(values)

    def dataset(self, values: Mapping[str, Array]) -> xr.Dataset:
        """Arrays of draws, by chain and draw, with this posterior's dimensions and labels.

        The elements of a variable with several dimensions may lie along one axis, or along each.
        """
        arrays = {}
        for name, variable in self.variables.items():
            is_flat = len(values[name].shape) == 3
            shaped = unflattened(values[name], variable.labels) if is_flat else values[name]
            arrays[name] = ("chain", "draw", *variable.dims), shaped
        chains, draws = values[next(iter(self))].shape[:2]
        coords = {dim: plain_labels(labels) for dim, labels in self.coords.items()}
        return xr.Dataset(arrays, {"chain": range(chains), "draw": range(draws), **coords})

    @property
    def coords(self) -> dict[str, pd.Index]:
        """The labels of each dimension."""
        axes = (axes_of(variable.labels) for variable in self.variables.values())
        return {dim: labels for each in axes for dim, labels in each.items()}

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Rows of variable, label, mean, sd, and the equal-tailed lower, median and upper."""
        tables = [self[name].summary(level) for name in self.scalars_first()]
        return pd.concat(tables, ignore_index=True)

    def scalars_first(self) -> list[str]:
        return sorted(self, key=lambda name: len(self.variables[name].dims))

    def plot(self) -> Plot:
        """The densities of the scalars. `posterior[name].plot()` shows any one variable."""
        from veribayes.analytic.plots.posterior import densities

        if names := self.in_panels():
            return densities([self[name] for name in names], self.heading)
        return self[next(iter(self))].plot()

    def in_panels(self) -> list[str]:
        """The variables that a plot of densities can show: the scalars, and short vectors."""
        from veribayes.analytic.plots.posterior import OVERLAID

        return [name for name, variable in self.variables.items() if variable.size <= OVERLAID]

    @property
    def title(self) -> str:
        return f"{self.heading} of {', '.join(self)}"

    def blocks(self) -> list[Block]:
        table = summary_table(self.summary(), is_exact=self.is_exact)
        return [table, self.provenance] if self.method or not self.is_exact else [table]

    def remarks(self) -> list[Block]:
        """What a fit shows of this posterior besides its variables."""
        return []

    def to_dict(self) -> dict[str, object]:
        return {
            "summary": self.summary(),
            "log_evidence": self.log_evidence,
            "error": self.error,
            "kind": self.kind,
            "method": self.provenance,
        }

    def _variable(self, name: str) -> Variable:
        return self.variables[inputs.choice("variable", name, list(self))]

    def _arguments(self, variable: Variable, values: Mapping[str, ArrayLike]) -> Iterator[Array]:
        for name in variable.given:
            value = np.asarray(values[name], dtype=float)
            yield value[..., None] if variable.dims and not self.variables[name].dims else value


def plain_labels(labels: pd.Index) -> pd.Index:
    """Labels that ArviZ and netCDF can hold: as text, unless they are numbers or plain dates."""
    plain = isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "biufM"
    return labels if plain or labels.inferred_type == "string" else labels.map(str)

"""A user's PyMC or Bambi model, in the shape that a fit needs."""

import shlex
import warnings
from dataclasses import dataclass, field
from typing import Any, NoReturn, Self

import numpy as np
import pandas as pd
import xarray as xr

from veribayes import inputs
from veribayes.arrays import Seed
from veribayes.errors import InputError
from veribayes.models import wording
from veribayes.models.base import Model
from veribayes.progress import progress, without_pymc_log
from veribayes.validation.reference.kinds import is_bambi, pymc_of

type Source = Any  # a PyMC or a Bambi model, neither of which is typed

LEADING = 3  # variables in the answer, and vectors in the main table


@dataclass(frozen=True, eq=False, repr=False)
class OwnModel(Model):
    """Of the model itself, a saved fit keeps only the `statement`: opening one runs no code.

    Attributes
    ----------
    scalars, arrays
        The variables' names, in the order in which to show them.
    source
        The PyMC or Bambi model.
    """

    statement: tuple[str, ...]
    scalars: tuple[str, ...]
    arrays: tuple[str, ...]
    source: Source = field(default=None, kw_only=True)

    about = "Your own model"

    @classmethod
    def of(cls, source: Source) -> Self:
        model = pymc_of(source)
        if not model.free_RVs:
            raise InputError("The model has no free variables, and so no posterior.")
        shown = model.free_RVs + model.deterministics
        if is_bambi(source):  # without its inner workings, and with the coefficients first
            hidden = source.family.likelihood.params
            components = source.distributional_components.values()
            common = [name for component in components for name in component.common_terms]
            shown = [v for v in shown if v.name not in hidden and not v.name.endswith("_offset")]
            shown.sort(key=lambda variable: variable.name not in common)
        return cls(
            tuple(line.strip() for line in model.str_repr().splitlines()),
            tuple(variable.name for variable in shown if not variable.ndim),
            tuple(variable.name for variable in shown if variable.ndim),
            source=source,
        )

    @property
    def equations(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.statement

    @property
    def without_exact(self) -> str:
        return "A model of your own has no exact posterior. Use validation.reference_for."

    @property
    def describes_rows(self) -> bool:
        return False

    def for_reference(self) -> object:
        if self.source is None:
            raise InputError("A saved fit does not hold your model's code, so it cannot be run.")
        return self.source

    def subjects(self) -> dict[str, str]:
        return {name: name for name in self.scalars[:LEADING]}

    def vectors(self) -> list[str]:
        return list(self.arrays[:LEADING])

    def answer(self, summary: pd.DataFrame) -> str:
        if self.scalars:
            return super().answer(summary)
        return wording.extremes(self.arrays[0], summary, self.arrays[0], "element")

    def arguments(self) -> dict[str, object]:
        return {"statement": self.statement, "scalars": self.scalars, "arrays": self.arrays}

    def sample(  # type: ignore[override]
        self,
        draws: int = 1000,
        *,
        chains: int = 4,
        tune: int = 1000,
        seed: Seed = None,
        target_accept: float = 0.8,
    ) -> xr.DataTree:
        """Draws from `pm.sample`, or from Bambi's `fit`."""
        import pymc as pm

        source: Source = self.for_reference()
        settings: dict[str, object] = {
            "draws": inputs.whole("draws", draws, 1),
            "chains": inputs.whole("chains", chains, 1, 1000),
            "tune": inputs.whole("tune", tune, 10, 1e6),
            "random_seed": int(inputs.generator(seed).integers(2**31)),
            "progressbar": False,
            "compute_convergence_checks": False,
        }
        if pymc_of(source).continuous_value_vars:
            settings["target_accept"] = inputs.fraction("target_accept", target_accept)
        # The verdict replaces PyMC's notes and warnings on convergence.
        unwarned = warnings.catch_warnings(action="ignore", category=RuntimeWarning)
        with progress("Sampling"), without_pymc_log(), unwarned:
            tree: xr.DataTree = (
                source.fit(inference_method="nutpie", **settings)
                if is_bambi(source)
                else pm.sample(model=source, **settings)
            )
        posterior, statistics = tree["posterior"], tree["sample_stats"]
        for name, absent in {"energy": np.nan, "diverging": False}.items():
            if name not in statistics:  # no variable was NUTS' to sample
                statistics[name] = ("chain", "draw"), np.full((chains, draws), absent)
        names = [name for name in posterior.data_vars if name in (*self.scalars, *self.arrays)]
        posterior.attrs.update(sampled_by_nuts=shlex.join(map(str, names)), tuning_steps=tune)
        posterior.attrs.update(sampler="PyMC", form="stated")
        return tree

    def _unknown(self, values: object = None) -> NoReturn:
        raise InputError("That needs a model from veribayes.models, not one of your own.")

    _posterior = _joint = likelihood = _unknown

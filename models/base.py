"""What every model is: immutable data and priors, an exact posterior, and PyMC forms."""

from abc import abstractmethod
from collections.abc import Mapping, Sized
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
import pandas as pd
import xarray as xr

from veribayes import inputs
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.marginal import MAX_VALUES
from veribayes.analytic.posterior import Posterior, plain_labels
from veribayes.arrays import Array, Seed
from veribayes.display.result import tells_dropped
from veribayes.errors import InputError
from veribayes.models.arguments import Clean as Clean
from veribayes.models.arguments import Declared
from veribayes.models.arguments import column as column  # a model of one's own needs these too
from veribayes.models.arguments import option as option
from veribayes.models.assumptions import Departure, Layer
from veribayes.models.forms import Form
from veribayes.models.presentation import Presentation

if TYPE_CHECKING:
    import pymc as pm

type FormName = Literal["reduced", "joint"]
type Reduction = Literal["trials", "exposure", "summaries"]

MAX_GROUPS = 5_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Model(Declared, Presentation):
    """Data and priors, checked when the model is made.

    A subclass's fields are its arguments, declared as in `models.arguments`. They are made clean
    once, so `dataclasses.replace` makes a variant of a model. The subclass also declares all that
    fits, reports, readers of tables and commands need of it; nothing else asks what class it is.

    Attributes
    ----------
    dropped
        How many rows `missing="drop"` left out.
    column_names
        By argument, the name that its data had in the user's table, if they had one.
    places
        Where its rows stood in that table, if that is known.
    """

    command: ClassVar[str] = "fit"  # the one that fits it
    has_ranking: ClassVar[bool] = False  # and all else of `Hierarchical`, for the command rank
    # The arguments for its outcome and that one's size, if a league table can add covariates.
    case_mix_columns: ClassVar[tuple[str, ...]] = ()
    observed_name: ClassVar[str]  # the argument that the likelihood is of
    # What many rows reduce to: sums out of "trials" or over an "exposure", whose argument is
    # `size_name`, or the "summaries" n, mean and sd.
    reduction: ClassVar[Reduction | None] = None
    size_name: ClassVar[str | None] = None
    # For its critics. With many rows, the answer's interval survives the departures that it
    # `tolerates`; if there are any, the answer keeps its meaning and a sandwich can stand in.
    tolerates: ClassVar[frozenset[Departure]] = frozenset()
    unseen: ClassVar[str] = "whether the rows are independent"  # by the predictive check
    if_contradicted: ClassVar[str] = ""  # what to try instead
    widens_its_intervals: ClassVar[bool] = False  # by itself, where the data vary more than it says

    # The mathematics

    @abstractmethod
    def _posterior(self) -> Posterior: ...

    @abstractmethod
    def _joint(self) -> Form:
        """Every parameter, under the row-level likelihood, without help from `analytic`."""

    def _reduced(self) -> Form:
        """On sufficient statistics, without the variables that can be drawn afterwards."""
        return self._joint()

    @abstractmethod
    def likelihood(self, values: dict[str, Array]) -> Distribution:
        """The distribution of `observed`, on a last axis, given arrays of the variables."""

    def layers(self, values: dict[str, Array], rng: np.random.Generator) -> dict[str, Layer]:
        """What a predictive check can test, by name, given some draws of the variables."""
        return {"data": Layer(self.likelihood(values), self.observed.to_numpy(), self._name_row)}

    @property
    def describes_rows(self) -> bool:
        """Whether its answer rests on `likelihood` as the distribution of each row."""
        return True

    @property
    def has_group_effects(self) -> bool:
        """Whether groups have parameters of their own, so that its rows are not independent."""
        return False

    @property
    def has_joint_form(self) -> bool:
        """False if it holds too little of its rows to state them in PyMC."""
        return True

    def suited(self) -> "Model":
        """The model to fit in this one's place, if the data are plainly of another kind."""
        return self

    # For readers of tables

    def check_column_names(self, column_names: Mapping[str, str]) -> None:
        """Raise if a table's name for a column, by argument, says that it holds something else."""

    @classmethod
    def ragged(cls, arguments: Mapping[str, object]) -> bool:
        """Whether, with these arguments, the columns are separate samples that share no rows."""
        return False

    # What every model offers

    @property
    def observed(self) -> xr.DataArray:
        """The observations: one for each group, or for each row."""
        values, labels = getattr(self, self.observed_name), getattr(self, "groups", None)
        rows = pd.RangeIndex(len(values), name="row")
        index = plain_labels(labels) if isinstance(labels, pd.Index) else rows
        return xr.DataArray(values, [index], name=self.observed_name)

    def with_observed(self, values: Array) -> Self:
        """The same design and priors, with other values of `observed`."""
        return self.from_arguments(self.arguments() | {self.observed_name: values})

    @tells_dropped
    def exact(self) -> Posterior:
        """The exact posterior. This does not import PyMC."""
        if self.without_exact:
            raise InputError(self.without_exact)
        return self._exact

    @property
    def without_exact(self) -> str | None:
        """Why these data have no exact posterior, if they have none."""
        return None

    @property
    def without_pointwise(self) -> str | None:
        """Why its rows are not the observations that LOO and predictive plots need, if so."""
        return None

    def for_reference(self) -> object:
        """What a reference is built from, where there is no exact posterior."""
        return self.to_pymc()

    def to_pymc(self, *, standardised: bool = False) -> "pm.Model":
        """A fresh PyMC model of the joint form, to read, extend and give other data.

        It is the model as a textbook writes it. `standardised=True` gives the same posterior in
        the coordinates that `sample(form="joint")` uses, which suit NUTS for these data; the
        model's variables are then deterministics.
        """
        return (self._joint() if standardised else self._joint().as_stated).to_pymc()

    def form(self, name: FormName = "reduced") -> Form:
        """The recipe of one of the two PyMC models."""
        joint = inputs.choice("form", name, ("reduced", "joint")) == "joint"
        return self._joint() if joint else self._reduced()

    def sample(
        self,
        draws: int = 1000,
        *,
        chains: int = 4,
        tune: int = 400,
        seed: Seed = None,
        form: FormName = "reduced",
        sampler: Literal["nutpie", "pymc"] = "nutpie",
        target_accept: float | None = None,
        log_likelihood: bool = False,
        posterior_predictive: bool = False,
        prior_predictive: bool = False,
    ) -> xr.DataTree:
        """Draw from the posterior with NUTS.

        Parameters
        ----------
        draws, chains, tune
            The draws kept in each chain, and the steps of warm-up before them.
        form
            "reduced" samples the variables that sufficient statistics leave, then draws the group
            effects from their exact conditionals. "joint" samples everything from the rows.
        target_accept
            0.8 by default, and more for a regression with few groups, separation or zeros.
        sampler
            Whose NUTS to run.
        log_likelihood, posterior_predictive, prior_predictive
            Groups to add, for ArviZ's LOO, prior sensitivity and predictive plots. The last needs
            a proper prior.

        Returns
        -------
        xarray.DataTree
            As ArviZ expects it. The posterior's attribute `sampled_by_nuts` names the variables
            that NUTS sampled, and `drawn_conditionally` the others.
        """
        from veribayes.models.sampling import draws as assembly
        from veribayes.models.sampling.groups import Extras, extra_groups
        from veribayes.models.sampling.nuts import SAMPLERS
        from veribayes.models.sampling.runs import Settings

        rng = inputs.generator(seed)
        chains = inputs.whole("chains", chains, 1, 1000)
        recipe = self.form(form)
        target_accept = recipe.target_accept if target_accept is None else target_accept
        settings = Settings(
            chains,
            inputs.whole("draws", draws, 1, assembly.MAX_DRAWS // chains),
            inputs.whole("tune", tune, 10, 1e6),
            inputs.fraction("target_accept", target_accept),
            int(rng.integers(2**31)),
        )
        run = SAMPLERS[inputs.choice("sampler", sampler, SAMPLERS)]
        extras = Extras(log_likelihood, posterior_predictive, prior_predictive)
        if any(extras) and self.without_pointwise:
            raise InputError(self.without_pointwise)
        assembly.check_request(recipe, settings, self.observed.size if any(extras) else 0)
        prior = self.sample_prior(settings.draws, rng) if prior_predictive else {}
        groups = assembly.assemble(self._exact, recipe, run(recipe, settings), rng)
        if any(extras):
            given = self.observed, self.likelihood, self._log_prior
            groups |= extra_groups(groups["posterior"], *given, extras, rng)
        tree = xr.DataTree.from_dict(groups)
        tree.update(prior)
        tree["posterior"].attrs.update(form=form, tuning_steps=settings.tune)
        return tree

    def sample_prior(self, draws: int = 1000, seed: Seed = None) -> xr.DataTree:
        """The groups "prior" and "prior_predictive", drawn by PyMC. Every prior must be proper."""
        if self._exact.compute_log_evidence is None:
            raise InputError("Draws from the prior need a proper prior on every variable.")
        from veribayes.models.sampling.groups import from_prior

        draws = inputs.whole("draws", draws, 1, MAX_VALUES // self.observed.size)
        return from_prior(self.to_pymc(), draws, inputs.generator(seed))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_exact"}

    @cached_property
    def _exact(self) -> Posterior:
        return replace(self._posterior(), remake=partial(getattr, self, "_exact"))

    def _name_row(self, at: int) -> str:
        observed = self.observed
        dim = observed.dims[0]
        if dim in observed.coords and not isinstance(observed.indexes[dim], pd.RangeIndex):
            place = f"{dim} {observed.indexes[dim][at]}"
        elif self.places:
            place = f"{self.places.unit} {self.places.numbers()[at]}"
        else:
            place = f"row {at + 1}{' of those kept' if self.dropped else ''}"
        return f"the value {observed.values[at]:.10g} ({place})"

    def _log_prior(self, posterior: xr.Dataset) -> xr.Dataset:
        from veribayes.models.sampling.groups import log_densities

        return log_densities(posterior, self.variable_priors())


def group_labels(labels: pd.Index) -> pd.Index:
    """Labels as the coordinate of the dimension "group"."""
    inputs.whole("The number of groups", len(labels), 1, MAX_GROUPS)
    return labels.rename("group")


def rows_of(values: Sized) -> dict[str, pd.Index]:
    """The dimension "row", for a form."""
    return {"row": pd.RangeIndex(len(values))}

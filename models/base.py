"""What every model is: immutable data and priors, an exact posterior, and PyMC forms."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, MISSING, dataclass, field, fields, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import pandas as pd
import xarray as xr

from veribayes import inputs
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.marginal import MAX_VALUES
from veribayes.analytic.posterior import Posterior, plain_labels
from veribayes.arrays import Array, Seed
from veribayes.display.result import Result
from veribayes.errors import InputError
from veribayes.inputs import Missing
from veribayes.models.forms import Form
from veribayes.priors import Prior

if TYPE_CHECKING:
    import pymc as pm

type FormName = Literal["reduced", "joint"]
type Kind = Literal["numbers", "counts", "flags", "arms", "labels"]

MAX_GROUPS = 5_000_000


def column(kind: Kind, about: str, default: Any = MISSING, *, several: bool = False) -> Any:
    """An argument that holds data: on the command line, the name of a column (or of `several`)."""
    return field(default=default, metadata={"kind": kind, "about": about, "several": several})


def option(default: Any, about: str, *, kw_only: bool = True) -> Any:
    """An argument that holds a prior, a number or a choice."""
    return field(default=default, kw_only=kw_only, metadata={"about": about})


@dataclass(frozen=True, eq=False, repr=False)
class Model(ABC):
    """Data and priors, checked when the model is made.

    A subclass's fields are its arguments, declared with `column` and `option`. Its `__post_init__`
    puts their clean values in their place, so `dataclasses.replace` makes a variant of a model.

    Attributes
    ----------
    dropped
        How many rows `missing="drop"` left out.
    """

    _: KW_ONLY
    missing: Missing = "raise"
    dropped: int = field(default=0, init=False)

    observed_name: ClassVar[str]  # the argument that the likelihood is of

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

    @property
    def observed(self) -> xr.DataArray:
        """The observations: one for each group, or for each row."""
        values, labels = getattr(self, self.observed_name), getattr(self, "groups", None)
        coords = [
            plain_labels(labels)
            if isinstance(labels, pd.Index)
            else pd.RangeIndex(len(values), name="row")
        ]
        return xr.DataArray(values, coords, name=self.observed_name)

    def exact(self) -> Posterior:
        """The exact posterior. This does not import PyMC."""
        if self.without_exact:
            raise InputError(self.without_exact)
        return self._exact

    @property
    def without_exact(self) -> str | None:
        """Why these data have no exact posterior, if they have none."""
        return None

    def to_pymc(self) -> "pm.Model":
        """A fresh PyMC model of the joint form, to read, extend and sample."""
        return self._joint().to_pymc()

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
        target_accept: float = 0.8,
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
        sampler
            Whose NUTS to run.
        log_likelihood, posterior_predictive, prior_predictive
            Groups to add, for ArviZ's LOO and predictive plots. The last needs a proper prior.

        Returns
        -------
        xarray.DataTree
            As ArviZ expects it. The posterior's attribute `sampled_by_nuts` names the variables
            that NUTS sampled, and `drawn_conditionally` the others.
        """
        from veribayes.models.sampling import draws as assembly
        from veribayes.models.sampling.nuts import SAMPLERS, Settings

        rng = inputs.generator(seed)
        chains = inputs.whole("chains", chains, 1, 1000)
        settings = Settings(
            chains,
            inputs.whole("draws", draws, 1, assembly.MAX_DRAWS // chains),
            inputs.whole("tune", tune, 10, 1e6),
            inputs.fraction("target_accept", target_accept),
            int(rng.integers(2**31)),
        )
        run = SAMPLERS[inputs.choice("sampler", sampler, SAMPLERS)]
        extras = assembly.Extras(log_likelihood, posterior_predictive, prior_predictive)
        recipe = self.form(form)
        assembly.check_request(self, recipe, settings, extras)
        prior = self.sample_prior(settings.draws, rng) if prior_predictive else {}
        tree = assembly.assemble(self, self._exact, run(recipe, settings), extras, rng)
        tree.update(prior)
        tree["posterior"].attrs.update(form=form, sampler=sampler, tuning_steps=settings.tune)
        return tree

    def sample_prior(self, draws: int = 1000, seed: Seed = None) -> xr.DataTree:
        """The groups "prior" and "prior_predictive", drawn by PyMC. Every prior must be proper."""
        if self._exact.evidence is None:
            raise InputError("Draws from the prior need a proper prior on every variable.")
        from veribayes.models.sampling.draws import from_prior

        draws = inputs.whole("draws", draws, 1, MAX_VALUES // self.observed.size)
        return from_prior(self.to_pymc(), draws, inputs.generator(seed))

    @classmethod
    def ragged(cls, arguments: Mapping[str, Any]) -> bool:
        """Whether, with these arguments, the columns are separate samples that share no rows."""
        return False

    def findings(self) -> dict[str, Result]:
        """What a fit shows beside the posterior, by name: a ranking, a test or a comparison."""
        return {}

    def arguments(self) -> dict[str, Any]:
        """The clean arguments, from which the class makes this model again."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.init}

    def options(self) -> dict[str, Any]:
        """The arguments that are not data: priors, known values and choices."""
        chosen = (f for f in fields(self) if f.metadata.keys() == {"about"})
        return {f.name: getattr(self, f.name) for f in chosen}

    def __repr__(self) -> str:
        shown = (
            f"{name}={_brief(value)}"
            for name, value in self.arguments().items()
            if value is not None and name != "missing"
        )
        return f"{type(self).__name__}({', '.join(shown)})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_exact"}

    @cached_property
    def _exact(self) -> Posterior:
        return replace(self._posterior(), remake=partial(getattr, self, "_exact"))

    def _columns(self, *names: str) -> inputs.Columns:
        """The data arguments called `names`, without the rows that are to be dropped."""
        data = inputs.Columns(self.missing, **{name: getattr(self, name) for name in names})
        self._set(dropped=data.dropped)
        return data

    def _set(self, **values: Any) -> None:
        vars(self).update(values)


def group_labels(labels: pd.Index) -> pd.Index:
    """Labels as the coordinate of the dimension "group"."""
    inputs.whole("The number of groups", len(labels), 1, MAX_GROUPS)
    return labels.rename("group")


def _brief(value: Any) -> str:
    if isinstance(value, Prior):
        return repr(str(value))
    return f"<{len(value):,} rows>" if getattr(value, "ndim", 0) else repr(value)

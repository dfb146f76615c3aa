"""The quantities of a meta-analysis, whichever model was fitted, on the scale of that model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from veribayes import priors
from veribayes.arrays import Array
from veribayes.models.regression.answers.fitted import ENDS, quantiles
from veribayes.workflow.fit.result import Fit
from veribayes.workflow.meta.pooling import Element, Pooling
from veribayes.workflow.meta.studies import Studies

LEVELS = np.array([0.025, 0.5, 0.975])
DRAWS, NEW_STUDIES = 20_000, 50  # of the posterior, and for each of its draws


@dataclass(frozen=True, eq=False)
class Estimates:
    """Each estimate is a lower end, a median and an upper end."""

    studies: Studies
    pooling: Pooling
    fit: Fit

    def prior(self, element: Element) -> priors.Prior:
        variable, label = element
        name = variable if label is None else f"{variable}[{label}]"
        return next(
            p for key, p in self.fit.model.variable_priors().items() if key.startswith(name)
        )

    def _of(self, element: Element) -> Array:
        if isinstance(prior := self.prior(element), priors.Fixed):
            return np.full(3, prior.value)
        return np.asarray(rows_of(self.fit.estimates, element)[ENDS].to_numpy(float)[0])

    @cached_property
    def ends(self) -> dict[str, Array]:
        """Of mu, of tau over all levels, and of each level's tau if there are two."""
        spreads = {name: self._of(element) for name, element in self.pooling.spreads.items()}
        total = {} if "tau" in spreads else {"tau": quantiles(self.draws["tau"], 0.95)}
        return {"mu": self._of(self.pooling.mu), **total, **spreads}

    @cached_property
    def moderators(self) -> dict[str, Array]:
        return {name: self._of(element) for name, element in self.pooling.moderators.items()}

    @cached_property
    def draws(self) -> dict[str, Array]:
        """Of mu, and of tau over all levels."""
        model, draws = self.fit.model, self.fit.draws
        count = int(np.clip(100 * DRAWS // len(self.studies.labels), 1000, DRAWS))
        if draws and model.without_exact:
            drawn = draws["posterior"].to_dataset()
        else:
            drawn = model.exact().sample(count, seed=0)

        def of(element: Element) -> Array:
            if isinstance(prior := self.prior(element), priors.Fixed):
                return np.full(drawn.sizes["chain"] * drawn.sizes["draw"], prior.value)
            variable, label = element
            values = drawn[variable]
            return np.ravel(values.sel({values.dims[-1]: label}) if label else values)

        spreads = [of(element) for element in self.pooling.spreads.values()]
        return {"mu": of(self.pooling.mu), "tau": np.linalg.norm(spreads, axis=0)}

    @cached_property
    def new(self) -> Array:
        """The true effect in a new study."""
        if self.fit.exact and self.fit.exact.predict:
            return np.asarray(self.fit.exact.predictive().ppf(LEVELS))
        mu, tau = self.draws["mu"], self.draws["tau"]
        z = np.random.default_rng(0).standard_normal((NEW_STUDIES, len(mu)))
        return quantiles((mu + tau * z).ravel(), 0.95)

    @cached_property
    def i2(self) -> Array:
        """tau² as a share of itself and Higgins and Thompson's typical variance within a study."""
        weights = self.studies.effects.se**-2.0
        others, shares = np.count_nonzero(weights) - 1, weights / weights.sum()
        typical = (others / (1 - shares @ shares) if others else 1) / weights.sum()
        return np.asarray(self.ends["tau"] ** 2 / (self.ends["tau"] ** 2 + typical))

    @property
    def weights(self) -> Array:
        """Each row's share in the pooled effect, at the median spreads."""
        within, ends = self.studies.within, self.ends
        weights = 1 / (self.studies.effects.se**2 + ends.get("tau_within", ends["tau"])[1] ** 2)
        if within is not None:
            totals = np.bincount(within.codes, weights)[within.codes]
            weights /= 1 + ends["tau_between"][1] ** 2 * totals
        return np.asarray(weights / weights.sum())


def rows_of(summary: pd.DataFrame, element: Element) -> pd.DataFrame:
    rows = summary[summary["variable"] == element[0]]
    return rows if element[1] is None else rows[rows["label"] == element[1]]

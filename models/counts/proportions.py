"""Success rates of two or more independent arms: an A/B/n test."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from veribayes import inputs, priors
from veribayes.analytic.decisions.ab import Comparison, region
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.distributions.discrete import binomial
from veribayes.analytic.evidence.bayes_factor import BayesFactor
from veribayes.analytic.evidence.effect_prior import Alternative
from veribayes.analytic.evidence.proportion_evidence import arms_bayes_factor, evidence_prior
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.counts.arms import MAX_ARMS, ArmCounts, arms_posterior
from veribayes.analytic.sequential.monitoring import Monitoring, monitor_arms
from veribayes.analytic.sequential.stopping import StoppingRule, checked_rule
from veribayes.arms import reference_arm
from veribayes.arrays import Array
from veribayes.display.result import Result, tells_dropped
from veribayes.errors import InputError
from veribayes.models import wording
from veribayes.models.arguments import (
    DefaultedNumbers,
    Groups,
    Numbers,
    PriorOf,
    column,
    option,
)
from veribayes.models.base import Clean, Model, rows_of
from veribayes.models.forms import Form
from veribayes.models.geometry import rates as geometry
from veribayes.models.joint import rates as joint


@dataclass(frozen=True, eq=False, repr=False)
class Proportions(Model):
    """Success rates of two or more arms, each on its own: an A/B/n test.

    ::

        theta_j ~ Beta(a, b)
        successes_i ~ Binomial(trials_i, theta_j), j being the arm of row i
        difference_j = theta_j - theta_control          lift_j = theta_j / theta_control - 1

    Rows of one arm are added up. Without `trials`, each row is one user, with 0 or 1 successes.
    Without `groups`, each row is an arm. `exact().predictive(trials=100, group="new")` is an
    arm's successes in 100 new trials.

    Examples
    --------
    >>> test = Proportions([120, 150], [1000, 1000], ["old", "new"]).compare()
    >>> test.p_best.values.round(4), test.expected_loss.values.round(5)
    (array([0.0249, 0.9751]), array([0.03008, 0.00014]))
    """

    successes: Numbers = column("counts", "successes in each row")
    trials: DefaultedNumbers = column(
        "counts", "trials in each row; 1 by default, for a row per user", None
    )
    groups: Groups = column("labels", "each row's arm", None)
    prior: PriorOf[priors.Beta] = option("uniform", "of each rate: uniform, jeffreys or beta(a, b)")
    control: Hashable = option(
        None, "the arm to compare with; by default control, A or 0, else the first"
    )

    about = "Success rates of the arms of an A/B/n test"
    equations = (
        "successes_i ~ Binomial(trials_i, theta_j), j being the arm of row i",
        "difference_j = theta_j - theta_control",
        "lift_j = theta_j / theta_control - 1",
    )
    glossary = {
        "theta": "success rate",
        "difference": "rate minus the control's",
        "lift": "relative to the control",
    }
    observed_name, reduction, size_name = "successes", "trials", "trials"

    def _clean(self) -> Clean:
        data = self._columns("successes", "trials", "groups")
        if self.trials is None:
            successes, trials = data.counts("successes"), np.ones(len(data))
            data.require("successes", successes <= 1, "be 0 or 1 unless trials are given")
        else:
            successes, trials = data.binomial("successes", "trials")
        arm, labels = data.groups("groups")
        if not 2 <= len(labels) <= MAX_ARMS:
            remedy = "For one, use Proportion; for more, HierarchicalBinomial."
            remedy = "Name each row's arm with groups." if self.groups is None else remedy
            raise InputError(f"There must be 2 to {MAX_ARMS:,} arms, not {len(labels):,}. {remedy}")
        return {
            "successes": successes,
            "trials": trials,
            "groups": pd.Categorical.from_codes(arm, labels.rename("group"), validate=False),
            "prior": evidence_prior(self.prior),
            "control": labels.tolist()[reference_arm(labels, self.control)],
        }

    def variable_priors(self) -> dict[str, priors.Prior]:
        return {"theta": self.prior}

    def vectors(self) -> list[str]:
        return ["theta", "difference", "lift"]

    def answer(self, summary: pd.DataFrame) -> str:
        rate = self.named("successes", "the rate of {}", "the success rate")
        return wording.extremes(rate, summary, "theta", "arm")

    @cached_property
    def totals(self) -> ArmCounts:
        """The sufficient statistics: each arm's successes and trials."""
        labels, arm = self.groups.categories, self.groups.codes
        hits, trials = np.bincount(arm, self.successes), np.bincount(arm, self.trials)
        return ArmCounts(labels, hits, trials, self.prior, list(labels).index(self.control))

    @tells_dropped
    def compare(
        self,
        *,
        level: float = 0.95,
        rope: Any = None,
        epsilon: float | None = None,
        looks: int = 20,
        lower_is_better: bool = False,
    ) -> Comparison:
        """P(best), expected loss, difference and lift, and whether to stop.

        Parameters
        ----------
        level
            Of the intervals.
        rope
            A region of practical equivalence for the difference: a half-width, or two ends.
        epsilon
            The loss in rate that does not matter. By default a thousandth of the pooled rate.
        looks
            How often the test is checked, for the error rates of the advice.
        lower_is_better
            For rates of errors, churn and the like.
        """
        return Comparison(
            self.totals,
            inputs.choice("lower_is_better", lower_is_better, (False, True)),
            inputs.fraction("level", level),
            region(rope),
            None if epsilon is None else inputs.fraction("epsilon", epsilon),
            inputs.whole("looks", looks, 1, 1000),
        )

    @tells_dropped
    def bayes_factor(
        self, alternative: Alternative = "two-sided", *, prior_null: float = 0.5
    ) -> BayesFactor:
        """Independent rates against one common rate, all with the model's prior.

        With two arms, "greater" and "less" say how the other arm stands to the control.
        """
        totals = self.totals
        hits, trials = (np.roll(v, -totals.control) for v in (totals.successes, totals.trials))
        return arms_bayes_factor(hits, trials, self.prior, alternative, prior_null)

    @tells_dropped
    def monitor(
        self,
        rule: StoppingRule | None = None,
        *,
        periods: Any = None,
        lower_is_better: bool = False,
    ) -> Monitoring:
        """Apply a stopping rule to the rows, in their order. n is the mean trials per arm.

        `periods` labels each row's day or batch: looks then fall at the ends of periods, taken in
        order of first appearance. Without it, users arrive one by one, and for rows of counts the
        first row of each arm makes the first period.
        """
        arm = self.groups.codes
        if periods is not None:
            period = inputs.Columns(groups=arm, periods=periods).groups("periods")[0]
        elif (self.trials == 1).all():
            period = np.arange(len(arm))
        else:
            period = pd.Series(arm).groupby(arm).cumcount().to_numpy()
        rows = self.successes, self.trials, arm, period
        return monitor_arms(rows, self.totals, lower_is_better, checked_rule(rule))

    def findings(self) -> dict[str, Result]:
        return {"comparison": self.compare()}

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return binomial(self.trials, values["theta"][..., self.groups.codes])

    def _posterior(self) -> Posterior:
        return arms_posterior(self.totals, self.successes, self.trials)

    def _joint(self) -> Form:
        return self._form(self.successes, self.trials, self.groups.codes)

    def _reduced(self) -> Form:
        totals = self.totals
        return self._form(totals.successes, totals.trials, np.arange(len(totals.labels)))

    def _form(self, successes: Array, trials: Array, arm: Array) -> Form:
        totals = self.totals
        counts = {"successes": totals.successes, "failures": totals.trials - totals.successes}
        return Form(
            joint.proportions,
            {"control": totals.control, "others": totals.others, "prior": self.prior},
            {"group": totals.labels, "arm": totals.rivals, **rows_of(arm)},
            data={"y": successes, "trials": trials, "row_arm": arm},
            geometry=Form(geometry.rate, {**counts, "prior": self.prior, "dims": "group"}),
        )

"""Success rates of two or more independent arms: an A/B/n test."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veribayes import inputs, priors
from veribayes.analytic.decisions.ab import Comparison
from veribayes.analytic.decisions.comparison import region
from veribayes.analytic.distributions import Beta, Distribution
from veribayes.analytic.distributions.discrete import binomial
from veribayes.analytic.evidence.bayes_factor import BayesFactor
from veribayes.analytic.evidence.effect_prior import Alternative
from veribayes.analytic.evidence.rate_priors import beta_prior
from veribayes.analytic.evidence.split import Plan, Split, for_each_arm, planned_shares
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.counts.arms import MAX_ARMS, ArmCounts, arms_posterior
from veribayes.analytic.posteriors.counts.batches import Batches, in_time_order
from veribayes.analytic.posteriors.counts.dispersion import checked_dispersion
from veribayes.analytic.sequential.monitoring import Monitoring
from veribayes.analytic.sequential.monitors import monitor_arms
from veribayes.analytic.sequential.stopping import StoppingRule, checked_rule
from veribayes.arms import ab_control, reference_arm, require_control
from veribayes.arrays import Array
from veribayes.display.result import Result, tells_dropped
from veribayes.errors import InputError
from veribayes.models.arguments import (
    Argument,
    Column,
    DefaultedNumbers,
    Groups,
    Numbers,
    column,
    option,
)
from veribayes.models.base import Clean, Model, rows_of
from veribayes.models.forms import Form
from veribayes.models.geometry import rates as geometry
from veribayes.models.joint import rates as joint
from veribayes.models.reduced import rates as reduced

type GivenPrior = priors.PriorLike | Mapping[Hashable, priors.PriorLike] | None
type ArmPriors = priors.Beta | dict[Hashable, priors.Beta] | None


@dataclass(frozen=True, eq=False, repr=False)
class Proportions(Model):
    """Success rates of two or more arms, each on its own: an A/B/n test.

    ::

        theta_j ~ Beta(a, b)
        successes_i ~ Binomial(trials_i, theta_j), j being the arm of row i
        difference_j = theta_j - theta_control          lift_j = theta_j / theta_control - 1

    Without `trials`, each row is one user, with 0 or 1 successes. Without `groups`, each row is an
    arm. Rows of one arm are added up, and count for less if they may vary more than chance
    allows. `exact().predictive(trials=100, group="new")` is an arm's successes in 100 new trials.

    Examples
    --------
    >>> test = Proportions([120, 150], [1000, 1000], ["old", "new"]).compare()
    >>> test.p_best.values.round(4), test.expected_loss.values.round(5)
    (array([0.025, 0.975]), array([0.02998, 0.00014]))
    """

    successes: Numbers = column("counts", "successes in each row")
    trials: DefaultedNumbers = column(
        "counts", "trials in each row; 1 by default, for a row per user", None
    )
    groups: Groups = column("labels", "each row's arm", None)
    periods: Argument[Column | None, pd.Categorical | None] = column(
        "labels", "each row's day or batch", None
    )
    prior: Argument[GivenPrior, ArmPriors] = option(
        None,
        "uniform, jeffreys or beta(a, b), or one for each arm, as in 'old=beta(20, 80); "
        "new=uniform'; by default centred on the pooled rate",
    )
    control: Hashable = option(None, "the arm to compare with; by default its name tells")
    split: Plan = option("even", "the planned shares of the arms: even, any, or such as 90,10")
    dispersion: Argument[float | None, float] = option(
        None, "how many trials count as one; by default measured from how the rows vary"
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
    tolerates = frozenset({"shape"})

    def _clean(self) -> Clean:
        data = self._columns("successes", "trials", "groups", "periods")
        if self.trials is None:
            successes, trials = data.counts("successes"), np.ones(len(data))
            data.require("successes", successes <= 1, "be 0 or 1 unless trials are given")
        else:
            successes, trials = data.binomial("successes", "trials")
        arm, labels = data.groups("groups")
        if not 2 <= len(labels) <= MAX_ARMS:
            remedy = "For one, use Proportion; for more, HierarchicalBinomial."
            if self.groups is None:
                remedy = "Name each row's arm with groups."
            raise InputError(f"There must be 2 to {MAX_ARMS:,} arms, not {len(labels):,}. {remedy}")
        period, periods = None, None
        if self.periods is not None:
            period, names = data.groups("periods")
            periods = pd.Categorical.from_codes(period, names, validate=False)
        if self.dispersion is None:
            dispersion = Batches(successes, trials, arm, period).design_effect
        else:
            dispersion = checked_dispersion(self.dispersion)
        control = ab_control(labels, self.control)
        shares = planned_shares(self.split, labels, np.bincount(arm, trials))
        split = self.split
        if shares is not None and not isinstance(split, str):
            split = dict(zip(map(str, labels), shares, strict=True))
        return {
            "successes": successes,
            "trials": trials,
            "groups": pd.Categorical.from_codes(arm, labels.rename("group"), validate=False),
            "periods": periods,
            "prior": _priors(self.prior, labels),
            "control": None if control is None else labels.tolist()[control],
            "split": split,
            "dispersion": dispersion,
        }

    def variable_priors(self) -> dict[str, priors.Prior]:
        each = list(map(priors.Beta, self.totals.prior.a, self.totals.prior.b))
        if len(set(each)) == 1:
            return {"theta": each[0]}
        return {f"theta[{arm}]": p for arm, p in zip(self.totals.labels, each, strict=True)}

    def vectors(self) -> list[str]:
        return ["theta", "difference", "lift"]

    def answer(self, summary: pd.DataFrame) -> str:
        comparison = self.compare()
        if comparison.withheld:
            return f"These arms cannot be compared. {comparison.withheld}"
        return comparison.sentence

    def caveats(self) -> list[str]:
        return self.totals.remarks

    @cached_property
    def totals(self) -> ArmCounts:
        """The counts, with the priors, the control and the checks that go with them."""
        labels, period = self.groups.categories, getattr(self.periods, "codes", None)
        rows = Batches(self.successes, self.trials, self.groups.codes, period)
        stated = None
        if self.prior is not None:
            prior = self.prior
            each = for_each_arm(prior, labels, "prior") if isinstance(prior, dict) else [prior]
            stated = Beta(np.array([p.a for p in each]), np.array([p.b for p in each]))
        split = Split(labels, rows.assigned, planned_shares(self.split, labels, rows.assigned))
        control = reference_arm(labels, self.control)
        return ArmCounts(labels, rows, stated, control, self.dispersion, split)

    @tells_dropped
    def compare(
        self,
        *,
        level: float = 0.95,
        rope: ArrayLike | None = None,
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
            counts=self.totals,
            split=self.totals.split,
            control_at=self.totals.control,
            subject=self.named("successes", "rate of {}", "success rate"),
            level=inputs.fraction("level", level),
            lower_is_better=inputs.choice("lower_is_better", lower_is_better, (False, True)),
            rope=region(rope, of_rates=True),
            epsilon=None if epsilon is None else inputs.fraction("epsilon", epsilon),
            looks=inputs.whole("looks", looks, 1, 1000),
        )

    @tells_dropped
    def bayes_factor(
        self, alternative: Alternative = "two-sided", *, prior_null: float = 0.5
    ) -> BayesFactor:
        """Independent rates against one common rate, which has the control's prior.

        With two arms, "greater" and "less" say how the other arm stands to the control.
        """
        if alternative in ("greater", "less") and len(self.totals.labels) == 2:
            require_control(self.totals.labels, self.control)
        return self.totals.bayes_factor(alternative, prior_null)

    @tells_dropped
    def monitor(
        self,
        rule: StoppingRule | None = None,
        *,
        periods: Column | None = None,
        lower_is_better: bool = False,
    ) -> Monitoring:
        """Apply a stopping rule to the rows, in their order. n is the mean trials per arm.

        With `periods`, here or in the model, looks fall at the ends of periods. Without them users
        arrive one by one, and for rows of counts the first row of each arm makes the first period.
        """
        if periods is not None:
            measured = self.dispersion == self.totals.rows.design_effect  # so measure it again
            timed = replace(self, periods=periods, dispersion=None if measured else self.dispersion)
            return timed.monitor(rule, lower_is_better=lower_is_better)
        arm = self.groups.codes
        if self.periods is not None:
            period = in_time_order(self.periods.categories)[self.periods.codes]
        elif (self.trials == 1).all():
            period = np.arange(len(arm))
        else:
            period = pd.Series(arm).groupby(arm).cumcount().to_numpy()
        return monitor_arms(self.totals, period, lower_is_better, checked_rule(rule))

    def findings(self) -> dict[str, Result]:
        return {"comparison": self.compare()}

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return binomial(self.trials, values["theta"][..., self.groups.codes])

    @property
    def describes_rows(self) -> bool:
        return self.dispersion == 1 and not self.totals.rows.is_paired

    def _posterior(self) -> Posterior:
        return arms_posterior(self.totals)

    def _joint(self) -> Form:
        totals = self.totals
        weights = None if np.all(totals.weights == 1) else totals.weights
        arms = {"control": totals.control, "others": totals.others}
        return Form(
            joint.proportions,
            {**arms, "a": totals.prior.a, "b": totals.prior.b, "weights": weights},
            {"group": totals.labels, "arm": totals.rivals, **rows_of(self.trials)},
            data={"y": self.successes, "trials": self.trials, "row_arm": self.groups.codes},
            geometry=Form(geometry.rate, self._sums),
        )

    def _reduced(self) -> Form:
        def with_contrasts(values: Mapping[str, Array]) -> dict[str, Array]:
            variables, theta = self.exact().variables, values["theta"]
            derived = {name: v.formula(theta) for name, v in variables.items() if v.formula}
            return {"theta": theta, **derived}

        return Form(reduced.rates, self._sums, {"group": self.totals.labels}, unpack=with_contrasts)

    @property
    def _sums(self) -> dict[str, object]:
        return {"a": self.totals.rates.a, "b": self.totals.rates.b, "dims": "group"}


def _priors(given: GivenPrior, labels: pd.Index) -> ArmPriors:
    """One prior for all arms or one for each, which may be typed: "old=(20, 80); new=uniform"."""
    if isinstance(given, str) and "=" in given.partition("(")[0]:
        named = (part.rpartition("=") for part in given.split(";"))
        given = {arm.strip(): prior for arm, _, prior in named}
    if isinstance(given, Mapping):
        each = for_each_arm(given, labels, "prior")
        return {str(arm): beta_prior(prior) for arm, prior in zip(labels, each, strict=True)}
    return None if given is None else beta_prior(given)

"""Estimates with known errors, from a normal population."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from veribayes import priors
from veribayes.analytic.distributions import Distribution, Normal
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.default_priors import normal_spread
from veribayes.analytic.posteriors.normal.hierarchy import (
    MeanPrior,
    NormalHierarchy,
    SpreadPrior,
    spread_moments,
)
from veribayes.analytic.posteriors.normal.means import normal_means_posterior
from veribayes.arrays import Array
from veribayes.errors import InputError, Option, RepeatedLabelError
from veribayes.models.arguments import Labels, Numbers, PriorOf, column, prior_option
from veribayes.models.base import Clean, group_labels
from veribayes.models.forms import Form
from veribayes.models.geometry import hierarchies as geometry
from veribayes.models.hierarchical import Hierarchical
from veribayes.models.joint import hierarchies as joint
from veribayes.models.normal import column_names as names
from veribayes.models.reduced import hierarchies as reduced

# What a normal population's priors may be: in words, and then as families.
MEAN_PRIORS = "flat, normal(mean, sd) or a fixed number"
SPREAD_PRIORS = (
    "flat, half-normal(scale), half-cauchy(scale) or a fixed number; "
    "by default flat, but half-Cauchy for three or four groups"
)
MEANS = (priors.Normal, priors.Flat, priors.Fixed)
SPREADS = (*priors.SPREADS, priors.Fixed)
SEVERAL_EACH = (
    " If they are several estimates in each group, both levels are needed: veribayes meta fits "
    "those from the same columns, as does a Regression with (1 | group/row) and known errors."
)


@dataclass(frozen=True, eq=False, repr=False)
class NormalMeans(Hierarchical):
    """Estimates with known standard errors, each shrunk towards the others: a meta-analysis.

    ::

        mu ~ flat          tau ~ flat, or half-Cauchy for three or four groups
        theta_j ~ N(mu, tau²)
        estimates_j ~ N(theta_j, se_j²)

    `exact().predictive()` is a new group's effect, and `predictive(se=10)` its estimate. With
    `group=`, both are of a group in the data.

    Examples
    --------
    >>> from veribayes import datasets
    >>> schools = datasets.load("eight_schools")
    >>> model = NormalMeans(schools["estimate"], schools["se"], schools["school"])
    >>> model.exact()["mu"].interval()
    95% equal-tailed interval [-2.09022, 18.2181]
    """

    estimates: Numbers = column("numbers", "each group's estimate")
    se: Numbers = column("numbers", "each estimate's standard error")
    groups: Labels = column("labels", "each group's name", None)
    mean_prior: PriorOf[MeanPrior] = prior_option("flat", f"of mu: {MEAN_PRIORS}", *MEANS)
    spread_prior: PriorOf[SpreadPrior] = prior_option(None, f"of tau: {SPREAD_PRIORS}", *SPREADS)

    about = "Estimates with known standard errors, each shrunk towards the others"
    equations = ("theta_j ~ N(mu, tau²)", "estimates_j ~ N(theta_j, se_j²)")
    glossary = {"mu": "average effect", "tau": "sd between groups", "theta": "each group's effect"}
    observed_name, case_mix_columns = "estimates", ("estimates", "se")
    effect_name = "theta"
    mean_name, spread_name = "mu", "tau"

    def _clean(self) -> Clean:
        data = self._columns("estimates", "se", "groups")
        estimates, se = data.numbers("estimates"), data.positive("se")
        try:
            groups = data.labels("groups")
        except RepeatedLabelError as error:
            raise InputError(*error.parts, SEVERAL_EACH, argument="groups") from None
        return {
            "estimates": estimates,
            "se": se,
            "spread_prior": self.spread_prior or normal_spread(estimates, se),
            "groups": group_labels(groups),
        }

    def _check(self) -> None:
        require_proper(self.hierarchy, self.spread_prior, "groups")

    def check_column_names(self, column_names: Mapping[str, str]) -> None:
        estimates, se = column_names.get("estimates", ""), column_names.get("se", "")
        if names.names_variances(se):
            raise InputError(
                f"{se!r} is named as a variance, but standard errors are needed. veribayes meta "
                "takes --variances. If it does hold standard errors, rename it."
            )
        if names.names_ratios(estimates, self.estimates):
            raise InputError(
                f"{estimates!r} is named as a ratio, and ratios are pooled on the log scale. "
                "veribayes meta takes --ratios. If it holds something else, rename it."
            )

    @property
    def _effect_in_words(self) -> str:
        return self.named("estimates", "{}", self.effect_noun)

    def subjects(self) -> dict[str, str]:
        return {
            "mu": "The average effect" + self.named("estimates", " ({})"),
            "tau": "The standard deviation between groups",
        }

    @cached_property
    def hierarchy(self) -> NormalHierarchy:
        return NormalHierarchy(self.estimates, self.se**2, self.mean_prior)

    def unpooled(self) -> tuple[Array, Array]:
        return self.estimates, self.se

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return Normal(values["theta"], self.se)

    def _posterior(self) -> Posterior:
        return normal_means_posterior(self.hierarchy, self.labels, self.spread_prior)

    def _joint(self) -> Form:
        estimates = {"estimates": self.estimates, "precisions": self.se**-2}
        return Form(
            joint.normal_means,
            self.options(),
            {"group": self.labels},
            data={"y": self.estimates, "se": self.se},
            geometry=Form(geometry.normal_means, estimates | self.options()),
        )

    def _reduced(self) -> Form:
        if all(isinstance(prior, priors.Fixed) for prior in self._hyperpriors):
            return self._joint()
        sums = {"estimates": self.hierarchy.summary, "typical": self.hierarchy.typical_spread(1)}
        return Form(reduced.normal_means, sums | self.options())


def require_proper(hierarchy: NormalHierarchy, spread_prior: SpreadPrior, units: str) -> None:
    if isinstance(spread_prior, priors.Fixed) and spread_prior.value <= 0:
        raise InputError(f"A fixed spread_prior must be above zero, but is {spread_prior.value:g}.")
    if spread_moments(hierarchy.decay, spread_prior) < 0:
        count = int(hierarchy.informed.sum())
        raise InputError(
            f"The posterior is improper: a flat prior on the spread needs at least "
            f"{count - hierarchy.decay + 2} {units}, and there are {count}. "
            "Use a proper prior, such as ",
            Option("spread_prior", "half-cauchy(1)"),
            " with a scale in your units.",
        )

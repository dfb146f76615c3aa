"""Success rates, each with a Beta prior."""

from veribayes import priors
from veribayes.arrays import Array, Tensor


def proportion(y: Array, trials: Array, prior: priors.Beta, power: Tensor) -> None:
    """For overdispersed counts, the likelihood is raised to a `power` below 1."""
    import pymc as pm

    y = pm.Data("y", y, dims="row")
    trials = pm.Data("trials", trials, dims="row")

    theta = prior.variable("theta")
    successes = pm.Binomial("successes", trials.astype("int64"), theta, observed=y, dims="row")
    if power is not None:
        pm.Potential("overdispersion", (power - 1) * pm.logp(successes, y))


def proportions(
    y: Array,
    trials: Array,
    row_arm: Array,
    control: Tensor,
    others: Tensor,
    a: Tensor,
    b: Tensor,
    weights: Tensor,
) -> None:
    """With `weights`, each row's likelihood is raised to its weight."""
    import pymc as pm

    y = pm.Data("y", y, dims="row")
    trials = pm.Data("trials", trials, dims="row")
    row_arm = pm.Data("row_arm", row_arm, dims="row")

    theta = pm.Beta("theta", a, b, dims="group")
    pm.Deterministic("difference", theta[others] - theta[control], dims="arm")
    pm.Deterministic("lift", theta[others] / theta[control] - 1, dims="arm")
    rate = theta[row_arm]
    pm.Binomial("successes", trials.astype("int64"), rate, observed=y, dims="row")
    if weights is not None:
        log_likelihood = y * pm.math.log(rate) + (trials - y) * pm.math.log1p(-rate)
        pm.Potential("weighting", (weights - 1) * log_likelihood)


def prevalence(
    y: Array, tested: Array, sensitivity: Tensor, specificity: Tensor, prior: priors.Beta
) -> None:
    import pymc as pm

    y = pm.Data("y", y, dims="row")
    tested = pm.Data("tested", tested, dims="row")

    share = prior.variable("prevalence")
    true_positive, false_negative = share * sensitivity, share * (1 - sensitivity)
    true_negative, false_positive = (1 - share) * specificity, (1 - share) * (1 - specificity)
    positive = true_positive + false_positive
    pm.Deterministic("ppv", true_positive / positive)
    pm.Deterministic("npv", true_negative / (true_negative + false_negative))
    pm.Binomial("positives", tested.astype("int64"), positive, observed=y, dims="row")

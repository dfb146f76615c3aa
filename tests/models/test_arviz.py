"""ArviZ's plots and statistics take our draws as they are."""

import arviz as az
import numpy as np
import pytest
from matplotlib import pyplot

from veribayes import InputError, datasets, models

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

EVERY_GROUP = {"log_likelihood": True, "posterior_predictive": True, "prior_predictive": True}
HYPER = {"var_names": ["mean", "shape"]}
PRIORS = {"mean_prior": "gamma(2, 0.5)", "spread_prior": "half-normal(1)"}
MODEL = models.HierarchicalPoisson([5, 1, 5, 9, 3, 7, 1, 1, 4, 0], **PRIORS)


@pytest.fixture(scope="module")
def draws():
    return MODEL.sample(250, seed=0, **EVERY_GROUP)


@pytest.fixture(autouse=True)
def _figures_closed():
    yield
    pyplot.close("all")


def has_marks(collection):
    return any(axes.has_data() for axes in collection.viz["figure"].item().axes)


@pytest.mark.parametrize(
    "kind",
    [
        "autocorr",
        "convergence_dist",
        "dist",
        "ess",
        "ess_evolution",
        "forest",
        "mcse",
        "pair",
        "psense_dist",
        "psense_quantities",
        "rank",
        "rank_dist",
        "ridge",
        "trace",
        "trace_dist",
    ],
)
def test_plots_of_the_variables(draws, kind):
    assert has_marks(getattr(az, f"plot_{kind}")(draws, **HYPER))


@pytest.mark.parametrize(
    "kind",
    ["energy", "loo_pit", "ppc_dist", "ppc_interval", "ppc_pit", "ppc_rootogram", "ppc_tstat"],
)
def test_plots_of_the_sampler_and_the_predictions(draws, kind):
    assert has_marks(getattr(az, f"plot_{kind}")(draws))


def test_parallel_coordinates(draws):
    """Without the sampler's statistics: ArviZ 1.3 fails if exactly one draw diverged."""
    assert has_marks(az.plot_parallel(draws.drop_nodes("sample_stats"), **HYPER))


def test_plots_that_reserve_the_name_group_work_once_it_is_renamed(draws):
    draws = draws.map_over_datasets(lambda d: d.rename(group="unit") if "group" in d.dims else d)
    assert has_marks(az.plot_prior_posterior(draws, var_names=["mean"]))
    assert has_marks(az.plot_bf(draws, var_names=["mean"], ref_val=3))


def test_statistics(draws):
    loo = az.loo(draws, pointwise=True)
    assert loo.n_data_points == 10
    assert has_marks(az.plot_khat(loo))
    assert has_marks(az.plot_compare(az.compare({"one": loo, "same": loo})))
    assert len(az.summary(draws)) == 12
    for statistic in (az.rhat, az.ess, az.mcse, az.hdi, az.eti):
        assert np.isfinite(statistic(draws)["mean"]).all()


def test_prior_sensitivity_finds_a_prior_that_conflicts_with_the_data(draws):
    def sensitivity(draws):
        return az.psense_summary(draws, var_names=["mean"])["prior"].item()

    conflicting = models.HierarchicalPoisson(MODEL.counts, **PRIORS | {"mean_prior": (20, 20)})
    assert sensitivity(draws) < 0.1 < sensitivity(conflicting.sample(seed=0, log_likelihood=True))


def test_a_frequency_table_is_not_taken_for_eight_observations():
    claims = datasets.load("insurance_claims")
    model = models.HierarchicalPoisson(claims["claims"], frequencies=claims["policyholders"])
    with pytest.raises(InputError, match="row for each group"):
        model.sample(log_likelihood=True)

"""`to_pymc()` is the model as its docstring states it."""

import numpy as np
import pymc as pm
import pytest
from pymc.model_graph import ModelGraph
from scipy import stats

from veribayes import datasets, models

star = datasets.load("star_kindergarten").query("school <= 6")
TRIAL = models.PartialPooling(star["score"], star["small"], star["school"], spread_prior="flat")


def test_a_trial_prints_as_it_is_stated():
    lines = [" ".join(line.split()) for line in TRIAL.to_pymc().str_repr().splitlines()]
    assert {
        "mu_delta ~ Flat()",
        "sigma_delta ~ HalfFlat()",
        "delta ~ Normal(mu_delta, sigma_delta)",
        "baseline ~ Flat()",
    } <= set(lines)


def test_its_graph_has_the_stated_edges_and_no_others():
    parents = ModelGraph(TRIAL.to_pymc()).make_compute_graph()
    assert {name: given for name, given in parents.items() if given} == {
        "sigma_prior": {"sigma"},
        "delta": {"mu_delta", "sigma_delta"},
        "outcome": {"baseline", "delta", "sigma", "site", "treated"},
        "y": {"outcome"},
    }


def test_it_takes_other_rows():
    model = TRIAL.to_pymc()
    pm.set_data({"y": [3.0, 9.0], "treated": [0.0, 1.0], "site": [0, 5]}, model)
    point = {"sigma_log__": np.log(2), "delta": np.arange(6.0), "baseline": np.ones(6)}
    inputs = [
        model[name] if name in model else model.rvs_to_values[model["sigma"]] for name in point
    ]
    inputs = [model.rvs_to_values.get(variable, variable) for variable in inputs]
    log_likelihood = model.compile_fn(model.observedlogp, inputs=inputs, mode="FAST_COMPILE")
    assert log_likelihood(point) == pytest.approx(stats.norm.logpdf([3, 9], [1, 6], 2).sum())


def test_every_model_holds_its_observations_as_data_that_pymc_can_transform(examples):
    for model in examples:
        stated = model.to_pymc()
        assert stated.data_vars, type(model)
        assert not any(variable.name.endswith("_jacobian") for variable in stated.potentials)
        assert pm.do(stated, {}).named_vars.keys() == stated.named_vars.keys()

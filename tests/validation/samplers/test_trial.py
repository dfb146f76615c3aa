import json
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client

from veribayes import InputError, models, validation
from veribayes.display.result import jsonable
from veribayes.validation.samplers import adapters, textbook

TARGETS = validation.targets()


def exact_draws(target, draws, chains, rng):
    return target.exact.sample(draws, rng, chains=chains)


def langevin(target, draws, chains, rng, corrected=True, step=0.7):
    paths = np.empty((chains, 50 + draws, target.dimension))
    for path, x in zip(paths, target.starts(chains, rng) / 2, strict=True):
        height, slope = target.logp_and_grad(x)
        for k in range(len(path)):
            noise = rng.standard_normal(x.size)
            y = x + step**2 / 2 * slope + step * noise
            new_height, new_slope = target.logp_and_grad(y)
            back = (x - y) / step - step / 2 * new_slope
            ratio = new_height - height + (noise @ noise - back @ back) / 2
            if not corrected or np.log(rng.random()) < ratio:
                x, height, slope = y, new_height, new_slope
            path[k] = x
    return paths[:, 50:]


def test_the_catalogue_covers_every_model_and_every_difficulty():
    assert len(TARGETS) >= 30
    assert {type(t.model) for t in TARGETS.values()} == set(models.REGISTRY.values())
    traits = {trait for target in TARGETS.values() for trait in target.traits}
    assert traits == {
        *("funnel", "heavy-tails", "boundary", "correlation"),
        *("scaling", "two-modes", "high-dimension"),
    }


def test_exact_draws_pass_on_every_target():
    card = validation.suite(exact_draws, draws=600, false_alarm=1e-5, seed=1)
    assert card.table.query("verdict != 'pass'").empty
    assert len(card["normal-1000"].report.table) == 1000


TEXTBOOK = """coin six-points wall sleep collinear normal-10 tight-groups eight-schools-centred
eight-schools-non-centred three-schools batting-centred"""


@pytest.mark.parametrize("name", TEXTBOOK.split())
def test_a_textbook_form_has_the_exact_density(name, rng):
    """In its own coordinates, so up to the Jacobian of the map to the named variables."""
    import pytensor
    import pytensor.tensor as pt

    target = TARGETS[name]
    model = target.form.to_pymc()
    free = [name for name, v in target.exact.variables.items() if v.formula is None]
    named = model.replace_rvs_by_values([model[name] for name in free])
    evaluate = pytensor.function(
        model.value_vars, [model.logp(), *map(pt.as_tensor, named)], mode="FAST_COMPILE"
    )
    size = target.dimension

    def at(position):
        logp, *values = evaluate(*adapters._split(model, position))
        return logp, dict(zip(free, values, strict=True))

    def gap(position):
        flat = lambda x: np.hstack(list(at(x)[1].values()))  # noqa: E731
        steps = 1e-5 * np.eye(size)
        jacobian = [(flat(position + h) - flat(position - h)) / 2e-5 for h in steps]
        logp, values = at(position)
        return logp - target.exact.logpdf(values) - np.linalg.slogdet(jacobian)[1]

    assert np.ptp([gap(x) for x in rng.uniform(-1.2, -1, (3, size))]) < 1e-4


def test_nuts_passes_on_correlated_slopes():
    card = validation.suite("nutpie", "correlated-slopes", false_alarm=1e-5, seed=1)
    assert card["correlated-slopes"].dimension == 2 + 2 + 1 + 1 + 2 * 18
    assert card.verdict == "pass"


def test_pymc_can_start_on_the_ordered_mixture():
    model = TARGETS["mixture-ordered"].model.to_pymc()
    assert np.isfinite(model.compile_logp(mode="FAST_COMPILE")(model.initial_point()))


def test_a_plain_sampler_passes_and_its_gradients_are_counted():
    card = validation.suite(langevin, "coin", false_alarm=1e-5, seed=1)
    (row,) = card.table.to_dict("records")
    assert card.verdict == "pass"
    assert card["coin"].gradients == row["draws"] + 4 * 51
    assert 0.1 < row["ess_per_gradient"] < 1.5
    assert row["ess_per_second"] > 0
    assert json.loads(json.dumps(jsonable(card), allow_nan=False))["verdict"] == "pass"
    assert len(card.plot().axes) == 3


def test_the_same_sampler_without_its_accept_step_fails():
    card = validation.suite(lambda *a: langevin(*a, corrected=False), "coin", seed=1)
    assert not card
    assert "too wide" in card["coin"].findings[0]


def test_a_wrong_prior_fails_under_a_right_sampler():
    coin = TARGETS["coin"]
    wrong = replace(coin, form=textbook.as_stated(replace(coin.model, prior="beta(3, 3)")))
    assert validation.suite("nutpie", wrong, seed=1).verdict == "fail"


@pytest.mark.parametrize("name", [name for name in adapters.ADAPTERS if name != "pymc-advi"])
def test_adapters_pass_an_easy_target(name):
    if name in ("numpyro", "blackjax", "emcee"):
        pytest.importorskip(name)
    score = validation.suite(name, "coin", draws=600, false_alarm=1e-5, seed=1)["coin"]
    assert score.verdict == "pass"
    assert (score.gradients > 4800) == (name not in ("emcee", "pymc-metropolis", "pymc-slice"))


def test_advi_is_near_a_normal_target():
    score = validation.suite("pymc-advi", "normal-10", runs=1, seed=1)["normal-10"]
    assert (score.gradients, score.report.bound < 0.4) == (10_000, True)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(adapters, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install emcee"):
        validation.suite("emcee")


def test_an_error_on_one_target_does_not_lose_the_others():
    def fragile(target, *arguments):
        return 1 / 0 if target.name == "coin" else exact_draws(target, *arguments)

    card = validation.suite(fragile, ["coin", "no-successes"], seed=1)
    assert list(card.table["verdict"]) == ["fail", "pass"]
    assert "ZeroDivisionError" in repr(card)
    assert "in fragile" in card["coin"].error


@pytest.mark.parametrize(
    ("sampler", "targets", "words"),
    [
        ("stan", "coin", "nutpie"),
        (3, "coin", "function"),
        (exact_draws, "funnels", "no target 'funnels'"),
        (exact_draws, [], "nothing"),
        (lambda *_: None, "coin", "must return"),
        (lambda *_: np.zeros((4, 100, 2)), "coin", "last axis of 1"),
        (lambda target, *_: target.logp([0, 0]), "coin", r"shape \(1,\)"),
        (lambda *a: exact_draws(*a)[["mu"]], "newcomb", "lack sigma2"),
    ],
)
def test_misuse_is_an_error_and_never_a_verdict(sampler, targets, words):
    with pytest.raises(InputError, match=words):
        validation.suite(sampler, targets)


def test_a_dask_cluster_gives_the_same_results():
    def results(executor):
        card = validation.suite("nutpie", ["coin", "rare-event"], seed=1, executor=executor)
        ranks = validation.calibrate(TARGETS["coin"].model, 100, seed=1, executor=executor).ranks
        return card.table[["target", "verdict", "bound", "ess_per_gradient"]], ranks

    with Client(n_workers=1, threads_per_worker=2, dashboard_address=None) as client:
        there = results(client.get_executor())
    # Dask limits BLAS to one thread, which reorders the single-precision sums behind a bound.
    for theirs, ours in zip(there, results(None), strict=True):
        pd.testing.assert_frame_equal(theirs, ours, rtol=1e-6, atol=0)


def test_a_report_survives_pickling_and_can_still_be_plotted():
    report = validation.suite(exact_draws, "eight-schools", seed=1)["eight-schools"].report
    assert len(report.plot().axes) == len(pickle.loads(pickle.dumps(report)).plot().axes) == 6
    assert report.plot("theta[C]").axes[0].get_xlabel() == "theta[C]"
    with pytest.raises(InputError, match="not checked"):
        report.plot("sigma")

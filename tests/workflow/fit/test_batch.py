import pickle

import pandas as pd
import pytest
from distributed import Client

import veribayes
from veribayes import InputError, ValidationWarning, datasets, models

star = datasets.load("star_kindergarten")
METRICS = {
    m: models.PartialPooling(star[m], star["small"], star["school"]) for m in ("math", "reading")
}


def test_fits_on_a_dask_cluster_are_those_made_here():
    here = veribayes.fit_many(METRICS, seed=3)
    with Client(n_workers=1, threads_per_worker=2, dashboard_address=None) as client:
        there = veribayes.fit_many(METRICS, seed=3, executor=client.get_executor())
    pd.testing.assert_frame_equal(there.summary(), here.summary())
    assert there["math"].validation.plot().axes
    assert "2 of 2 fits passed" in repr(there)


def test_a_fit_survives_pickling_after_it_was_shown():
    fit = veribayes.fit(METRICS["math"], seed=0)
    shown = repr(fit)
    assert repr(pickle.loads(pickle.dumps(fit))) == shown


def test_one_warning_names_the_fits_that_did_not_pass():
    without_time_for_a_reference = {"seed": 0, "seconds": 1e-6}
    with pytest.warns(ValidationWarning, match=r"1 of 2 .* 1 \(inconclusive\)") as caught:
        fits = veribayes.fit_many(
            [models.Proportion(3, 9), models.NormalMixture(range(20))],
            **without_time_for_a_reference,
        )
    assert (fits.verdict, len(caught)) == ("inconclusive", 1)


@pytest.mark.parametrize("given", [[], {"a": 3}, models.Proportion(1, 2)])
def test_anything_but_models_is_refused(given):
    with pytest.raises(InputError, match="model"):
        veribayes.fit_many(given)

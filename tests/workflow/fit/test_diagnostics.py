import arviz as az
import numpy as np
import pytest
import xarray as xr

from veribayes.workflow.fit.diagnostics import Diagnostics


@pytest.mark.parametrize("decimals", [0, 12], ids=["ties", "no ties"])
def test_the_diagnostics_are_arviz_s(decimals):
    rng = np.random.default_rng(decimals)
    x = rng.standard_t(3, (4, 200, 3)).cumsum(axis=1) / 9 + rng.normal(size=(4, 200, 3))
    x[0, :, 1] *= 5  # for the folded R-hat
    posterior = xr.Dataset({"x": (("chain", "draw", "k"), x.round(decimals))}, {"k": list("abc")})
    statistics = xr.Dataset({"energy": posterior["x"][..., 0], "diverging": False})
    posterior.attrs["sampled_by_nuts"] = "x"
    draws = xr.DataTree.from_dict({"posterior": posterior, "sample_stats": statistics})

    table = Diagnostics.of(draws, None).table
    np.testing.assert_allclose(table["r_hat"], az.rhat(posterior)["x"], rtol=1e-10)
    np.testing.assert_allclose(table["ess_bulk"], az.ess(posterior)["x"], rtol=1e-10)

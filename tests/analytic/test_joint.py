import numpy as np
import pandas as pd
import pytest

from veribayes.analytic import Posterior, Variable
from veribayes.analytic.distributions import Normal
from veribayes.analytic.importance.weighted import Weighted
from veribayes.analytic.joint import WeightedPoints
from veribayes.errors import InputError

ROWS, COLUMNS = pd.Index(["z", "a"], name="row"), pd.Index([3, 1, 2], name="column")
CELLS = pd.MultiIndex.from_product([ROWS, COLUMNS])


def test_several_dimensions_keep_their_names_and_order():
    posterior = Posterior(
        {
            "b": Variable(lambda: Normal(np.arange(6.0), 0.01), labels=CELLS),
            "c": Variable(lambda: Normal(np.zeros(3), 1.0), labels=COLUMNS),
        }
    )
    b, draws = posterior["b"], posterior.sample(50, seed=1)
    assert b.mean().sel(row="a", column=1) == 4
    assert draws["b"].dims == ("chain", "draw", "row", "column")
    assert draws["b"].sel(row="a", column=1).mean() == pytest.approx(4, abs=0.01)
    assert (b.cdf(b.mean().T) == 0.5).all()
    assert b.ppf([0.1, 0.9]).dims == ("quantile", "row", "column")
    assert b.summary()["label"].tolist()[:2] == ["z, 3", "z, 1"]
    assert "column" in repr(b.hdi())
    assert posterior.kind == "closed form"


def test_weighted_points_are_drawn_together_and_never_called_exact():
    x = np.random.default_rng(0).normal(size=4096)
    joint = WeightedPoints({"x": x, "y": 2 * x}, np.full(4096, 1 / 4096))
    variables = {
        name: Variable(lambda values=values: Weighted.of(values, joint.weights))
        for name, values in joint.values.items()
    }
    posterior = Posterior(variables, joints=(joint,), is_exact=False)
    draws = posterior.sample(10, seed=1)
    assert (draws["y"] == 2 * draws["x"]).all()
    assert "exact" not in (repr(posterior) + repr(posterior["x"])).lower()
    assert "importance sampling" in repr(posterior)
    with pytest.raises(InputError, match="no joint"):
        posterior.logpdf({"x": 0, "y": 0})

"""The compiled driver stands alone, and has a way round the private interfaces that it uses."""

import os
import subprocess
import sys

import pytest

import veribayes
from veribayes import models
from veribayes.models.compiling import cache, machine_code
from veribayes.models.sampling import driver

COLD_AND_DISTURBED = """
import pymc as pm, veribayes
with pm.Model(name="outer") as outer:
    pm.Normal("mine")
    print(veribayes.fit(veribayes.models.NormalMean([1e9 + 1, 1e9], 1), seed=0).verdict)
print(*outer.named_vars)
"""
LATER = """
import sys, veribayes
fit = veribayes.fit(veribayes.models.NormalMean([3, 4, 9], 2), seed=0)
print(fit.verdict, "pymc" in sys.modules)
"""


def test_no_state_of_the_user_s_reaches_a_fit_or_the_cache(tmp_path):
    def run(code, **settings):
        env = os.environ | {"VERIBAYES_CACHE": str(tmp_path), **settings}
        done = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    flags = "floatX=float32,mode=FAST_COMPILE"
    assert run(COLD_AND_DISTURBED, PYTENSOR_FLAGS=flags) == ["pass", "outer::mine"]
    assert run(LATER) == ["pass", "False"]


def without_nutpie_s_class(patch):
    patch.delattr(driver._lib, "PyMcModel")


def without_numba_s_module(patch):
    patch.setattr(machine_code, "cpu_target", object())


def without_the_symbol(patch):
    models.NormalMean([1, 2], 1).sample(10)
    for loaded in cache._loaded.values():
        if isinstance(loaded[0], machine_code.MachineCode):
            patch.setattr(loaded[0], "symbol", "absent")


@pytest.mark.parametrize(
    "remove", [without_nutpie_s_class, without_numba_s_module, without_the_symbol]
)
def test_a_fit_takes_the_public_route_and_says_so(remove, monkeypatch):
    remove(monkeypatch)
    with pytest.warns(UserWarning, match="slower than usual"):
        fit = veribayes.fit(models.NormalMean([3, 4, 9], 2), seed=0)
    assert fit.verdict == "pass"


def test_arithmetic_in_line_gives_numpy_s_values_and_is_undone():
    import numpy as np
    import pytensor
    import pytensor.tensor as pt
    from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key as lowering

    from veribayes.models.compiling.expressions import arithmetic_in_line

    def formula(m, x):
        return m.where(x > 1, x * x * m.sinh(x) - 2, 1 / x) + m.log1p(abs(x)) / m.sqrt(x) + x

    usual, x = lowering.dispatch(pytensor.scalar.Composite), pt.vector()
    with arithmetic_in_line():
        compiled = pytensor.function([x], formula(pt, x), mode="NUMBA")
    assert lowering.dispatch(pytensor.scalar.Composite) is usual
    points = np.array([-1, 0, 0.3, 4])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(compiled(points), formula(np, points))

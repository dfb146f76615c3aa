"""Every answer that a model gives in Python tells of the rows that the model left out."""

import inspect

import pytest

from veribayes import Fit, models
from veribayes.display.result import Result, jsonable
from veribayes.models.registry import REGISTRY


@pytest.mark.parametrize("model", REGISTRY.values())
def test_each_method_that_gives_a_result_passes_the_count_on(model):
    for name, method in inspect.getmembers(model, inspect.isfunction):
        returned = method.__annotations__.get("return")
        if name[0] != "_" and inspect.isclass(returned) and issubclass(returned, Result):
            counts_its_own = "dropped" in getattr(returned, "__dataclass_fields__", ())
            assert counts_its_own or hasattr(method, "__wrapped__"), f"{name} needs @tells_dropped"


def test_each_format_says_so_once():
    model = models.HierarchicalBinomial([12, None, 21, None, 9], 300, list("abcde"), missing="drop")
    for result in (model.rank(), model.pairwise(), Fit(model), Fit(model).criticise()):
        for shown in (repr(result), result._repr_html_(), result.text(details=True)):
            assert shown.count("Left out 2 rows for missing values.") == 1
        content = jsonable(result)
        assert (content["dropped"], [key for key in content if key[0] == "_"]) == (2, [])

import pickle

import pytest

from veribayes import InputError
from veribayes.errors import Option
from veribayes.inputs import Columns
from veribayes.workflow.cli.main import main


def test_an_error_carries_its_fields_across_processes():
    with pytest.raises(InputError) as caught:
        Columns(hits=[1, None])
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.argument, error.row, error.options) == ("hits", 2, [Option("missing", "drop")])
    assert str(error) == str(caught.value) == error.args[0]


@pytest.mark.parametrize(
    ("option", "python", "shell"),
    [
        (Option("sum_rows", True), "sum_rows=True", "--sum-rows"),
        (Option("trials"), "trials=...", "--trials"),
        (Option("prior", "beta(1, 2)"), 'prior="beta(1, 2)"', "--prior 'beta(1, 2)'"),
        (Option("na", ["<5", "x"]), "na=['<5', 'x']", "--na '<5' x"),
    ],
)
def test_an_option_can_be_pasted_into_python_or_a_shell(option, python, shell):
    assert (str(option), option.flag()) == (python, shell)


def test_a_label_that_looks_like_a_row_or_an_option_is_left_alone(tmp_path, capsys):
    label = "missing=1 in row 1"
    (tmp_path / "t.csv").write_text(f"g,k\n{label},1\n{label},2\n")
    main(["fit", "normal-means", str(tmp_path / "t.csv"), "--estimates=k", "--se=1", "--groups=g"])
    assert f"{label!r} on line 3" in capsys.readouterr().err

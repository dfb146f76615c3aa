import json
from importlib.resources import files

import pytest

from veribayes import InputError, fit, models
from veribayes.workflow.cli.main import main

TABLES = files("veribayes.datasets")
RATS = ["fit", "hierarchical-binomial", str(TABLES / "rat_tumours.csv")]
RATS += ["--successes", "tumours", "--trials", "rats", "--groups", "experiment"]


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


@pytest.mark.parametrize(("options", "verdict"), [(["--seed", "1"], "pass"), (["--exact"], None)])
def test_json_has_the_verdict_and_the_summary(options, verdict, capsys):
    assert main([*RATS, "--json", *options]) == 0
    printed = strict_json(capsys.readouterr().out)
    rows = {
        (row["variable"], row["label"] and int(row["label"])): row for row in printed["summary"]
    }
    assert printed["verdict"] == verdict
    assert rows["theta", 71]["median"] == pytest.approx(0.2031595614658501, rel=1e-6)
    assert rows["alpha", None]["mean"] is None


def test_the_terminal_shows_the_answer_on_one_screen_and_the_sampler_among_the_details(capsys):
    assert main([*RATS, "--seed", "1"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) <= 25
    assert lines[2].startswith("The groups' average rate of tumours is about 0.144")
    assert lines[-1].startswith("Verdict: pass")
    assert main([*RATS, "--seed", "1", "--details"]) == 0
    details = " ".join(capsys.readouterr().out.split())
    for words in ("NUTS", "0.1443", "r_hat", "do not exist"):
        assert words in details
        assert words not in " ".join(lines)


def test_values_can_be_typed_in_with_a_prior(capsys):
    command = "fit normal-means --estimates 28,8,-3 --se 15,10,16 --exact --json --spread-prior"
    assert main([*command.split(), "half-cauchy(5)"]) == 0
    model = models.NormalMeans([28, 8, -3], [15, 10, 16], spread_prior="half-cauchy(5)")
    tau = strict_json(capsys.readouterr().out)["summary"][0]
    assert tau["median"] == model.exact().summary()["median"][0]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("proportion --successes 12 --trials 10", "not exceed trials"),
        ("normal-means --estimates 1,2 --se 1,1", "--spread-prior"),
        ("normal --x 1,2,3 --prior vague", "reference, jeffreys"),
        ("normal --x 1,2,3 --seed -1", "seed"),
        ("normal --x 1,2,3 --chains 0", "chains"),
    ],
)
def test_bad_input_exits_with_2_and_no_number(command, message, capsys):
    assert main(["fit", *command.split()]) == 2
    printed = capsys.readouterr()
    assert (printed.out, message in printed.err) == ("", True)


def test_models_lists_every_model_with_its_arguments(capsys):
    assert main(["models", "--json"]) == 0
    listed = strict_json(capsys.readouterr().out)
    assert list(listed) == list(models.REGISTRY)
    assert listed["proportion"]["arguments"][0]["argument"] == "--successes COLUMN"


@pytest.fixture
def run(capsys, tmp_path):
    """What a command prints, where FILE holds `table`."""

    def run(command, table="", status=0):
        (file := tmp_path / "table.csv").write_text(table)
        assert main([str(file) if word == "FILE" else word for word in command.split()]) == status
        printed = capsys.readouterr()
        return printed.err if status else " ".join(printed.out.split())

    return run


def summary(run, command, table=""):
    return strict_json(run(f"fit {command} --exact --json", table))["summary"]


def test_a_repeated_option_adds_its_columns(run):
    table, ridge = (TABLES / "diabetes.csv").read_text(), "ridge FILE --y progression --X age"
    assert summary(run, f"{ridge} --X bmi", table) == summary(run, f"{ridge} bmi", table)


@pytest.mark.parametrize("at", range(4))
def test_a_total_by_another_name_is_not_a_group(run, at):
    rows = ["a,1,10", "b,5,10", "c,7,10"]
    table = "\n".join(["ward,k,n", *rows[:at], "England,13,30", *rows[at:]])
    command = "proportions FILE --successes k --trials n --groups ward"
    assert f"line {at + 2} ('England')" in run(f"fit {command} --exact", table, status=2)
    clean = summary(run, command, "\n".join(["ward,k,n", *rows]))
    assert summary(run, f"{command} --totals drop", table) == clean
    assert "England" in str(summary(run, f"{command} --totals keep", table))


@pytest.mark.parametrize(
    "command",
    [
        "fit normal-means --exact --se 10,11,12 --estimates=-3,8,28",
        "fit normal-mean --exact --x 1,2 --sigma 1 --lower=-1e3",
        "ttest --n 20,20 --sd 1.2,1.0 --mean=-.3,4.1",
    ],
)
def test_values_may_be_negative(run, command):
    assert run(command.replace("=", " ")) == run(command)


@pytest.mark.parametrize(
    "command", ["normal-means FILE --estimates k --se", "proportion FILE --successes k --trials"]
)
def test_a_number_stands_for_every_row_unless_it_names_a_column(run, command):
    table = "k,n,30\n3,20,20\n8,20,20\n20,20,20\n"
    expected = summary(run, f"{command} n", table)
    assert summary(run, f"{command} 20", table) == expected
    assert summary(run, f"{command} 30", table) == expected


@pytest.mark.parametrize(
    "command",
    [
        "fit treatment-effect FILE --outcome k --treated arm --exact",
        "fit proportions FILE --successes k --trials n --groups arm --sum-rows --exact",
        "ab FILE --successes k --trials n --groups arm",
        "ttest FILE --x k --groups arm",
    ],
)
def test_the_control_is_matched_as_a_number(run, command):
    table = "arm,k,n\n2.0,3,20\n1.0,8,20\n2.0,4,20\n1.0,11,20\n"
    assert run(f"{command} --control 1", table) == run(f"{command} --control 1.0", table)


def test_a_frequency_table_counts_its_groups(run):
    command = "fit hierarchical-poisson FILE --counts claims --frequencies policyholders --exact"
    assert "9,461 groups in 8 rows" in run(command, (TABLES / "insurance_claims.csv").read_text())


def test_a_wrong_call_of_fit_says_what_is_right():
    with pytest.raises(InputError, match=r"models\.Proportion\(\.\.\.\)"):
        fit(models.Proportion)
    with pytest.raises(InputError, match=r"no option 'random_seed'.* seed,"):
        fit(models.Proportion(7, 20), random_seed=1)


def test_a_control_is_not_ignored_beside_typed_values(capsys):
    values = ["--outcome", "1,2,3,5,6,8", "--treated", "0,0,0,1,1,1", "--exact"]
    assert main(["fit", "treatment-effect", *values, "--control", "1"]) == 2
    assert "--control is for reading a FILE" in capsys.readouterr().err

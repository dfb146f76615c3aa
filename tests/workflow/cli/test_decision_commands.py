import json
import shlex

import pytest

from veribayes import analytic, datasets, models
from veribayes.workflow.cli.main import main

FILES = {
    "counts.csv": "arm,hits,visits\nnew,150,1000\ncontrol,120,1000\n",
    "users.csv": "arm,bought\n" + "a,yes\nb,no\nb,yes\na,no\nb,yes\na,no\n" * 20,
    "sites.csv": "site,kind,y,se\na,u,1,2\nb,u,5,2\nc,v,3,2\nd,v,9,2\n",
    "wide.csv": "a,b\n1.2,3\n0.4,2\n2.1,5\n1.7,\n",
    "diets.csv": "diet,gain\nplain,4.1\nplain,5.0\nplain,3.6\nplain,4.4\noats,6.2\noats,5.9\n"
    "oats,7.4\noats,5.1\nrye,4.9\nrye,5.5\nrye,4.0\n",
    "untidy.csv": "pill,v\nnein,1\nJa,4\nNA,9\nNein,2\nja,6\n",
    "unmatched.csv": "id,arm,v\n1,0,1\n1,1,3\n2,1,4\n2,0,1\n3,1,9\n4,0,2\n4,1,3\n",
}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    for name in ("sleep", "eight_schools"):
        datasets.load(name).to_csv(f"{name}.csv", index=False)

    def run(command, status=0):
        assert main([*shlex.split(command), "--json"]) == status
        output = capsys.readouterr()
        return output.err if status else json.loads(output.out)

    return run


def test_ab(run, tmp_path):
    found = run(
        "ab counts.csv --successes hits --trials visits --groups arm --rope 0.01 --report r.html"
    )
    expected = models.Proportions([150, 120], [1000, 1000]).compare().p_best.values
    assert [arm["p_best"] for arm in found["arms"]] == pytest.approx(expected)
    assert (found["best"], found["control"], found["rope"]) == ("new", "control", [-0.01, 0.01])
    assert "<img" in (tmp_path / "r.html").read_text()
    users = run("ab users.csv --successes bought --groups arm --control b --looks 2")
    typed = run("ab --successes 20,40 --trials 60,60 --groups a,b --control b --looks 2")
    assert users["contrasts"] == typed["contrasts"]
    assert users["contrasts"][0]["arm"] == "a"
    assert run("ab --successes 0,1 --trials 1 --bayes-factor --prior uniform")[
        "bf10"
    ] == pytest.approx(1.5)
    watched = run("ab users.csv --successes bought --groups arm --monitor --every 10")
    assert [look["n"] for look in watched["path"]] == [20, 30, 40, 50, 60]
    assert watched["decision"] == "effect"


def test_ttest(run):
    paired = run(
        "ttest sleep.csv --x extra_hours --groups drug --control 1 --pairs patient --scale 0.5"
    )
    assert paired["log_bf10"] == pytest.approx(2.710075702293506)  # by mpmath
    assert paired["t"] > 0
    assert run("ttest --t 55 --n 1200,1200")["log_bf10"] == pytest.approx(973.326907201619)
    assert run("ttest wide.csv --x a --y b --missing drop")["n"] == [4, 3]
    assert run("ttest wide.csv --x a --y b --missing drop --paired")["n"] == [3]
    assert run("ttest unmatched.csv --x v --groups arm --pairs id --missing drop")[
        "t"
    ] == pytest.approx(12**0.5)
    assert run("ttest --n 16 --mean 3 --sd 4 --mu 1")["t"] == pytest.approx(2)
    assert run("ttest --x 1,2,3,2,3,2 --mu 0 --monitor --min-n 3")["decision"] == "effect"


def test_ttest_takes_a_chosen_pair_of_groups(run):
    found = run("ttest diets.csv --x gain --groups diet --control plain --treatment oats")
    assert (found["t"], found["log_bf10"]) == pytest.approx((3.350753, 1.367543), abs=1e-6)
    assert found["estimates"][1]["quantity"] == "oats minus plain"
    assert "--treatment" in run("ttest diets.csv --x gain --groups diet --control plain", 2)


def test_ttest_reads_untidy_groups(run):
    assert "line 4" in run("ttest untidy.csv --x v --groups pill", 2)
    found = run("ttest untidy.csv --x v --groups pill --missing drop")
    assert (found["n"], found["dropped"]) == ([2, 2], 1)
    assert found["estimates"][1]["median"] == pytest.approx(3.5)


def test_design(run):
    assert 60 < run("design ttest --effect 0.5 --power 0.8 --by interval --looks 1")["max_n"] < 68
    found = run("design ttest --effect 0.5 --max-n 60 --bound 6 --experiments 500 --seed 3")
    design = analytic.design_ttest(
        analytic.StoppingRule(bound=6, max_n=60), 0.5, experiments=500, seed=3
    )
    assert found["power"]["value"] == design.power.value
    solved = run("design ab --rates 0.1,0.2 --max-n 500 --by interval --looks 3 --alpha 0.05")
    assert 0.96 < solved["rule"]["bound"] < 0.99


def test_rank(run):
    command = "rank normal-means sites.csv --estimates y --se se --groups site"
    model = models.NormalMeans([1, 5, 3, 9], 2, list("abcd"), spread_prior=2)
    command += " --spread-prior 2"
    lowest = run(f"{command} --top 1 --lower-is-better")["table"]
    assert [row["p_top"] for row in lowest] == model.rank(1, lower_is_better=True).table[
        "p_top"
    ].tolist()
    apart = run(f"{command} --within kind")["table"]
    assert [row["estimate"] for row in apart] == pytest.approx([7.5, 4.5, 4, 2])
    assert len(run(f"{command} --pairwise")["table"]) == 6
    assert {row["second"] for row in run(f"{command} --against c")["table"]} == {"c"}
    assert len(run(f"{command} --sensitivity 1 'half-normal(3)'")["priors"]) == 3
    assert "line 3" in run(f"{command} --groups kind --within site".replace("--groups site", ""), 2)


def test_a_fit_shows_its_findings(run):
    found = run(
        "fit normal-means eight_schools.csv --estimates estimate --se se --groups school --exact"
    )
    assert found["ranking"]["table"][0]["group"] == "A"
    assert run("fit t-test wide.csv --x a --y b --missing drop --exact")["bayes_factor"][
        "log_bf10"
    ] == pytest.approx(models.TTest([1.2, 0.4, 2.1, 1.7], [3, 2, 5]).bayes_factor().log_bf10)
    found = run("fit proportions users.csv --successes bought --groups arm --control b --exact")
    assert found["comparison"]["control"] == "b"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("ab counts.csv --successes visits --trials hits", "line 2"),
        ("ab counts.csv --successes hits --groups arm", "yes or no"),
        ("ab users.csv --successes bought", "--groups"),
        ("ab --successes hits --trials visits", "FILE"),
        ("ab --successes 1,2 --trials 5,5 --bound 3", "--bound needs --monitor"),
        ("ttest wide.csv --x a --y b", "--missing drop"),
        ("ttest sleep.csv --x extra_hours --groups drug", "--control"),
        ("ttest sleep.csv --x extra_hours --groups drug --control 1 --paired", "--pairs"),
        ("ttest unmatched.csv --x v --groups arm --pairs id", "line 6"),
        ("ttest --t 2", "--t needs --n"),
        ("ttest --t 2 --n 9 --prior flat", "Bartlett"),
        ("design ttest --effect 0.5 --max-n 50 --null-bound 0.1", "--null-bound 6"),
    ],
)
def test_bad_input(run, command, message):
    assert message in run(command, status=2)

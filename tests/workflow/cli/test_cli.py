import csv
import json
import subprocess
import sys
from dataclasses import dataclass
from types import SimpleNamespace

import pandas as pd
import pytest

from veribayes import datasets
from veribayes.display import figures
from veribayes.display.blocks import Table
from veribayes.display.result import Result
from veribayes.inputs import Columns
from veribayes.outputs import replacing
from veribayes.workflow.cli.commands import COMMANDS, Command
from veribayes.workflow.cli.main import main
from veribayes.workflow.cli.options import add_file_options, read_columns

LABELS = ["<script>alert(1)</script>", "=1+1", "\x1b[2J", "$a^$", "東京"]


@dataclass(frozen=True, repr=False)
class Rates(Result):
    rates: pd.DataFrame
    verdict: str | None
    title = "Rates"

    def blocks(self):
        return [f"The first is {self.rates.label[0]}.", Table("All", self.rates)]

    def to_dict(self):
        return {"rates": self.rates}

    def plot(self):
        figure, axes = figures.subplots()
        axes.barh([figures.text(label) for label in self.rates.label], self.rates.rate)
        return figure


@pytest.fixture
def command(monkeypatch, tmp_path, capsys):
    """Runs a small command on the frame, and gives its status, output and messages."""

    def add_options(parser):
        add_file_options(parser)
        parser.add_argument("--hits", default="hits")
        parser.add_argument("--tries", default="tries")
        parser.add_argument("--label", default="label")
        parser.add_argument("--verdict")

    def run(args):
        if args.verdict == "interrupt":
            raise KeyboardInterrupt
        data = read_columns(args, counts=["hits", "tries"], labels=["label"])
        hits, tries = Columns(**data).binomial("hits", "tries")
        return Rates(pd.DataFrame({"label": data["label"], "rate": hits / tries}), args.verdict)

    module = SimpleNamespace(add_options=add_options, run=run)
    monkeypatch.setitem(sys.modules, "veribayes.workflow.cli.rates", module)
    monkeypatch.setitem(COMMANDS, "rates", Command("rates", ""))
    monkeypatch.chdir(tmp_path)

    def command(rows, *options):
        (tmp_path / "in.csv").write_text(f"Title\n\nlabel,hits,tries\n{rows}", encoding="utf-8")
        return main(["rates", "in.csv", *options]), *capsys.readouterr()

    return command


@pytest.mark.parametrize(
    ("verdict", "status"), [("pass", 0), ("inconclusive", 1), ("interrupt", 130)]
)
def test_exit_status(command, verdict, status):
    assert command("a,1,2", "--verdict", verdict)[0] == status


def test_messages_name_options_and_lines_of_the_file(command):
    status, out, err = command("a,1,\nb,3,2")
    assert (status, out) == (2, "")
    assert "line 4" in err
    assert "--missing drop." in err
    assert "is 3 on line 5" in command("a,1,\nb,3,2", "--missing", "drop")[2]


def test_dropped_rows_are_told_in_every_form(command, tmp_path):
    said = "Left out 1 of 2 rows for missing values."
    assert said in command("a,1,\nb,1,2", "--missing=drop", "--report", "r.html")[1]
    assert said in (tmp_path / "r.html").read_text()
    printed = json.loads(command("a,1,\nb,1,2", "--missing=drop", "--json")[1])
    assert printed == {
        "rates": [{"label": "b", "rate": 0.5}],
        "dropped": 1,
        "input": {"rows": 1, "left_out": [said]},
    }


def test_a_report_gives_the_command_without_its_folders(command, tmp_path):
    command("a,1,2", f"--report={tmp_path / 'r.html'}")
    assert "Command: veribayes rates in.csv --report=r.html" in (tmp_path / "r.html").read_text()


def test_labels_stay_text_everywhere(command, tmp_path):
    rows = "".join(f"{label},1,2\n" for label in LABELS)
    status, out, err = command(rows, "--report", "r.html", "--csv", "t.csv")
    assert (status, err) == (0, "")
    assert "\x1b" not in out
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert page.count("<figure>") == 1
    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        assert [row["label"] for row in csv.DictReader(file)] == [LABELS[0], "'=1+1", *LABELS[2:]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--csv", "./in.csv"], "overwrite the input"),
        (["--csv", "a", "--report", "a"], "the same file"),
        (["--report", "nowhere/r.html"], "no folder 'nowhere'"),
        (["--report", "."], "it is a folder"),
    ],
)
def test_a_bad_output_is_refused_before_the_work(command, tmp_path, options, message):
    status, _, err = command("a,1,2", "--verdict", "interrupt", *options)
    assert status == 2
    assert message in err
    assert (tmp_path / "in.csv").read_text().endswith("a,1,2")


def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path):
    def write_half():
        with replacing(tmp_path / "a") as scratch:
            scratch.write_text("ne")
            raise KeyboardInterrupt

    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_help_imports_no_numerical_library():
    code = "import sys; from veribayes.workflow.cli.main import main; main([]); print(*sys.modules)"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "COMMAND" in out
    assert not {"numpy", "pandas"} & set(out.split())


def test_a_closed_pipe_ends_quietly():
    code = (
        "from veribayes.workflow.cli.main import main; exit(main(['datasets', 'hiv_z', '--json']))"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name, capsys):
    assert main([name, "--help"]) == 0
    assert "--json" in capsys.readouterr().out


@pytest.mark.parametrize("name", datasets.CATALOGUE)
def test_an_example_table_can_be_written_out(name, tmp_path):
    assert main(["datasets", name, "--csv", str(tmp_path / "t.csv")]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "t.csv"), datasets.load(name))

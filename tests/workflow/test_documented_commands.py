"""Every command line in the README and the manual runs."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from veribayes import datasets
from veribayes.workflow.cli.main import main

ROOT = Path(__file__).parents[2]
EXAMPLES = {
    "cities": "toxoplasmosis",
    "star": "star_kindergarten",
    "schools": "eight_schools",
    "sleep": "sleep",
    "genes": "hiv_z",
}


def commands(page):
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text().replace("\\\n", ""))
    return [
        line for block in blocks for line in block.splitlines() if line.startswith("veribayes ")
    ]


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if commands(page)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files that the pages name."""
    rng, arms = np.random.default_rng(0), ["old", "new"]
    tables = {name: datasets.load(table) for name, table in EXAMPLES.items()} | {
        "counts": {"variant": arms, "orders": [120, 150], "visits": 1000},
        "users": {"variant": arms * 200, "bought": rng.choice(["yes", "no"], 400)},
        "daily": {
            "day": np.arange(12) // 2,
            "variant": arms * 6,
            "orders": [50, 61] * 6,
            "visits": 500,
        },
        "scores": dict(zip(["score", "before", "after"], rng.normal(100, 9, (3, 30)), strict=True)),
        "wards": {"ward": range(20), "deaths": rng.binomial(80, 0.1, 20), "cases": 80},
    }
    folder = tmp_path_factory.mktemp("examples")
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_run(page, folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)
    for command in commands(page):
        assert main(shlex.split(command, comments=True)[1:]) == 0, capsys.readouterr().err

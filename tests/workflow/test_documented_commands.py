"""Every command line in the README and the manual runs.

A command is a line that begins with `veribayes`, or such a code span with an option or a file.
One with a placeholder (FILE, `...`) is a synopsis, and only its command and options must exist.
A page's commands run in order in one folder, and end with status 0, or with that of a comment
`# status 1`. The folder holds each example table as NAME.csv, the files of `examples/`, those
made below, and the page's own blocks that name a file: ```csv trials.csv
"""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from veribayes import datasets, models
from veribayes.workflow.cli.commands import COMMANDS
from veribayes.workflow.cli.main import main

ROOT = Path(__file__).parents[2]
SHORT_NAMES = {
    "cities": "toxoplasmosis",
    "star": "star_kindergarten",
    "schools": "eight_schools",
    "genes": "hiv_z",
    "rats": "rat_tumours",
}
PLACEHOLDER = re.compile(r"\.\.\.|\b(FILE|MODEL|NAME|COLUMN|FORMULA|DRAWS|SAMPLER|COMMAND)\b")


def commands(page):
    text = page.read_text(encoding="utf-8").replace("\\\n", "")
    found, in_block = [], False
    for line in text.splitlines():
        in_block ^= line.lstrip().startswith("```")
        if in_block:
            found += re.findall(r"^\s*(?:\$ )?(?:\.venv/bin/)?(veribayes [-a-z].*)", line)
        else:
            found += re.findall(r"`(veribayes [-a-z][^`]*)`", line)
    return found


def is_whole(command, page):
    """Not a synopsis, nor the mere name of a command in a sentence."""
    in_sentence = f"`{command}`" in page.read_text(encoding="utf-8")
    return not PLACEHOLDER.search(command) and not (in_sentence and len(command.split()) <= 3)


PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if commands(page)
]


@pytest.fixture(scope="module")
def common_files(tmp_path_factory):
    rng, arms = np.random.default_rng(0), ["old", "new"]
    names = {name: name for name in datasets.CATALOGUE} | SHORT_NAMES
    tables = {name: datasets.load(table) for name, table in names.items()} | {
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
        "draws": {
            "chain": np.arange(4000) // 1000,
            "draw": np.arange(4000) % 1000,
            "tau": rng.gamma(3, size=4000),
            "mu": rng.normal(0, 5, 4000),
        },
    }
    folder = tmp_path_factory.mktemp("examples")
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)
    draws = pd.DataFrame(tables["draws"]).set_index(["chain", "draw"]).to_xarray()
    xr.DataTree.from_dict({"posterior": draws}).to_netcdf(folder / "trace.nc", engine="h5netcdf")
    rats = models.HierarchicalBinomial(tables["rats"]["tumours"], tables["rats"]["rats"])
    posterior = rats.sample(seed=0)["posterior"]
    for chain in range(4):
        columns = {name: v[chain] for name, v in posterior.items() if v.ndim == 2}
        rows = pd.DataFrame({"lp__": 0.0, **columns}).to_csv(index=False)
        (folder / f"output_{chain + 1}.csv").write_text(f"# stan_version_major = 2\n{rows}")
    shutil.copytree(Path(__file__).with_name("examples"), folder, dirs_exist_ok=True)
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_run(page, common_files, tmp_path, monkeypatch, capsys):
    shutil.copytree(common_files, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    for name, content in re.findall(r"(?ms)^```\w+ +([\w-]+\.\w+)\n(.*?)^```", text):
        Path(name).write_text(content, encoding="utf-8")
    for command in filter(lambda command: is_whole(command, page), commands(page)):
        words = shlex.split(shortened(command), comments=True)[1:]
        argv = [each for word in words for each in expanded(word)]
        status = re.search(r"# .*status (\d)", command)
        usual = (0, 1) if argv[0] == "check" else (0,)  # right draws fail once in a hundred
        assert main(argv) in ((int(status[1]),) if status else usual), (
            command,
            *capsys.readouterr(),
        )
        capsys.readouterr()


def shortened(command):
    """The suite on one target, as each takes a compile."""
    if not re.match(r"veribayes suite \w", command):
        return command
    rest = re.sub(r" --targets( [a-z][\w-]*)+| *#.*", "", command)
    return f"{rest} --targets coin"


def expanded(word):
    """As by a shell."""
    is_pattern = re.fullmatch(r"[\w-]*\*\.\w+", word)
    return sorted(map(str, Path().glob(word))) if is_pattern else [word]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_synopsis_names_real_options(page, capsys):
    subcommands = {"fit": "normal-means", "rank": "normal-means", "design": "ttest"}
    for command in filter(lambda command: not is_whole(command, page), commands(page)):
        _, name, *rest = command.split()
        assert name in (*COMMANDS, "--help"), command
        if name in subcommands:
            is_named = rest and re.fullmatch(r"[a-z][a-z-]+", rest[0])
            main([name, rest[0] if is_named else subcommands[name], "--help"])
        else:
            main([name, "--help"])
        known = set(re.findall(r"--[a-z][a-z0-9-]*", capsys.readouterr().out))
        assert set(re.findall(r"--[a-z][a-z0-9-]*", command)) <= known, command

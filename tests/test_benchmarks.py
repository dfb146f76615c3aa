"""`make bench` finds every measured table of the manual, and renews only what it measured."""

import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]
bench = runpy.run_path(str(ROOT / "benchmarks" / "__main__.py"))


def test_each_mark_is_closed_and_names_a_script():
    tables = list(bench["tables"]())
    marks = sum(page.read_text("utf-8").count("<!--") for page in (ROOT / "docs").glob("*.md"))
    assert marks == 2 * len(tables) > 0
    for table in tables:
        assert (ROOT / "benchmarks" / table.command.split()[0]).exists(), table


def test_a_table_is_renewed_in_its_place_and_a_failed_one_is_left(tmp_path, capsys):
    page = tmp_path / "page.md"
    marked = "<!-- timed: {} -->\nold\n<!-- end -->\n"
    page.write_text(marked.format("__main__.py --help") + marked.format("absent.py"))
    good, bad = (bench["Table"](page, "timed", c) for c in ("__main__.py --help", "absent.py"))
    assert list(bench["renew"]([good, bad], 1)) == [bad]
    assert page.read_text().startswith("<!-- timed: __main__.py --help -->\n\nusage:")
    assert page.read_text().endswith("<!-- end -->\n" + marked.format("absent.py"))
    assert "absent.py" in capsys.readouterr().out

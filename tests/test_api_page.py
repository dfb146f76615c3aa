import runpy
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def test_the_api_page_is_what_the_docstrings_give():
    made = runpy.run_path(str(DOCS / "make_api.py"))["page"]()
    assert (DOCS / "api.md").read_text(encoding="utf-8") == made, "run: python docs/make_api.py"

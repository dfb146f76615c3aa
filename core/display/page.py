"""A result as one self-contained web page, with no script and nothing to fetch."""

import base64
import io
import platform
import warnings
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from typing import TYPE_CHECKING

from veribayes.display.blocks import Block, Table, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE_ROWS = 10_000
VECTOR_POINTS = 1_000
LIBRARIES = ("veribayes", "pymc", "nutpie", "arviz", "numpy", "scipy")
PHONE = "(max-width: 34rem)"  # as in page.css
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def versions() -> dict[str, str]:
    """The installed versions of what a result depends on."""
    from importlib.metadata import version

    return {name: version(name) for name in LIBRARIES} | {"Python": platform.python_version()}


def listed(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {number}" for name, number in versions.items())


def page(
    title: str,
    blocks: Sequence[Block],
    figures: Sequence["Figure"],
    details: Sequence[Block],
    verdict: str | None,
) -> str:
    """The HTML of a report. The first of `blocks` is the answer."""
    badge = (
        f'<p class="verdict {_text(verdict)}">Verdict on the draws: {_text(verdict)}</p>'
        if verdict not in (None, "pass")  # a pass would seem to vouch for the model too
        else ""
    )
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>{_text(title)}</title>
<style>
{files("veribayes.display").joinpath("page.css").read_text(encoding="utf-8")}</style>
</head>
<body>
<h1>{_text(title)}</h1>
<div class="answer">{_html(blocks[:1])}</div>
{badge}
{_html(blocks[1:])}
{"".join(_picture(figure, title) for figure in figures)}
{f"<h2>Details</h2>{_html(details)}" if details else ""}
<footer>Page made with {_text(listed(versions()))}.</footer>
</body>
</html>
"""


def _text(value: object) -> str:
    return escape(printable(value))


def _html(blocks: Iterable[Block]) -> str:
    return "\n".join(
        block.html(PAGE_ROWS) if isinstance(block, Table) else f"<p>{_text(block)}</p>"
        for block in blocks
    )


def _picture(figure: "Figure", subject: str) -> str:
    """A figure in two layouts, of which the browser shows the one that suits the screen."""
    from veribayes.display.phone import narrowed

    description = " ".join(figure.get_suptitle().split()) or f"Plot: {subject}"
    wide = _svg(figure)
    return (
        f'<figure><picture><source media="{PHONE}" srcset="{_svg(narrowed(figure))}">'
        f'<img alt="{_text(description)}" src="{wide}"></picture></figure>\n'
    )


def _svg(figure: "Figure") -> str:
    """A data address of SVG whose text the browser sets, so that labels in any script show."""
    import matplotlib

    for axes in figure.axes:
        for marks in axes.collections:
            if max(len(marks.get_offsets()), len(marks.get_paths())) > VECTOR_POINTS:  # type: ignore[arg-type]
                marks.set_rasterized(True)
        for line in axes.lines:
            if line.get_marker() != "None" and len(line.get_xydata()) > VECTOR_POINTS:  # type: ignore[arg-type]
                line.set_rasterized(True)
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()

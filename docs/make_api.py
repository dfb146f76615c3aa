"""Write api.md from the docstrings of the public names: `python docs/make_api.py`."""

import inspect
import re
from pathlib import Path

import veribayes
from veribayes import analytic, datasets, models, validation

PAGE = Path(__file__).with_name("api.md")
OPENING = """# API reference

Made from the docstrings by `python docs/make_api.py`. `help(name)` adds each one's examples. Every
result also has the methods of [Reports](reports.md), and every model those of `Model`.
"""
NAMESPACES = {
    "veribayes": (veribayes, dir(veribayes)),
    "veribayes.models": (models, dir(models)),
    "veribayes.validation": (validation, dir(validation)),
    "veribayes.analytic": (analytic, dir(analytic)),
    "veribayes.datasets": (datasets, ["load"]),
}
# What a model or a result declares for the library's own use.
INTERNAL = {"blocks", "details", "above_plots", "brief", "title", "to_dict", "figures"}


def page():
    parts = [OPENING]
    for title, (module, names) in NAMESPACES.items():
        parts.append(f"## {title}\n")
        for name in names:
            if not name.startswith("_") and callable(item := getattr(module, name)):
                parts.append(entry(name, item))
    return "\n".join(parts)


def entry(name, item):
    lines = [f"### {name}\n"]
    if not (inspect.isclass(item) and issubclass(item, BaseException | str)):
        lines.append(f"```text\n{name}{signature(item)}\n```\n")
    lines.append(described(inspect.getdoc(item) or ""))
    if inspect.isclass(item) and (listed := members(item)):
        lines += ["| Member | |", "|---|---|", *listed, ""]
    return "\n".join(lines)


def signature(item):
    """Names and defaults. The types are left to an editor, which shows them better."""
    bare = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(item).parameters.values()
        if each.name not in ("self", "cls")
    ]
    return re.sub(r"<[^=]* at 0x\w+>", "...", str(inspect.Signature(bare)))


def described(docstring):
    """A numpydoc docstring as Markdown, without its examples."""
    text = re.split(r"^(?:Examples\n-+|>>>)", docstring, flags=re.MULTILINE)[0]
    prose, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", text, flags=re.MULTILINE)
    parts = [prose.replace("::\n\n", "").strip()]
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        items = re.findall(r"^(\S.*)\n((?: +.*\n?)*)", body, flags=re.MULTILINE)
        listed = (f"- `{term}`: {' '.join(meaning.split())}" for term, meaning in items)
        parts.append("\n".join([f"{heading}:\n", *listed]))
    return "\n\n".join(parts) + "\n"


def members(cls):
    """A row for each documented method or property, unless the class only overrides `Model`'s."""
    inherited = set() if cls is models.Model else set(dir(models.Model))
    known = inherited if issubclass(cls, models.Model) else set()
    rows = []
    for name, member in inspect.getmembers(cls):
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        ours = str(getattr(function, "__module__", "")).startswith("veribayes")
        general = getattr(function, "__qualname__", "").startswith("Result.")
        if name.startswith("_") or name in INTERNAL | known or general or not ours:
            continue
        if inspect.isroutine(function) and (doc := inspect.getdoc(function)):
            call = signature(function) if inspect.isroutine(member) and member is function else ""
            summary = " ".join(doc.split("\n\n")[0].split())
            rows.append(f"| `{name}{call}` | {summary.replace('|', '&#124;')} |")
    return rows


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

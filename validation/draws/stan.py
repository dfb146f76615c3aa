"""CmdStan's CSV files, whose comments say which rows are draws."""

import io
import math
import re
from pathlib import Path

import pandas as pd

from veribayes.errors import InputError

END_OF_WARM_UP = "# Adaptation terminated"


def is_stan(path: Path) -> bool:
    """Whether a file opens with Stan's settings or, with those stripped, its first column."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line in file:
            if not line.startswith("#"):
                return line.startswith("lp__,")
            if "stan" in line.lower():
                return True
    return False


def read_stan(path: Path) -> list[pd.DataFrame]:
    """The draws of each chain in a file: several, if files were joined end to end."""
    lines = [line for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    header = next((line for line in lines if not line.startswith("#")), None)
    if header is None:
        raise InputError(f"{path} holds only comments. Did the run start?")
    if any(line.startswith("lp__,") and line != header for line in lines):
        raise InputError(f"{path} joins files that hold different variables.")
    starts = [number for number, line in enumerate(lines) if line == header]
    chains = []
    for before, start, stop in zip([0, *starts], starts, [*starts[1:], None], strict=False):
        comments = "\n".join(line for line in lines[before:start] if line.startswith("#"))
        settings = dict(re.findall(r"(\w+) ?= ?(\w+)", comments))
        rows = _draws(path, settings, header, lines[start + 1 : stop])
        chains.append(pd.read_csv(io.StringIO("\n".join([header, *rows])), low_memory=False))
    return chains


def _draws(path: Path, settings: dict[str, str], header: str, lines: list[str]) -> list[str]:
    """The lines after a chain's header that are draws of the posterior."""
    if settings.get("method") == "optimize":
        raise InputError(f"{path} holds an optimum, not draws: it comes from method=optimize.")
    skipped = 0
    ends = (number for number, line in enumerate(lines) if line.startswith(END_OF_WARM_UP))
    if (end := next(ends, None)) is not None:
        lines = lines[end:]
    elif settings.get("method") == "variational":
        skipped = 1  # the mean of the approximation
    elif settings.get("save_warmup") in ("1", "true") and "stepsize__" in header:
        # NUTS without adaptation leaves no mark. fixed_param has no step size, and no warm-up.
        warm_up = int(settings.get("num_warmup", settings.get("warmup", 0)))
        skipped = math.ceil(warm_up / int(settings.get("thin", 1)))
    rows = [line for line in lines if not line.startswith("#")][skipped:]
    if not rows:
        raise InputError(f"{path} holds no draws after the warm-up. Did the run finish?")
    if rows[-1].count(",") < header.count(",") or rows[-1].endswith(","):
        raise InputError(f"The last line of {path} is cut short. Did the run finish?")
    if any(row.count(",") != header.count(",") for row in rows):
        raise InputError(f"{path} has a row whose cells do not match its header.")
    return rows

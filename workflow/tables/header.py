"""Finding the header among a table's first rows, and a column in the header."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache

from veribayes.display.words import in_quotes
from veribayes.errors import InputError

type Row = Sequence[str]

SEARCHED_ROWS = 100
NO_HEADER = "The table seems to lack a header: add a first line that names the columns."


@lru_cache(maxsize=1 << 16)
def name_key(name: str) -> str:
    """What is left of a name without its letter case and its way of parting words."""
    return re.sub(r"[\s_\ufeff]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def unnamed(at: int) -> str:
    """The name of a column whose header is empty."""
    return f"column {at + 1}"


def filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def matches(row: Row, wanted: Collection[str]) -> int:
    return len({name_key(name) for name in wanted} & {name_key(cell) for cell in row})


def is_numeric(row: Row) -> bool:
    return bool(re.fullmatch(r"[\d\s.,+-]+", "".join(row)))


def find_header(rows: Sequence[Row], wanted: Collection[str]) -> int:
    """The first row with most of the wanted names, or else the first that is no title."""
    rows = rows[:SEARCHED_ROWS]
    widest = max(map(filled, rows))

    def rank(at: int) -> tuple[int, bool, bool]:
        row = rows[at]
        unnamed_index = len(row) > 1 and filled(row) == len(row) - 1 and not row[0].strip()
        wide = filled(row) > 0 and 2 * (filled(row) + unnamed_index) > widest
        return matches(row, wanted), wide, wide and not re.match(r"#( |$)|sep=", row[0])

    return max(range(len(rows)), key=rank)


def find_name(name: str, names: Sequence[str], kind: str = "column") -> int:
    """The position of `name`: as spelled or, failing that, in any letter case."""
    if names.count(name) == 1:
        return names.index(name)
    keys = [name_key(other) for other in names]
    found = [at for at, other in enumerate(names) if other == name]
    found = found or [at for at, key in enumerate(keys) if key == name_key(name)]
    if len(found) == 1:
        return found[0]
    if found:
        places = " and ".join(str(at + 1) for at in found)
        raise InputError(f"{name!r} names more than one {kind} ({places}). Rename one of them.")
    near = [names[keys.index(key)] for key in difflib.get_close_matches(name_key(name), keys)]
    guess = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
    if kind == "column" and is_numeric(names):
        guess = f" {NO_HEADER}"
    raise InputError(f"There is no {kind} {name!r}.{guess} The {kind}s are {in_quotes(names)}.")

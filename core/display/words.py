"""Small pieces of English."""

import re
from collections.abc import Sequence


def counted(count: int, one: str, several: str = "") -> str:
    """A count with its noun.

    >>> counted(1, "pair"), counted(1200, "pair"), counted(2, "discovery", "discoveries")
    ('1 pair', '1,200 pairs', '2 discoveries')
    """
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def in_a_row(names: Sequence[object], most: int = 4) -> str:
    """Names as a sentence lists them, the first `most` of them if there are more.

    >>> in_a_row("ab"), in_a_row("abcdef", most=3)
    ('a and b', 'a, b, c and 3 more')
    """
    shown = [str(name) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def in_quotes(names: Sequence[object], most: int = 20) -> str:
    """Users' names as an error lists them, each cut to 60 characters.

    >>> print(in_quotes("abc", most=2))
    'a', 'b' and 1 more
    """
    shown = ", ".join(repr(str(name)[:60]) for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def labelled(label: object, unit: str) -> str:
    """A label, after the word for what it labels if it is only a number or a letter.

    >>> labelled(7, "ward"), labelled("Elm", "ward")
    ('ward 7', 'Elm')
    """
    return str(label) if re.search(r"[^\W\d]{2}", str(label)) else f"{unit} {label}"

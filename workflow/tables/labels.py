"""Words in a table: labels, yes and no, the two arms of a trial, and marks of missing values."""

import math
from collections.abc import Callable, Iterable

import polars as pl

from veribayes.arms import require_control
from veribayes.display.words import in_quotes
from veribayes.errors import InputError, Option
from veribayes.workflow.tables.settings import Settings

MISSING = [
    *("", ".", "-", "--", "–", "—", "?", "na", "n/a", "n.a.", "<na>", "nan", "null", "none"),
    *("missing", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
]
YES = ("1", "1.0", "1,0", "true", "t", "yes", "y", "wahr", "ja", "vrai", "oui", "sí", "si")
NO = ("0", "0.0", "0,0", "false", "f", "no", "n", "falsch", "nein", "faux", "non")
FLAGS = dict.fromkeys(YES, True) | dict.fromkeys(NO, False)
NOT_A_FLAG = (
    ", but must say yes or no, true or false, 1 or 0. If it names outcomes, give the one that "
    "counts with ",
    Option("event"),
    ".",
)


def as_text(cells: pl.Series) -> pl.Series:
    """Cells of any stored type as text, with whole numbers written as such."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String)


def as_number(text: str) -> float | None:
    """The finite number that `text` spells, if any."""
    try:
        return number if math.isfinite(number := float(text)) else None
    except ValueError:
        return None


def tidy(cells: pl.Series) -> pl.Series:
    """Text without the differences that a reader cannot see. Null where nothing is left."""
    visible = cells.str.normalize("NFC").str.replace_all("[\0\u200b\ufeff]", "")
    return visible.str.replace_all(r"\s+", " ").str.strip_chars().replace("", None)


def is_declared(cells: pl.Series, texts: Iterable[str]) -> pl.Series:
    """Which cells hold one of `texts`: in any letter case, or as the same number."""
    keys = _key(tidy(pl.Series(list(texts), dtype=pl.String)))
    numbers = keys.cast(pl.Float64, strict=False).drop_nulls()

    def is_among(levels: pl.Series) -> pl.Series:
        words = _key(tidy(levels))
        same_number = words.cast(pl.Float64, strict=False).is_in(numbers.implode())
        return (words.is_in(keys.implode()) | same_number).fill_null(False)

    return by_level(as_text(cells), is_among).fill_null(False)


def is_missing(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.to_lowercase().is_in(MISSING).fill_null(True)


def flags(cells: pl.Series, event: str | None = None) -> pl.Series:
    """True or false, and null for any other word. Or else, whether each cell is the `event`."""
    if event is not None:
        happened = is_declared(cells, [event])
        return happened.set(is_missing(cells) & ~happened, None)
    return _key(tidy(cells)).replace_strict(FLAGS, default=None, return_dtype=pl.Boolean)


def other_outcomes(levels: pl.Series, name: str, event: str) -> list[str]:
    """A remark if several of a column's `levels` count as no event. Raises if none is the event."""
    happened = flags(levels, event)
    if not happened.any():
        seen = in_quotes(list(levels.drop_nulls()))
        raise InputError(f"Column {name!r} never has {event!r}, only {seen}.", argument="event")
    others = list(tidy(levels.filter(~happened)).unique(maintain_order=True))
    return [f"In {name!r}, {in_quotes(others)} count as no event."] if len(others) > 1 else []


def by_level(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert(cells)`, worked out once for each distinct value."""
    levels = cells.unique()
    converted = convert(levels)
    if converted.equals(levels, check_dtypes=True):
        return cells
    return cells.replace_strict(levels, converted, return_dtype=converted.dtype)


def settle_similar(
    labels: pl.Series, name: str, settings: Settings, where: Callable[[int], str]
) -> pl.Series:
    """Refuse, merge or keep labels that differ only as slips of typing do."""
    if settings.similar_labels == "keep":
        return labels
    levels = labels.drop_nulls().unique(maintain_order=True)
    spellings = pl.DataFrame({"level": levels, "key": _key(levels)})
    first = spellings.select(pl.col("level").first().over("key")).to_series()
    if first.equals(levels):
        return labels
    if settings.similar_labels == "merge":
        return labels.replace(levels, first)
    at = (first != levels).arg_true()[0]
    one, other = (f"{s!r} {where((labels == s).arg_true()[0])}" for s in (first[at], levels[at]))
    raise InputError(
        f"Column {name!r} has {one} and {other}. If they are the same, give ",
        Option("similar_labels", "merge"),
        "; if not, ",
        Option("similar_labels", "keep"),
        ".",
    )


def treated(labels: pl.Series, name: str, control: str | None) -> pl.Series:
    """True in the rows of the arm that is not the control."""
    levels = labels.drop_nulls().unique(maintain_order=True)
    said = flags(levels)
    if control is None and not said.has_nulls():
        return labels.replace_strict(levels, said)
    spelled = dict(zip(levels, _key(levels), strict=True))
    arms = list(dict.fromkeys(spelled.values()))
    if len(arms) != 2:
        raise InputError(
            f"Column {name!r} must name two arms, but has {len(arms):,}: "
            f"{in_quotes(list(spelled))}."
        )
    named = None if control is None else _key(tidy(pl.Series([str(control)])))[0]
    chosen = arms[require_control(arms, named)]
    return labels.replace_strict({level: key != chosen for level, key in spelled.items()})


def arm_names(labels: pl.Series, is_treated: pl.Series) -> dict[str, str]:
    """The labels of the "control" and the "treatment", unless they only say yes and no."""
    names = pl.concat([labels.filter(rows).head(1) for rows in (~is_treated, is_treated)])
    if not flags(names).has_nulls():
        return {}
    return dict(zip(("control", "treatment"), names, strict=True))


def _key(labels: pl.Series) -> pl.Series:
    plain = labels.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    return plain.str.replace_all("[‘’]", "'").str.replace_all("[–—]", "-")

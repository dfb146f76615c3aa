"""Which arm of an experiment is the control. The labels decide, never the order of the rows."""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence

from veribayes.display.words import in_quotes
from veribayes.errors import InputError, Option

CONTROLS = ("control", "controls", "ctrl", "placebo", "sham", "untreated", "holdout")
STATUS_QUO = ("baseline", "original", "old", "current", "existing", "usual", "before", "pre")
NOT_TREATED = ("0", "false", "no")
TREATMENTS = ("treated", "treatment", "intervention", "new", "variant")
YES_TO_NO = {"y": "n", "t": "f", "ja": "nein", "wahr": "falsch", "vrai": "faux", "oui": "non"}
NEGATIONS = {"no", "non", "not", "without"}


def find_control(labels: Iterable[Hashable], control: Hashable = None) -> int | None:
    """The position of the arm named by `control`, or else of the one whose label says that it is.

    None if the labels leave it open.

    >>> find_control(["treatment", "original"]), find_control(["1_indomethacin", "0_placebo"])
    (1, 1)
    >>> find_control(["green", "bold"]) is None
    True
    """
    labels = list(labels)
    if control is not None:
        return find_arm(labels, control, "control")
    plain = [_plain(label) for label in labels]
    words = [set(re.findall(r"[^\W\d_]+", text)) for text in plain]
    affirmed = [set() if own & NEGATIONS else own for own in words]
    denials = [no for yes, no in YES_TO_NO.items() if yes in plain]
    readings = [
        [text in CONTROLS for text in plain],
        [bool(own.intersection(CONTROLS)) for own in affirmed],
        [text in (*STATUS_QUO, *NOT_TREATED, *denials) for text in plain],
        [bool(own.intersection(STATUS_QUO)) for own in affirmed],
        [not own.intersection(TREATMENTS) for own in affirmed],
    ]
    return next((fits.index(True) for fits in readings if sum(fits) == 1), None)


def require_control(labels: Iterable[Hashable], control: Hashable = None) -> int:
    """As `find_control`, for an answer that depends on it: if it is open, this asks."""
    labels = list(labels)
    if (position := find_control(labels, control)) is None:
        raise InputError(
            f"The arms are {_listed(labels)}. Say which is the control, as in ",
            Option("control", min(labels, key=natural_order)),
            ".",
            argument="control",
        )
    return position


def ab_control(labels: Iterable[Hashable], control: Hashable = None) -> int | None:
    """As `find_control`, for an A/B test, where by custom the control is called A."""
    labels = list(labels)
    position, plain = find_control(labels, control), [_plain(label) for label in labels]
    return plain.index("a") if position is None and plain.count("a") == 1 else position


def reference_arm(labels: Iterable[Hashable], control: Hashable = None) -> int:
    """The arm that an A/B test's others are shown against: the control, or the first by name."""
    labels = list(labels)
    position = ab_control(labels, control)
    return labels.index(min(labels, key=natural_order)) if position is None else position


def find_arm(labels: Sequence[Hashable], arm: Hashable, argument: str) -> int:
    """The position of the label that a user means by `arm`: 1, "1" and "1.0" are the same."""
    if arm in labels:
        return list(labels).index(arm)
    alike = [at for at, label in enumerate(labels) if _plain(label) == _plain(arm)]
    if len(alike) != 1:
        raise InputError(
            f"{argument} must be one of the arms {_listed(labels)}; there is no arm {arm!r}.",
            argument=argument,
        )
    return alike[0]


def natural_order(label: Hashable) -> tuple[list[str | int], str]:
    """A key that sorts labels as people do: v2 comes before v10."""
    pieces = re.split(r"([0-9]{1,18})", _plain(label))
    return [int(piece) if at % 2 else piece for at, piece in enumerate(pieces)], str(label)


def _plain(label: Hashable) -> str:
    text = " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split()).removesuffix(".")
    try:
        return f"{float(text):.15g}"
    except ValueError:
        return text


def _listed(labels: Iterable[Hashable]) -> str:
    return in_quotes(sorted(labels, key=natural_order), most=8)

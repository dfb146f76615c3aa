"""Records of earlier formats, brought up to date one format at a time."""

from collections.abc import Callable
from typing import Any

type Record = dict[str, Any]  # as JSON gave it

# Arguments that format 2 added, by model, with the values that give the answers of format 1.
ADDED_IN_2: dict[str, dict[str, object]] = {
    "hierarchical-binomial": {"dispersion": 1.0},
    "hierarchical-poisson": {"dispersion": 1.0},
    "partial-pooling": {"prior": "reference"},
    "proportion": {"dispersion": 1.0},
    "proportions": {"dispersion": 1.0, "split": "any"},
    "t-test": {"variances": "equal"},
    "treatment-effect": {"variances": "equal"},
    "two-groups": {"null": "theoretical"},
}


def _from_1(record: Record) -> Record:
    arguments = ADDED_IN_2.get(record["model"], {}) | record["arguments"]
    return record | {"arguments": arguments, "column_names": {}, "densities": None}


STEPS: list[Callable[[Record], Record]] = [_from_1]
FORMAT = len(STEPS) + 1


def upgraded(record: Record, saved_as: int) -> Record:
    """The record as this release would have written it."""
    for step in STEPS[saved_as - 1 :]:
        record = step(record)
    return record

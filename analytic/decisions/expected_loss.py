"""The ε rule in words: stop once choosing an arm is expected to lose less than ε."""

from collections.abc import Hashable

from veribayes.display.blocks import format_number
from veribayes.display.words import labelled


def stop_or_continue(arm: Hashable, loss: float, epsilon: float, *, percent: bool) -> str:
    """
    >>> stop_or_continue("new", 0.04, 0.01, percent=False)
    'Continue: a choice now is expected to lose 0.040 per user, which is above the tolerated 0.010.'
    """
    scale, unit = (100, "percentage points") if percent else (1, "per user")
    lost, tolerated = (format_number(scale * value, digits=2) for value in (loss, epsilon))
    if loss > epsilon:
        above = "just above" if lost == tolerated else "above"
        return (
            f"Continue: a choice now is expected to lose {lost} {unit}, which is {above} the "
            f"tolerated {tolerated}."
        )
    return (
        f"Stop and choose {labelled(arm, 'arm')}: that is expected to lose less than the "
        f"tolerated {tolerated} {unit}."
    )

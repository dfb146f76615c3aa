"""The sentences of a list of discoveries."""

from collections.abc import Mapping

from veribayes.analytic.discoveries.null import EmpiricalNull
from veribayes.arrays import Array
from veribayes.display.words import counted


def answer(adjusted: Array, q: float, null: str) -> str:
    """`adjusted` holds the adjusted p-values of the discoveries."""
    found = len(adjusted)
    text = (
        f"{_discoveries(found).capitalize()} at a false discovery rate of {100 * q:g}% "
        f"(Benjamini-Hochberg, {null})."
    )
    if not found:
        return text
    which = "it" if found == 1 else "one picked at random"
    chance = f"{100 * adjusted.max():.2g}%" if adjusted.max() > 1e-4 else "0.01%"
    return f"{text} If that null is right, the chance that {which} is false is {chance} or less."


def filtered(listed: int, largest: float) -> str:
    return (
        f"No discoveries can be claimed, as the list looks filtered: its {listed:,} p-values crowd "
        f"up to {largest:.2g} and stop there. A false discovery rate depends on all the tests that "
        "were made. Give them all, or their number as tests (--tests)."
    )


def on_the_null(
    fitted: EmpiricalNull | None, used: str, counts: Mapping[str, int], kind: str, why_not: str
) -> str:
    """`counts` holds the number of discoveries under each null."""
    theory = "The theoretical null " + ("N(0, 1)" if kind == "z" else "of uniform p-values")
    if fitted is None:
        return f"{theory} was not checked: {why_not}."
    text = (
        f"{theory} {fitted.theory}: the central z-scores have mean {round(fitted.mean, 2) + 0:.2f} "
        f"and standard deviation {fitted.sd:.2f}."
    )
    if fitted.theory == "fits":
        return f"{text} About {fitted.pi0:.0%} of the tests are null."
    if fitted.wider:
        text += (
            " Correlation or confounding does this, and then the theoretical null lets in more"
            " false discoveries than it claims. Many small real effects do it too."
        )
    else:
        text += " So it is too wide: its discoveries are safe, but it may miss real effects."
    other = "empirical" if used == "theoretical" else "theoretical"
    return f"{text} The {other} null gives {_discoveries(counts[other])}."


def untestable(zeros: int) -> list[str]:
    if not zeros:
        return []
    return [
        f"{zeros:,} scores are exactly zero (p = 1), as when a test has no data. They count as "
        "tests, but were left out of the check of the null."
    ]


def _discoveries(found: int) -> str:
    return counted(found, "discovery", "discoveries") if found else "no discoveries"

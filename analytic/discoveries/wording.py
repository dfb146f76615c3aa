"""The sentences of a list of discoveries."""

from veribayes.analytic.discoveries.null import EmpiricalNull
from veribayes.arrays import Array
from veribayes.display.words import counted


def answer(adjusted: Array, q: float, null: str) -> str:
    """`adjusted` holds the adjusted p-values of the discoveries."""
    found = len(adjusted)
    text = (
        f"{discoveries(found).capitalize()} at a false discovery rate of {100 * q:g}% "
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


def centre(fitted: EmpiricalNull) -> str:
    mean = round(fitted.mean, 2) + 0  # never -0.00
    return f"the central z-scores have mean {mean:.2f} and standard deviation {fitted.sd:.2f}."


def misfit(too_narrow: bool) -> str:
    if not too_narrow:
        return "So it is too wide: its discoveries are safe, but it may miss real effects."
    return (
        "Correlation or confounding does this, and then the theoretical null lets in more false "
        "discoveries than it claims. Many real effects do it too."
    )


def untestable(zeros: int) -> list[str]:
    if not zeros:
        return []
    return [
        f"{zeros:,} scores are exactly zero (p = 1), as when a test has no data. They count as "
        "tests, but were left out of the check of the null."
    ]


def discoveries(found: int) -> str:
    return counted(found, "discovery", "discoveries") if found else "no discoveries"

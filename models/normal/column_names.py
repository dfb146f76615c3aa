"""What the name of a column of estimates, or of their errors, plainly says that it holds."""

import re

from veribayes.arrays import Array

VARIANCES = {"v", "vi", "var", "vars", "variance", "variances", "vy", "vg", "vd", "se2", "sigma2"}
ERRORS = {"se", "sei", "sem", "stderr", "error", "errors", "err", "sqrt"}
RATIOS = {
    "hazard ratio": {"hr", "ahr", "hazardratio"},
    "rate ratio": {"irr"},
    "odds ratio": {"or", "aor", "oddsratio"},
    "risk ratio": {"rr", "riskratio"},
}
KINDS_OF_RATIO = {"odds", "risk", "hazard", "rate", "prevalence"}
LOGARITHMS = re.compile(r"^(log(?!istic)|ln)")


def names_variances(name: str) -> bool:
    """
    >>> names_variances("vi"), names_variances("Sampling variance"), names_variances("sqrt(var)")
    (True, True, False)
    """
    return bool(_words(name) & VARIANCES) and not _words(name) & ERRORS


def names_errors(name: str) -> bool:
    """
    >>> names_errors("Std. error"), names_errors("se^2"), names_errors("error variance")
    (True, False, False)
    """
    words = _words(name)
    return bool(words & ERRORS) and not words & {*VARIANCES, "2", "squared", "sq"}


def names_ratios(name: str, values: Array) -> bool:
    """Whether it holds odds, risk or hazard ratios themselves, and not their logarithms."""
    return ratio_name(name) is not None and not names_logarithms(name) and bool((values > 0).all())


def names_logarithms(name: str) -> bool:
    return any(LOGARITHMS.match(word) for word in _words(name))


def names_log_ratios(name: str) -> bool:
    """Whether it holds the natural logarithms of ratios.

    >>> names_log_ratios("lnOR"), names_log_ratios("log2 ratio")
    (True, False)
    """
    return names_logarithms(name) and ratio_name(name) is not None and not re.search(r"\d", name)


def ratio_name(name: str) -> str | None:
    """The ratio that a name speaks of.

    >>> ratio_name("adj_OR"), ratio_name("logRR"), ratio_name("Odds ratio"), ratio_name("up or in")
    ('odds ratio', 'risk ratio', 'odds ratio', None)
    """
    words = {LOGARITHMS.sub("", word) for word in _words(name)}
    if re.search(r"\w or \w", name):
        words.discard("or")
    if words & {"ratio", "ratios"}:
        return " ".join([*sorted(words & KINDS_OF_RATIO)[:1], "ratio"])
    if {"relative", "risk"} <= words:
        return "risk ratio"
    return next((ratio for ratio, short in RATIOS.items() if words & short), None)


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", name.casefold()))

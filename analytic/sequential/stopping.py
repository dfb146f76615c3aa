"""When to look at accumulating data, and when to stop.

Every rule turns the data so far into a score that grows with the evidence for an effect: the log
Bayes factor, the normal score of a posterior probability, or minus the log expected loss.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd
from scipy import special

from veribayes import inputs
from veribayes.arrays import Array
from veribayes.errors import InputError, Option

type Criterion = Literal["bayes-factor", "interval", "probability", "expected-loss"]
type Shape = Literal["pocock", "obrien-fleming"]

CRITERIA = get_args(Criterion.__value__)
SHAPES = get_args(Shape.__value__)
DEFAULT_BOUNDS = {"bayes-factor": 10, "interval": 0.95, "probability": 0.95}
MAX_LOOKS = 100_000
STRICTEST_Z = 7.0  # a tail of 1e-12, near the accuracy of P(best)


@dataclass(frozen=True)
class StoppingRule:
    """A plan for a sequential test. The same rule serves to design a test and to monitor it.

    Parameters
    ----------
    by : {"bayes-factor", "interval", "probability", "expected-loss"}
        Stop when the Bayes factor reaches `bound` (10) or falls to 1/`null_bound`; when the
        posterior interval of level `bound` (0.95) excludes zero; when the probability of a
        direction, or of an arm being best, reaches `bound` (0.95); or when the expected loss of
        the best choice falls to `bound`, which is ε in the units of the data and has no default.
    null_bound : float
        By default equal to `bound`. Infinity never stops for the null.
    shape : {"pocock", "obrien-fleming"}
        For an interval or a probability: the same bound at every look, or one whose z-score
        falls as 1/√n and reaches `bound` at `max_n`.
    min_n, max_n : int
        Observations in each group at the first and at the last look.
    every, looks : int
        Look after each `every` observations in each group, or `looks` times, evenly up to `max_n`.
        With neither: after each observation up to 2,000, then whenever n has grown by 0.1%.

    Examples
    --------
    >>> print(StoppingRule("bayes-factor", 10, null_bound=6))
    stop when BF10 reaches 10 or falls to 1/6
    >>> StoppingRule("interval", max_n=100, looks=4).schedule()
    array([ 25,  50,  75, 100])
    """

    by: Criterion = "bayes-factor"
    bound: float = math.nan
    null_bound: float | None = None
    shape: Shape = "pocock"
    min_n: int = 20
    max_n: int | None = None
    every: int | None = None
    looks: int | None = None

    def __post_init__(self) -> None:
        inputs.choice("by", self.by, CRITERIA)
        inputs.choice("shape", self.shape, SHAPES)
        checked = {**self._bounds(), "min_n": inputs.whole("min_n", self.min_n, 1)}
        for name, least in (("max_n", checked["min_n"]), ("every", 1), ("looks", 1)):
            if (value := getattr(self, name)) is not None:
                checked[name] = inputs.whole(name, value, int(least))
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.every and self.looks:
            raise InputError("Give either every or looks, not both.")
        if self.shape != "pocock" and self.by not in ("interval", "probability"):
            raise InputError(
                Option("shape", self.shape),
                " needs ",
                Option("by", "interval"),
                " or ",
                Option("by", "probability"),
                ".",
            )

    def _bounds(self) -> dict[str, float]:
        given = DEFAULT_BOUNDS.get(self.by) if pd.isna(self.bound) is True else self.bound
        if given is None:
            raise InputError("This rule needs a bound: ε, the largest loss that does not matter.")
        if self.by == "bayes-factor":
            bound = inputs.number("bound", given)
            null = bound if self.null_bound is None else self.null_bound
            null = null if null == math.inf else inputs.number("null_bound", null)
            if min(bound, null) <= 1:
                raise InputError(
                    f"bound and null_bound must be above 1, but are {bound:g} and {null:g}. "
                    "To stop at a Bayes factor of 1/6, give ",
                    Option("null_bound", 6),
                    ".",
                )
            return {"bound": bound, "null_bound": null}
        if self.null_bound is not None:
            raise InputError(
                "null_bound needs ",
                Option("by", "bayes-factor"),
                ": no other rule stops for the null.",
            )
        if self.by == "expected-loss":
            return {"bound": inputs.positive("bound", given)}
        if (bound := inputs.fraction("bound", given)) <= 0.5:
            raise InputError(f"bound must be above 0.5, such as 0.95, but is {bound:g}.")
        return {"bound": bound}

    def __str__(self) -> str:
        if self.by == "bayes-factor":
            null = f" or falls to 1/{self.null_bound:.4g}" if self.lower > -math.inf else ""
            return f"stop when BF10 reaches {self.bound:.4g}{null}"
        if self.by == "expected-loss":
            return f"stop when the expected loss falls to {self.bound:.4g}"
        digits = 3 - math.floor(math.log10(1 - self.bound))  # so that it never reads 100%
        percent = f"{100 * self.bound:.{digits}g}%"
        strict = "" if self.shape == "pocock" else " (at the last look; stricter before it)"
        if self.by == "interval":
            return f"stop when the {percent} interval excludes zero{strict}"
        return f"stop when the posterior probability reaches {percent}{strict}"

    def schedule(self, available: float = math.inf) -> Array:
        """The sample sizes of the looks, as far as `available`."""
        last = min(self.max_n or math.inf, available)
        if self.max_n is None and (last == math.inf or self.looks or self.shape != "pocock"):
            raise InputError("This rule needs ", Option("max_n"), ", the size of its last look.")
        if (self.looks or (last - self.min_n) / (self.every or math.inf)) > MAX_LOOKS:
            raise InputError(f"A rule can have {MAX_LOOKS:,} looks. Raise every, or lower looks.")
        if self.looks:
            sizes = np.ceil(np.arange(1, self.looks + 1) * float(self.max_n or 0) / self.looks)
        elif self.every:
            sizes = np.arange(self.min_n, last + 1, self.every)
        else:
            steps = [self.min_n]
            while steps[-1] < last:
                steps.append(steps[-1] + max(1, steps[-1] // 1000))
            sizes = np.array(steps)
        sizes = np.union1d(sizes, [self.max_n or 0]).astype(int)
        return sizes[(sizes >= self.min_n) & (sizes <= last)]

    def strictness(self, n: Array) -> Array:
        """By what the score must be divided at `n` before it meets the bound."""
        return np.ones_like(n) if self.shape == "pocock" else np.sqrt((self.max_n or 0) / n)

    def upper(self, n: Array) -> Array:
        """The score at which a test of size `n` stops with an effect."""
        if self.by in ("interval", "probability"):
            z = -special.ndtri((1 - self.bound) / (2 if self.by == "interval" else 1))
            return np.asarray(np.minimum(z * self.strictness(n), STRICTEST_Z))
        return self.strictness(n) * math.log(self.bound) * (1 if self.by == "bayes-factor" else -1)

    @property
    def lower(self) -> float:
        """The score at which a test stops for the null."""
        return -math.log(self.null_bound or math.inf)

    def statistic(self, score: Array) -> tuple[str, Array]:
        """The name and the value of what a score stands for."""
        if self.by == "bayes-factor":
            return "log_bf10", score
        if self.by == "expected-loss":
            return "expected_loss", np.exp(-score)
        return "probability", special.ndtr(score)

    def at_score(self, score: float) -> "StoppingRule":
        """This rule with the bound that stops at `score`. The bound for the null stays."""
        value = float(self.statistic(np.array(score))[1])
        if self.by == "bayes-factor":
            return replace(self, bound=math.exp(value))
        return replace(self, bound=2 * value - 1 if self.by == "interval" else value)


def checked_rule(rule: StoppingRule | None) -> StoppingRule:
    """A user's `rule` argument: a rule, or None for the default one."""
    if rule is not None and not isinstance(rule, StoppingRule):
        raise InputError(f'rule must be like StoppingRule("bayes-factor", 10), but is {rule!r}.')
    return rule or StoppingRule()

"""Default fits of awkward regressions: each should pass, or be refused with its cause.

python benchmarks/awkward_designs.py [COUNT [FIRST]]
"""

import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd
from scipy import special

import veribayes
from veribayes.errors import InputError
from veribayes.models import Regression

FAMILIES = [
    "normal",
    "normal",
    "known errors",
    "yes/no",
    "binomial",
    "poisson",
    "negative-binomial",
]
TERMS = ["", "(1 | g)", "(1 | g)", "(x | g)", "(x || g)", "(1 | g/h)", "(1 | g) + (1 | h)"]
TROUBLES = [
    "three groups",
    "no variance",
    "huge variance",
    "unequal scales",
    "large offset",
    "unequal groups",
    "singletons",
    "separation or a close fit",
    "rare events or an outlier",
    "nearly collinear",
    "few rows",
]


def design(seed):
    """A formula, its table and options, and a description. Each has two troubles."""
    rng = np.random.default_rng(seed)
    family, terms = rng.choice(FAMILIES), rng.choice(TERMS)
    troubles = set(rng.choice(TROUBLES, 2, replace=False))
    groups = 3 if "three groups" in troubles else rng.integers(4, 25)
    rows = 12 if "few rows" in troubles else rng.integers(40, 200)
    groups = rows * 2 // 3 if "singletons" in troubles else groups
    shares = rng.dirichlet(np.full(groups, 0.3 if "unequal groups" in troubles else 20))
    g, h = rng.choice(groups, rows, p=shares), rng.integers(4, size=rows)
    x, w = rng.normal(size=(2, rows))
    if "nearly collinear" in troubles:
        w = x + 1e-3 * w
    sd = 0 if "no variance" in troubles else 4 if "huge variance" in troubles else 0.7
    eta = 0.5 * x + sd * (rng.normal(size=groups)[g] + 0.3 * rng.normal(size=groups)[g] * x)
    separated, rare = (
        "separation or a close fit" in troubles,
        "rare events or an outlier" in troubles,
    )
    data, options = {"g": g, "h": h}, {"family": str(family)}
    if family in ("normal", "known errors"):
        data["se"] = np.exp(rng.normal(size=rows)) if family != "normal" else np.ones(rows)
        data["y"] = rng.normal(eta + 1e4 * separated * x, data["se"]) + 50 * rare * (
            np.arange(rows) == 0
        )
        if "unequal scales" in troubles:
            data["y"], data["se"] = data["y"] * 1e-6, data["se"] * 1e-6
        data["y"] += 1e6 * data["y"].std() * ("large offset" in troubles)
        options = {} if family == "normal" else {"se": "se"}
    elif family in ("yes/no", "binomial"):
        data["n"] = np.ones(rows, int) if family == "yes/no" else rng.integers(1, 200, rows)
        data["y"] = rng.binomial(data["n"], x > 0 if separated else special.expit(eta - 4 * rare))
        options = {"family": "binomial", "trials": "n"}
    else:
        noise = rng.gamma(2, 0.5, rows) if family != "poisson" and rng.random() < 0.7 else 1
        data["y"] = rng.poisson(np.exp(np.minimum(eta + 1 - 4 * rare, 9)) * noise)
        if separated:
            w = (w > 0).astype(float)
            data["y"] *= w > 0
    if "unequal scales" in troubles:
        x, w = x * 1e6, w * 1e-6
    w = w + 2000 * w.std() * ("large offset" in troubles)
    formula = " + ".join(filter(None, ["y ~ x + w", terms]))
    described = f"{family}, {terms or 'no groups'}, {' and '.join(sorted(troubles))}"
    return formula, pd.DataFrame(data | {"x": x, "w": w}), options, described


def outcome(seed):
    """What became of a design, and the details."""
    formula, data, options, _ = design(seed)
    try:
        fit = veribayes.fit(Regression(formula, data, **options), seed=seed)
    except InputError as error:
        return "refused", str(error)
    except ArithmeticError as error:
        return "error", str(error)
    if fit.verdict != "pass":
        return str(fit.verdict), fit.validation.findings[0]
    divergences = fit.diagnostics.divergences
    return ("pass, with divergences", divergences) if divergences else ("pass", "")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    count, first = [*map(int, sys.argv[1:]), *[200, 0][len(sys.argv) - 1 :]]
    tally = Counter()
    print("| Seed | Design | Outcome | Details |\n|--:|---|---|---|")
    for seed in range(first, first + count):
        kind, details = outcome(seed)
        tally[kind] += 1
        if kind != "pass":
            row = seed, design(seed)[-1], kind, details
            print("|", " | ".join(str(cell).replace("|", r"\|") for cell in row), "|", flush=True)
    print(f"\nOf {count}:", ", ".join(f"{n} {kind}" for kind, n in tally.most_common()))

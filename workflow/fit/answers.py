"""What a fit says, in words for a reader who knows neither the model nor its variables."""

import inspect
import re

import pandas as pd

from veribayes.display.result import Block, Table, format_number
from veribayes.models.base import Model
from veribayes.models.counts.hierarchical_poisson import HierarchicalPoisson
from veribayes.models.hierarchical import Hierarchical

# The variables that answer each model's question. Other models lead with their first variable.
SUBJECTS = {
    "Proportion": {"theta": "The success rate"},
    "Prevalence": {"prevalence": "The share with the condition"},
    "Normal": {"mu": "The mean"},
    "NormalMean": {"mu": "The mean"},
    "NormalVariance": {"sigma2": "The variance"},
    "TreatmentEffect": {"delta": "The treatment's effect"},
    "TTest": {"effect_size": "The effect, in standard deviations"},
    "NormalMixture": {"weight": "The first component's share"},
    "TwoGroups": {"pi0": "The share of tests with no effect"},
    "PValues": {"alpha": "The shape of the p-values, 1 if there are no effects"},
    "NormalMeans": {"mu": "The average effect", "tau": "The standard deviation between groups"},
    "HierarchicalBinomial": {"mean": "The groups' average rate"},
    "HierarchicalPoisson": {"mean": "The groups' average rate"},
    "PartialPooling": {
        "mu_delta": "The treatment's average effect",
        "sigma_delta": "Its standard deviation between sites",
    },
}
# The vector whose range is part of the answer, and what its elements are.
VECTORS = {
    "Proportions": ("theta", "arm"),
    "Ridge": ("beta", "predictor"),
    "NormalMixture": ("mu", "component"),
}


def answer(model: Model, summary: pd.DataFrame) -> str:
    """The main estimates with their 95% intervals, and the range of the groups."""
    kind, variables = type(model).__name__, set(summary["variable"])
    vector = (model.effect_name, "group") if isinstance(model, Hierarchical) else VECTORS.get(kind)
    subjects = SUBJECTS.get(kind, {} if vector else {summary["variable"].iloc[0]: "The parameter"})
    sentences = []
    for name in (name for name in subjects if name in variables):
        lower, median, upper = _numbers(summary[summary["variable"] == name].iloc[0])
        sentences.append(
            f"{subjects[name]} ({name}) is about {median}, and lies between {lower} and {upper} "
            "with 95% probability."
        )
    if isinstance(model, HierarchicalPoisson) and (model.frequencies > 1).any():
        sentences.append(_range(summary, model.effect_name, "row", int(model.frequencies.sum())))
    elif vector:
        sentences.append(_range(summary, *vector))
    return " ".join(sentences)


def method(model: Model) -> list[Block]:
    """The model as its docstring states it, and the priors and options that were used."""
    headline, _, rest = str(inspect.getdoc(type(model))).partition("\n")
    blocks: list[Block] = [f"{type(model).__name__}: {headline}"]
    if statement := re.search(r"::\n\n((?: +.*\n?)+)", rest):
        lines = [
            part for line in statement[1].splitlines() for part in re.split(r" {4,}", line.strip())
        ]
        blocks.append(Table("", pd.DataFrame({"The model, with its default priors": lines})))
    used = [(name, str(value)) for name, value in model.options().items() if value is not None]
    if used:
        blocks.append(
            Table("Priors and options in this fit", pd.DataFrame(used, columns=["option", "value"]))
        )
    return blocks


def _range(summary: pd.DataFrame, name: str, unit: str, groups: int | None = None) -> str:
    """`groups` is how many the rows of a frequency table stand for."""
    rows = summary[summary["variable"] == name]
    low, high = (rows.loc[at] for at in (rows["median"].idxmin(), rows["median"].idxmax()))
    if len(rows) == 1:
        return f"The median of {name} is {_numbers(low)[1]}."
    over = f"{groups:,} groups in {len(rows):,} rows" if groups else f"{len(rows):,} {unit}s"
    unit = "the row labelled" if groups else unit
    return (
        f"Over the {over}, the medians of {name} run from {_numbers(low)[1]} "
        f"({_named(low['label'], unit)}) to {_numbers(high)[1]} ({_named(high['label'], unit)})."
    )


def _named(label: object, unit: str) -> str:
    """A label, after the word for what it labels if it is only a number or a letter."""
    return str(label) if re.search(r"[^\W\d]{2}", str(label)) else f"{unit} {label}"


def _numbers(row: pd.Series) -> list[str]:
    spread = (row["upper"] - row["lower"]) / 4
    return [format_number(row[name], spread, digits=3) for name in ("lower", "median", "upper")]

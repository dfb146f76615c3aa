"""Every model of the zoo by name. Those on outside data need VERIBAYES_REFERENCE_DATA."""

import json
import os
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm

from zoo.hard import DECLINED, HARD
from zoo.posteriordb import POSTERIORS

FOLDER = Path(os.environ.get("VERIBAYES_REFERENCE_DATA", "reference-data"))
FORMULAS = {
    "sleepstudy": ("Reaction ~ Days + (Days | Subject)", "gaussian"),
    "Dyestuff2": ("Yield ~ 1 + (1 | Batch)", "gaussian"),
    "Penicillin": ("diameter ~ 1 + (1 | plate) + (1 | sample)", "gaussian"),
    "Pastes": ("strength ~ 1 + (1 | batch/cask)", "gaussian"),
    "radon": ("log_radon ~ floor + log_uranium + (1 | county)", "gaussian"),
    "Exam": ("normexam ~ standLRT + sex + schgend + (1 | school)", "gaussian"),
    "cbpp": ("p(incidence, size) ~ C(period) + (1 | herd)", "binomial"),
    "toenail": ("outcome ~ treatment * time + (1 | patientID)", "bernoulli"),
}


def built(body, **arguments):
    with pm.Model() as model:
        body(**arguments)
    return model


def published(name):
    """posteriordb's data and reference quantiles."""
    return json.loads((FOLDER / "posteriordb" / f"{name}.json").read_text())


def from_posteriordb(name):
    data = published(name)["data"]
    arrays = {k: np.array(v, float) if isinstance(v, list) else v for k, v in data.items()}
    return built(POSTERIORS[name], **arrays)


def from_bambi(name):
    import bambi

    formula, family = FORMULAS[name]
    model = bambi.Model(formula, pd.read_csv(FOLDER / "mixed" / f"{name}.csv"), family=family)
    model.build()
    return model


# A function that builds each.
FAMILIES = {
    "ours": {body.__name__: partial(built, body) for body in HARD + DECLINED},
    "posteriordb": {name: partial(from_posteriordb, name) for name in POSTERIORS},
    "bambi": {f"bambi-{name}": partial(from_bambi, name) for name in FORMULAS},
}
MODELS = {name: build for family in FAMILIES.values() for name, build in family.items()}

"""A small data set for each model, read from the example tables without importing veribayes."""

from pathlib import Path

import numpy as np
import pandas as pd

TABLES = Path(__file__).parents[1] / "core" / "datasets"


def columns(table, rows=None, **names):
    frame = pd.read_csv(TABLES / f"{table}.csv", nrows=rows)
    return {argument: frame[name].to_numpy() for argument, name in names.items()}


def small_data(model):
    light = {"table": "newcomb_light", "x": "deviation_ns"}
    star = {"table": "star_kindergarten", "outcome": "score", "treated": "small"}
    predictors = ["age", "sex", "bmi", "bp", "tc", "ldl", "hdl", "tch", "ltg", "glu"]
    return {
        "proportion": lambda: {"successes": 7, "trials": 20},
        "proportions": lambda: {"successes": [120, 150, 131], "trials": [1000, 1000, 990]},
        "prevalence": lambda: {
            "positives": 50,
            "tested": 3330,
            "sensitivity": 0.8,
            "specificity": 0.995,
        },
        "normal": lambda: columns(**light),
        "normal-mean": lambda: columns(**light) | {"sigma": 10},
        "normal-variance": lambda: columns(**light) | {"mu": 33},
        "normal-mixture": lambda: columns("old_faithful", 10, x="waiting_minutes"),
        "t-test": lambda: columns("sleep", 10, x="extra_hours"),
        "p-values": lambda: {"p": np.array([0.01, 0.2, 0.04, 0.003, 0.6, 0.33])},
        "ridge": lambda: columns("diabetes", X=predictors, y="progression"),
        "treatment-effect": lambda: columns(**star),
        "normal-means": lambda: columns("eight_schools", estimates="estimate", se="se"),
        "hierarchical-binomial": lambda: columns("rat_tumours", successes="tumours", trials="rats"),
        "hierarchical-poisson": lambda: columns(
            "toxoplasmosis", counts="positive", exposure="tested"
        ),
        "two-groups": lambda: columns("hiv_z", 200, z="z"),
        "partial-pooling": lambda: columns(**star, groups="school"),
        "regression": lambda: {
            "formula": "score ~ small + (small | school)",
            "data": pd.read_csv(TABLES / "star_kindergarten.csv"),
        },
    }[model]()

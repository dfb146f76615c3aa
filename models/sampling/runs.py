"""What goes into a run of NUTS, and what comes out."""

from typing import NamedTuple

from veribayes.arrays import Array

# ArviZ's name for each statistic, and nutpie's.
STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "lp": "logp",
    "tree_depth": "depth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "acceptance_rate": "mean_tree_accept",
}


class Settings(NamedTuple):
    chains: int
    draws: int
    tune: int
    target_accept: float
    seed: int


class Trace(NamedTuple):
    """Arrays by chain and draw."""

    values: dict[str, Array]
    statistics: dict[str, Array]
    gradients: int = 0  # evaluations in all, warm-up included, where counted
    sampler: str = "nutpie"

"""Try a sampler on posteriors whose exact answers are known.

SAMPLER is an adapter (nutpie, pymc-nuts, pymc-metropolis, pymc-slice, pymc-advi, numpyro, blackjax,
emcee), or your own function as FILE.py:NAME or MODULE:NAME. It is called with (target, draws,
chains, rng) and returns positions shaped (chains, draws, target.dimension). Without SAMPLER, the
targets are listed.
"""

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pandas as pd

from veribayes.display.blocks import Block, Table
from veribayes.display.result import Result
from veribayes.errors import InputError
from veribayes.validation.draws.arrays import Draws
from veribayes.validation.samplers.target import Target
from veribayes.validation.samplers.trial import Sampler, select, suite
from veribayes.workflow.cli.imports import load_object
from veribayes.workflow.cli.options import SEVERAL, given, workers


def add_options(parser: ArgumentParser) -> None:
    option = parser.add_argument
    option("sampler", nargs="?", metavar="SAMPLER")
    option("--targets", metavar="NAME", help="names, grades or traits (default all)", **SEVERAL)
    option("--draws", type=int, default=1000, metavar="N", help="in each chain (default 1000)")
    option("--chains", type=int, default=4, metavar="N", help="(default 4)")
    option("--runs", type=int, default=2, metavar="N", help="at most, for a target (default 2)")
    option("--workers", type=int, default=1, metavar="N", help="processes (default 1)")
    option("--seed", type=int, metavar="N")


def run(args: Namespace) -> Result:
    if args.sampler is None:
        return Listing(select(args.targets))
    sampler = args.sampler
    if ":" in sampler:
        sampler = Imported(sampler)
        if not callable(load_object(args.sampler)):
            raise InputError(f"{args.sampler} is not a function.")
    options = given(args, ["draws", "chains", "runs", "seed"])
    with workers(args.workers) as executor:
        scorecard = suite(sampler, args.targets, **options, executor=executor)
    return replace(scorecard, sampler=args.sampler)


@dataclass(frozen=True)
class Imported:
    """A user's sampler, which each process imports for itself."""

    address: str

    def __call__(self, target: Target, draws: int, chains: int, rng: np.random.Generator) -> Draws:
        return cast(Sampler, load_object(self.address))(target, draws, chains, rng)


@dataclass(frozen=True, repr=False)
class Listing(Result):
    targets: list[Target]

    title = "Targets of the sampler suite"

    def main_table(self) -> pd.DataFrame:
        rows = [(t.name, t.grade, type(t.model).__name__, " ".join(t.traits)) for t in self.targets]
        return pd.DataFrame(rows, columns=["target", "grade", "model", "traits"])

    def blocks(self) -> list[Block]:
        grades = self.main_table().groupby("grade", sort=False)
        return [Table(grade.capitalize(), rows.drop(columns="grade")) for grade, rows in grades]

    def to_dict(self) -> dict[str, object]:
        return {"targets": self.main_table()}

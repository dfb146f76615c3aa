"""The time of `validation.check` beside that of `az.summary` on the same draws.

python benchmarks/check_speed.py
"""

import timeit

import arviz as az
import numpy as np

from veribayes import models, validation


def cases():
    rng = np.random.default_rng(0)
    for groups in (8, 998):
        yield "normal", models.NormalMeans(rng.normal(0, 2, groups), 1)
    yield "binomial", models.HierarchicalBinomial(rng.binomial(50, rng.beta(3, 9, 996)), [50] * 996)


def main():
    print("| Variables, 4 × 1,000 draws | `check` (s) | `az.summary` (s) | Times as fast |")
    print("| --- | --- | --- | --- |")
    for kind, model in cases():
        exact = model.exact()
        draws = exact.sample(1000, seed=1, chains=4)
        count = sum(array[0, 0].size for array in draws.values())
        ours, theirs = (
            min(timeit.repeat(job, number=1, repeat=2))
            for job in (
                lambda d=draws, e=exact: validation.check(d, e),
                lambda d=draws: az.summary(d),
            )
        )
        print(f"| {count:,}, {kind} groups | {ours:.3g} | {theirs:.3g} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()

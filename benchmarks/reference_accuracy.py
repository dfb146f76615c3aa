"""The reference of each of our joint forms, treated as a stranger's model, beside the exact one.

    python benchmarks/reference_accuracy.py [RUNS] [NAME...]

Each model's exact draws are also checked against its reference RUNS times (5 by default).
"""

import sys

import numpy as np

from veribayes import datasets, models, validation

LEVELS = np.linspace(0.002, 0.998, 84)


def examples():
    rats, schools = datasets.load("rat_tumours"), datasets.load("eight_schools")
    sleep, diabetes = datasets.load("sleep"), datasets.load("diabetes")
    light = datasets.load("newcomb_light")["deviation_ns"]
    star = datasets.load("star_kindergarten").query("8 <= school <= 19").iloc[::3]
    hours, second = sleep["extra_hours"], sleep["drug"] == 2
    failures = [5, 1, 5, 14, 3, 19, 1, 1, 4, 22]
    exposures = [94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5]
    return [
        models.Proportion(0, 25, prior="jeffreys"),
        models.Proportions([3, 0, 9], [20, 22, 25], list("abc"), control="c"),
        models.Normal(light),
        models.NormalMean(light, sigma=10, prior="normal(24, 2)", lower=26),
        models.NormalVariance(light, mu=33),
        models.NormalMixture(datasets.load("old_faithful")["waiting_minutes"][:9]),
        models.TTest(hours[second], hours[~second]),
        models.TreatmentEffect(hours, second),
        models.NormalMeans(schools["estimate"], schools["se"], schools["school"]),
        models.HierarchicalBinomial(rats["tumours"], rats["rats"]),
        models.HierarchicalPoisson(failures, exposures),
        models.PartialPooling(star["score"], star["small"], star["school"]),
        models.Prevalence(50, 3330, sensitivity=0.8, specificity=0.995),
        models.PValues([0.01, 0.2, 0.03, 0.5]),
        models.Ridge(diabetes.drop(columns="progression"), diabetes["progression"]),
        models.TwoGroups(datasets.load("hiv_z")["z"][::10]),
    ]


def gaps(exact, reference):
    """For each variable that both have: the largest error in a CDF, and the stated one."""
    found = {}
    for name in set(exact) & set(reference):
        truth, estimate = exact[name].distribution, reference[name].distribution
        levels = LEVELS[:, None] if exact.variables[name].dims else LEVELS
        found[name] = abs(estimate.cdf(truth.ppf(levels)) - levels).max(), estimate.error
    return found


def main(runs=5, *names):
    print("| Model | Largest error | Stated | Variables within their stated error ", end="")
    print("| Error in the log evidence | Exact draws that fail |\n|---|--:|--:|--:|--:|--:|")
    for model in examples():
        if names and type(model).__name__ not in names:
            continue
        exact, reference = model.exact(), validation.reference_for(model.to_pymc())
        found, stated = np.transpose(list(gaps(exact, reference).values()))
        evidences = exact.log_evidence, reference.log_evidence
        evidence = "" if None in evidences else f"{evidences[1] - evidences[0]:.4f}"
        fails = sum(
            validation.check(exact.sample(1000, seed, chains=4), reference).verdict == "fail"
            for seed in range(int(runs))
        )
        print(
            f"| {type(model).__name__} | {found.max():.4f} | {stated.max():.4f} "
            f"| {(found <= stated).sum()} of {len(found)} | {evidence} | {fails} of {runs} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

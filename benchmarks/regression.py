"""`Regression` beside Bambi with nutpie: the smallest effective sample size per second, warm.

Ours is a whole default fit from the table: the model, its reference, NUTS, the diagnostics and the
check. Bambi's is `fit` of a model that is built, and was fitted once already. Both run four
chains of 1,000 draws. The data are lme4's and mlmRev's, which may not be redistributed: give the
folder that holds `mixed/sleepstudy.csv` and the others.

    python benchmarks/regression.py FOLDER [--large] [--only NAME...] [--verdicts]

`--large` adds InstEval and a million rows. Bambi is stopped after `PATIENCE` seconds, and the ratio
is then a lower bound: as if it had just finished, with every draw an effective one. `--verdicts`
fits every model once, without Bambi.
"""

import argparse
import logging
import multiprocessing
import queue
import resource
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import veribayes
from veribayes.models import Regression

BINOMIAL = {"family": "binomial"}
# By name: the file, the formula and the options.
MODELS = {
    "sleepstudy": ("sleepstudy", "Reaction ~ Days + (Days | Subject)", {}),
    "sleepstudy_intercept": ("sleepstudy", "Reaction ~ Days + (1 | Subject)", {}),
    "sleepstudy_uncorrelated": ("sleepstudy", "Reaction ~ Days + (Days || Subject)", {}),
    "Dyestuff": ("Dyestuff", "Yield ~ 1 + (1 | Batch)", {}),
    "Dyestuff2": ("Dyestuff2", "Yield ~ 1 + (1 | Batch)", {}),
    "Penicillin": ("Penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)", {}),
    "Pastes": ("Pastes", "strength ~ 1 + (1 | batch/cask)", {}),
    "Exam": ("Exam", "normexam ~ standLRT + sex + schgend + (1 | school)", {}),
    "Exam_slope": ("Exam", "normexam ~ standLRT + (standLRT | school)", {}),
    "radon": ("radon", "log_radon ~ floor + log_uranium + (1 | county)", {}),
    "radon_slope": ("radon", "log_radon ~ floor + (floor | county)", {}),
    "konstantopoulos2011": ("konstantopoulos2011", "yi ~ 1 + (1 | district/school)", {"se": "se"}),
    "bcg": ("bcg", "yi ~ 1 + (1 | trial)", {"se": "se"}),
    "bcg_latitude": ("bcg", "yi ~ ablat + (1 | trial)", {"se": "se"}),
    "nielweise2007_normal": ("nielweise2007", "yi ~ 1 + (1 | study)", {"se": "se"}),
    "cbpp": ("cbpp", "incidence ~ C(period) + (1 | herd)", BINOMIAL | {"trials": "size"}),
    "toenail": ("toenail", "severe ~ treatment * time + (1 | patientID)", BINOMIAL),
    "nielweise2007_binomial": (
        "nielweise2007",
        "ai ~ 1 + offset(log_ratio) + (1 | study)",
        BINOMIAL | {"trials": "events"},
    ),
    "ticks_by_year": ("grouseticks", "TICKS ~ C(YEAR) + (1 | BROOD)", {"family": "poisson"}),
    "grouseticks": (
        "grouseticks",
        "TICKS ~ C(YEAR) + cHEIGHT + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION)",
        {"family": "poisson"},
    ),
    "VerbAgg": ("VerbAgg", "yes ~ Anger + Gender + btype + situ + (1 | id) + (1 | item)", BINOMIAL),
    "InstEval": ("InstEval", "y ~ service + (1 | s) + (1 | d) + (1 | dept)", {}),
    "InstEval_dept_fixed": ("InstEval", "y ~ service * C(dept) + (1 | s) + (1 | d)", {}),
    "million": (None, "y ~ x + (x | group)", {}),
}
RACED = ["sleepstudy", "Penicillin", "Exam_slope", "cbpp", "toenail", "ticks_by_year", "VerbAgg"]
LARGE = ["InstEval", "million"]
PATIENCE, DRAWS = 360, 4000


def table(folder, file):
    if file is None:
        rng = np.random.default_rng(0)
        group, x = rng.integers(1000, size=10**6), rng.normal(size=10**6)
        level, slope = rng.normal([[1], [2]], [[1], [0.5]], (2, 1000))[:, group]
        return pd.DataFrame({"y": rng.normal(level + slope * x), "x": x, "group": group})
    data = pd.read_csv(folder / "mixed" / f"{file}.csv")
    if "vi" in data:
        data["se"] = np.sqrt(data["vi"])
    if file == "nielweise2007":
        data["events"], data["log_ratio"] = data.eval("ai + ci"), np.log(data.eval("n1i / n2i"))
    if file == "toenail":
        data["severe"] = data["outcome"].str.startswith("moderate").astype(int)
    if file == "VerbAgg":
        data["yes"] = (data["r2"] == "Y").astype(int)
    return data


def smallest_ess(posterior, names):
    arrays = (posterior[name].to_numpy() for name in names)
    elements = (np.moveaxis(a.reshape(*a.shape[:2], -1), -1, 0)[:300] for a in arrays)
    return min(array_stats.ess(each, method="bulk").min() for each in elements)


def ours(formula, data, options, seed):
    start = time.perf_counter()
    fit = veribayes.fit(Regression(formula, data, **options), seed=seed)
    seconds = time.perf_counter() - start
    posterior = fit.draws["posterior"]
    return seconds, smallest_ess(posterior, list(posterior.data_vars)), fit


def run_bambi(formula, data, options, seeds, results):
    """Its slopes are not correlated with its intercepts, which spares it a parameter."""
    import bambi

    quieten()
    family = options.get("family", "gaussian")
    if "trials" in options:
        outcome, terms = formula.split("~")
        formula = f"p({outcome}, {options['trials']}) ~{terms}"
    elif family == "binomial":
        family = "bernoulli"
    model = bambi.Model(formula, data, family=family)
    settings = {"inference_method": "nutpie", "chains": 4, "progressbar": False}
    model.fit(draws=1, tune=2, **settings)
    results.put("compiled")
    for seed in seeds:
        start = time.perf_counter()
        posterior = model.fit(draws=1000, tune=400, random_seed=seed, **settings)["posterior"]
        seconds = time.perf_counter() - start
        results.put((seconds, smallest_ess(posterior, list(posterior.data_vars))))


def bambi_median(*arguments, seeds):
    """Its seconds and ESS, or None if a fit outlasts our patience."""
    context = multiprocessing.get_context("spawn")
    results = context.Queue()
    process = context.Process(target=run_bambi, args=(*arguments, seeds, results))
    process.start()
    try:
        results.get(timeout=PATIENCE)
        try:
            return np.median([results.get(timeout=PATIENCE) for _ in seeds], axis=0)
        except queue.Empty:
            if not process.is_alive():
                raise
            return None
    finally:
        process.kill()


def quieten():
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)


def race(folder, names):
    print("| Model | Seconds | ESS | Verdict | Bambi's seconds | ESS | Ratio |")
    print("|---|--:|--:|---|--:|--:|--:|")
    for name in names:
        file, formula, options = MODELS[name]
        data = table(folder, file)
        seeds = [1, 2, 3] if len(data) < 5000 else [1]
        ours(formula, data, options, 0)
        runs = [ours(formula, data, options, seed) for seed in seeds]
        seconds, ess = np.median([run[:2] for run in runs], axis=0)
        verdicts = ", ".join(sorted({str(run[2].verdict) for run in runs}))
        theirs = bambi_median(formula, data, options, seeds=seeds)
        if theirs is None:
            beside = f"over {PATIENCE} | | over {ess / seconds / (DRAWS / PATIENCE):.0f}"
        else:
            ratio = ess / seconds / (theirs[1] / theirs[0])
            beside = f"{theirs[0]:.1f} | {theirs[1]:,.0f} | {ratio:.1f}"
        print(f"| {name} | {seconds:.2f} | {ess:,.0f} | {verdicts} | {beside} |", flush=True)


def verdicts(folder, names):
    print("| Model | Formula | Verdict | Draws | Divergences | Smallest ESS | Peak GB |")
    print("|---|---|---|--:|--:|--:|--:|")
    with multiprocessing.get_context("spawn").Pool(1, quieten, maxtasksperchild=1) as pool:
        for name in names:
            print(pool.apply(verdict_row, (folder, name)), flush=True)


def verdict_row(folder, name):
    """In a process of its own, so that the peak of memory is this fit's."""
    file, formula, options = MODELS[name]
    _, ess, fit = ours(formula, table(folder, file), options, 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    shown = formula.replace("|", r"\|")
    return (
        f"| {name} | `{shown}` | {fit.verdict} | {fit.validation.draws:,} "
        f"| {fit.diagnostics.divergences} | {ess:,.0f} | {peak:.2f} |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--verdicts", action="store_true")
    parser.add_argument("--only", nargs="+", choices=MODELS)
    args = parser.parse_args()
    quieten()
    if args.verdicts:
        verdicts(args.folder, args.only or MODELS)
    else:
        race(args.folder, args.only or RACED + (LARGE if args.large else []))

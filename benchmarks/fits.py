"""Fits beside textbook PyMC, Bambi and Stan: `python benchmarks/fits.py [TABLE ...]`.

The tables are large, stan, processes, exact and scale; by default all. Run it on an idle machine.
For Stan, CMDSTAN must name CmdStan's folder.
"""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import textbook
from markdown_tables import header, row
from small_data import TABLES, small_data

import veribayes
from veribayes.models import REGISTRY
from veribayes.models.compiling import cache

HERE = Path(__file__).parent
SCRIPT = """
import sys, veribayes
from markdown_tables import header, row
from small_data import small_data
print(veribayes.fit(getattr(veribayes.models, sys.argv[2])(**small_data(sys.argv[1]))))
"""
AT_SCALE = """
import resource, sys, time, numpy as np, veribayes
from veribayes.workflow.fit.result import Fit
name, groups, how = sys.argv[1], int(sys.argv[2]), sys.argv[3]
rng = np.random.default_rng(groups)
size, site = rng.integers(5, 500, groups), np.repeat(np.arange(groups), 6)
data = {
    "hierarchical-binomial": lambda: (rng.binomial(size, rng.beta(3, 12, groups)), size),
    "hierarchical-poisson": lambda: (rng.poisson(size * rng.gamma(2, 0.02, groups)), size),
    "normal-means": lambda: (rng.normal(rng.normal(0, 0.1, groups), size**-0.5), size**-0.5),
    "partial-pooling": lambda: (
        rng.normal((treated := rng.random(6 * groups) < 0.5) * rng.normal(1, 1, groups)[site]),
        treated,
        site,
    ),
}[name]()
start = time.perf_counter()
model = veribayes.models.REGISTRY[name](*data)
result = veribayes.fit(model) if how == "fit" else Fit(model)
repr(result)
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts in kB
print(f"{time.perf_counter() - start:.1f} s, {peak:.2f} GB", result.verdict or "")
"""


def timed(job):
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def median_seconds(job, runs):
    return float(np.median([timed(job)[0] for _ in range(runs)]))


def least_ess(draws):
    """The smallest bulk effective sample size over all variables, every group included."""
    return min(float(ess.min()) for ess in az.ess(draws["posterior"].to_dataset()).values())


def binomial_groups(groups, seed):
    rng = np.random.default_rng(seed)
    trials = rng.integers(10, 200, groups)
    return {"successes": rng.binomial(trials, rng.beta(3, 12, groups)), "trials": trials}


def multi_site_trial(rows, sites):
    rng = np.random.default_rng(rows)
    site, treated = rng.integers(sites, size=rows), rng.integers(2, size=rows)
    mean = rng.normal(0, 1, sites)[site] + rng.normal(0.3, 0.2, sites)[site] * treated
    return {"outcome": rng.normal(mean), "treated": treated, "groups": site}


def compare(work, peer, theirs, name, data):
    """`theirs` takes sampling options. Both sides have warm disk caches, and load from them."""

    def ours():
        cache._loaded.clear()
        return veribayes.fit(REGISTRY[name](**data))

    theirs(draws=1, tune=1)
    ours()
    runs = [timed(theirs)]
    runs += [timed(theirs) for _ in range(2 if runs[0][0] < 60 else 0)]
    their_seconds, their_ess = np.median([(s, least_ess(draws)) for s, draws in runs], axis=0)
    fits = [(s, least_ess(fit.draws), fit.verdict) for s, fit in (timed(ours) for _ in range(5))]
    our_seconds, our_ess = np.median([fit[:2] for fit in fits], axis=0)
    verdicts = ", ".join(sorted({str(fit[2]) for fit in fits}))
    ratio = our_ess / our_seconds / (their_ess / their_seconds)
    row(
        work,
        f"{peer}: {their_seconds:.1f} s, ESS {their_ess:,.0f}",
        f"{our_seconds:.2f} s, ESS {our_ess:,.0f}, {verdicts}",
        f"{ratio:,.0f}×",
    )


def compare_to_textbook(work, name, data):
    compare(work, "textbook", lambda **options: textbook.fit(name, data, **options), name, data)


def large():
    header("Work", "Baseline", "`veribayes.fit`", "Ratio")
    compare_to_textbook("5,000 binomial groups", "hierarchical-binomial", binomial_groups(5000, 0))
    compare_to_textbook("50,000 rows, 100 sites", "partial-pooling", multi_site_trial(50_000, 100))
    compare_to_textbook(
        "1,000,000 rows, 1,000 sites", "partial-pooling", multi_site_trial(10**6, 1000)
    )

    def with_bambi(**options):
        import bambi

        model = bambi.Model("score ~ small + (small | school)", star)
        return model.fit(chains=4, cores=2, inference_method="nutpie", progressbar=False, **options)

    star = pd.read_csv(TABLES / "star_kindergarten.csv")
    compare("STAR by school", "Bambi", with_bambi, "partial-pooling", small_data("partial-pooling"))


def stan():
    import cmdstanpy

    logging.getLogger("cmdstanpy").disabled = True
    header("Work", "Stan, reduced by hand", "`sample()`", "ESS/s ratio")
    binomial = REGISTRY["hierarchical-binomial"]
    binomial(**binomial_groups(20, 0)).sample()
    with tempfile.TemporaryDirectory() as folder:
        program = cmdstanpy.CmdStanModel(stan_file=shutil.copy(HERE / "beta_binomial.stan", folder))
        works = {
            "Rat tumours": small_data("hierarchical-binomial"),
            "1,000 groups": binomial_groups(1000, 1),
        }
        for work, data in works.items():

            def theirs(data=data):
                given = data | {"J": len(data["trials"])}
                return program.sample(
                    given, parallel_chains=2, iter_warmup=400, show_progress=False
                )

            rates, cells = [], []
            for job in (theirs, lambda data=data: binomial(**data).sample()):
                seconds, draws = sorted((timed(job) for _ in range(5)), key=lambda run: run[0])[2]
                draws = az.from_cmdstanpy(draws) if job is theirs else draws
                rates.append(least_ess(draws) / seconds)
                cells.append(f"{seconds:.3f} s, ESS {least_ess(draws):,.0f}")
            row(work, *cells, f"{rates[1] / rates[0]:.1f}×")


def processes(names=REGISTRY):
    header(
        "Model", "Textbook, cold", "Ours, cold", "Ratio", "Textbook, warm", "Ours, warm", "Ratio"
    )
    for name in names:
        seconds = []
        for script in (["textbook.py"], ["-c", SCRIPT]):
            with tempfile.TemporaryDirectory() as folder:
                caches = dict.fromkeys(["VERIBAYES_CACHE", "NUMBA_CACHE_DIR"], folder)
                caches["PYTENSOR_FLAGS"] = f"base_compiledir={folder}"

                def run(script=script, caches=caches, name=name):
                    command = [sys.executable, *script, name, REGISTRY[name].__name__]
                    subprocess.run(
                        command, env=os.environ | caches, cwd=HERE, capture_output=True, check=True
                    )

                seconds.append([timed(run)[0], min(timed(run)[0] for _ in range(2))])
        cells = [(f"{a:.1f}", f"{b:.1f}", f"{b / a:.2f}") for a, b in np.transpose(seconds)]
        row(name, *cells[0], *cells[1])


def exact():
    header("Model", "Textbook fit, s", "`exact()`, ms", "Ratio")
    for name, model in REGISTRY.items():
        data = small_data(name)
        textbook.fit(name, data, draws=1, tune=1)
        theirs, _ = timed(lambda name=name, data=data: az.summary(textbook.fit(name, data)))
        ours = median_seconds(lambda model=model, data=data: model(**data).exact().summary(), 7)
        row(name, f"{theirs:.2f}", f"{1000 * ours:.1f}", f"{theirs / ours:,.0f}×")


def scale():
    works = [(10**4, "fit"), (10**5, "fit"), (10**5, "exact"), (10**6, "exact")]
    header("Model", *(f"{n:,}, {how}" for n, how in works))
    for name in (
        "hierarchical-binomial",
        "hierarchical-poisson",
        "normal-means",
        "partial-pooling",
    ):
        veribayes.fit(REGISTRY[name](**small_data(name)))  # compiles it
        commands = ([sys.executable, "-c", AT_SCALE, name, str(n), how] for n, how in works)
        row(
            name,
            *(
                subprocess.run(c, capture_output=True, text=True, check=True).stdout.strip()
                for c in commands
            ),
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    tables = {job.__name__: job for job in (large, stan, processes, exact, scale)}
    for name in sys.argv[1:] or tables:
        tables[name]()
        print()

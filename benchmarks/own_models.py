"""Verdicts on the zoo: models that veribayes has never seen.

    python benchmarks/own_models.py zoo NAME...       references, default runs and right draws
    python benchmarks/own_models.py right [NAME...]   many runs of right draws
    python benchmarks/own_models.py wrong             draws that must not pass
    python benchmarks/own_models.py groups            time and memory as the groups grow

A NAME is a model's, or that of a family: ours, posteriordb or bambi. The last two need
VERIBAYES_REFERENCE_DATA. Times are CPU seconds, with compiling. To leave PyTensor's cache out of
both sides, set PYTENSOR_FLAGS=numba__cache=False.
"""

import logging
import resource
import sys
import time
import warnings
from functools import partial

import numpy as np
import pymc as pm
from markdown_tables import header, row
from scipy import special
from zoo import hard
from zoo.catalogue import FAMILIES, MODELS, built, published
from zoo.posteriordb import POSTERIORS

from veribayes import validation

RIGHT_RUNS = 5


def nuts(model, **options):
    options = {"chains": 4, "random_seed": 1, "progressbar": False} | options
    if isinstance(model, pm.Model):
        return pm.sample(model=model, **options)
    return model.fit(inference_method="nutpie", **options)


def timed(function):
    start = time.process_time()
    return function(), time.process_time() - start


def published_gap(name, reference):
    """The largest gap at posteriordb's quantiles, in standard errors of both sides together."""
    source, scores = published(name), []
    for element, summary in source["parameters"].items():
        variable, _, index = element.rstrip("]").partition("[")
        levels, quantiles = np.array(list(summary["quantiles"].items()), float).T
        distribution = reference[variable].distribution
        found = distribution.cdf(quantiles[:, None])[:, int(index or 1) - 1]
        per_draw = 1 / source["reference_min_bulk_ess"] + (distribution.error / 1.5) ** 2
        scores.append(abs(found - levels) / np.sqrt(levels * (1 - levels) * per_draw))
    return np.max(scores)


def right_fails(model, reference, runs=RIGHT_RUNS, error=0.01):
    """Independent draws from a second reference, which has other starts and other points."""
    other = validation.reference_for(model, seed=1, error=error)
    draws = (other.sample(500, seed, chains=4) for seed in range(runs))
    return sum(validation.check(each, reference).verdict == "fail" for each in draws)


def zoo(*names):
    names = [each for name in names for each in FAMILIES.get(name, [name])]
    times = "`pm.sample`, s", "Check, s"
    header(
        "Model",
        "Reference's error",
        "Gap, in se",
        *times,
        "Divergences",
        "Verdict",
        "Right draws that fail",
    )
    ratios = []
    for name in names:
        model = MODELS[name]()
        draws, sampling = timed(partial(nuts, model))
        report, checking = timed(partial(validation.check, draws, model))
        ratios.append(checking / sampling)
        error, gap, fails, verdict = "none", "", "", f"{report.verdict}: {report.conclusion}"
        if (reference := report.reference) is not None:
            error, verdict = f"{report.reference_error:.3f}", report.verdict
            gap = f"{published_gap(name, reference):.1f}" if name in POSTERIORS else ""
            fails = f"{right_fails(model, reference)} of {RIGHT_RUNS}"
        divergences = int(draws["sample_stats"]["diverging"].sum())
        seconds = f"{sampling:.1f}", f"{checking:.1f}"
        row(name, error, gap, *seconds, divergences, verdict, fails)
    print(f"\nThe median check takes {np.median(ratios):.1f} times as long as pm.sample.")


def right(*names):
    header("Model", "Right draws that fail")
    for name in names or ["nes2000-nes", "centred_schools", "robust_regression", "two_modes"]:
        model = MODELS[name]()
        fails = right_fails(model, validation.reference_for(model, error=0.012), 100, 0.005)
        row(name, f"{fails} of 100")


def marginal_error(draws, reference):
    """The largest error in the location or the spread of a free variable, in sds."""
    errors = []
    for name in reference.free:
        values = draws[name].to_numpy().reshape(-1, reference.variables[name].size)
        z = special.ndtri(reference[name].distribution.cdf(values)).clip(-4, 4)
        errors += [*abs(z.mean(axis=0)), *abs((z**2).mean(axis=0) - 1) / 2**0.5]
    return max(errors)


def wrong(runs=2):
    def in_one_mode(model, seed):
        draws = validation.reference_for(model, seed=seed).sample(12_000, seed)
        return draws.isel(draw=np.flatnonzero(draws["root"][0] > 0)[:4000])

    def other_prior(body, scale, _, seed):
        return validation.reference_for(built(body, scale=scale)).sample(1000, seed, chains=4)

    def advi(model, seed):
        fitted = pm.fit(20_000, model=model, random_seed=seed, progressbar=False)
        return fitted.sample(4000, random_seed=seed)["posterior"]

    def default_nuts(model, seed):
        return nuts(model, random_seed=seed)["posterior"]

    cases = [
        ("Centred NUTS", hard.centred_schools, default_nuts),
        ("Centred NUTS", hard.neals_funnel, default_nuts),
        ("Centred NUTS", hard.student_funnel, default_nuts),
        ("One of two modes", hard.two_modes, in_one_mode),
        ("Another prior", hard.centred_schools, partial(other_prior, hard.centred_schools, 3)),
        ("Another prior", hard.robust_regression, partial(other_prior, hard.robust_regression, 1)),
        ("ADVI", hard.centred_schools, advi),
        ("ADVI", hard.robust_regression, advi),
    ]
    header("Draws", "Model", "Errors, in sds", "Verdicts")
    for kind, body, draw in cases:
        model, errors, verdicts = built(body), [], []
        for seed in range(1, int(runs) + 1):
            draws = draw(model, seed)
            report = validation.check(draws, model)
            errors.append(f"{marginal_error(draws, report.reference):.2f}")
            verdicts.append(report.verdict)
        row(kind, body.__name__, ", ".join(errors), ", ".join(verdicts))


def groups(*counts):
    header("Model", "Groups", "Check, CPU s", "Wall s", "Peak GB so far", "Verdict")
    for count in map(int, counts or (100, 1000)):
        for body in (hard.normal_groups, hard.binomial_groups):
            model = built(body, groups=count)
            draws, start = nuts(model), time.perf_counter()
            report, seconds = timed(partial(validation.check, draws, model, seconds=600))
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            times = f"{seconds:.1f}", f"{time.perf_counter() - start:.1f}"
            row(body.__name__, f"{count:,}", *times, f"{peak:.1f}", report.verdict)


if __name__ == "__main__":
    logging.getLogger("pymc").setLevel(logging.CRITICAL)
    warnings.simplefilter("ignore")
    table, *arguments = sys.argv[1:] or ["zoo", "ours"]
    {"zoo": zoo, "right": right, "wrong": wrong, "groups": groups}[table](*arguments)

"""Error rates of `validation.check`, beside the usual checks on the same draws.

python benchmarks/calibration.py [--tables null faults ...] [--scale 0.1] [--workers 2]

Every run has 4 chains of 1,000 draws, and every check that has a level runs at 1%.
"""

import argparse
import zlib
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import cache, partial

import markdown_tables
import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import signal, special, stats

from veribayes import validation
from veribayes.parallel import map_tasks

CHAINS, DRAWS, ALPHA = 4, 1000, 0.01
BATCH = 50  # runs in a task
NORMAL = stats.norm()


def autoregression(rng, rho=0.5, size=1, draws=DRAWS):
    noise = rng.standard_normal((CHAINS, draws, size))
    noise[:, 1:] *= np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, axis=1)


def metropolis(rng, runs, size=1, exact=NORMAL, step=2.4, logp=lambda x: -x * x / 2):
    """Runs of a random walk that updates each coordinate on its own, started in equilibrium."""
    x = exact.rvs((runs, CHAINS, size), random_state=rng)
    height, out = logp(x), np.empty((runs, CHAINS, DRAWS, size))
    for draw in range(DRAWS):
        proposal = x + step * rng.standard_normal(x.shape)
        proposed = logp(proposal)
        accept = -rng.standard_exponential(x.shape) < proposed - height
        x, height = np.where(accept, proposal, x), np.where(accept, proposed, height)
        out[:, :, draw] = x
    return out


# The usual checks. Each takes draws shaped (chain, draw, column), and is true if it objects.


def mean_within_mcse(x, exact):
    mcse = array_stats.mcse(x, chain_axis=0, draw_axis=1, method="mean")
    limit = stats.norm.isf(ALPHA / 2 / x.shape[-1])
    return (abs(x.mean((0, 1)) - exact.mean()) > limit * mcse).any()


def fixed_tolerance(x, exact):
    close = partial(np.allclose, rtol=0.1, atol=0.05)
    return not (close(x.mean((0, 1)), exact.mean()) and close(x.var((0, 1)), exact.var()))


def thinned_ks(x, exact):
    u = np.sort(exact.cdf(x[:, ::5].reshape(-1, x.shape[-1])), axis=0)
    distance = abs(u - (np.arange(len(u))[:, None] + 0.5) / len(u)).max() + 0.5 / len(u)
    return special.kolmogorov(distance * (np.sqrt(len(u)) + 0.12)) < ALPHA / x.shape[-1]


def rhat_and_ess(x, exact):
    axes = {"chain_axis": 0, "draw_axis": 1}
    return array_stats.rhat(x, **axes).max() > 1.01 or array_stats.ess(x, **axes).min() < 400


PEERS = {
    "Mean within MCSE": mean_within_mcse,
    "rtol 0.1, atol 0.05": fixed_tolerance,
    "KS, thinned by 5": thinned_ks,
    "R-hat and ESS": rhat_and_ess,
}


def judge(x, exact, peers=()):
    report = validation.check({"x": x}, {"x": exact}, independent=True)
    return verdicts(report) | {name: PEERS[name](x, exact) for name in peers}


def verdicts(report):
    return {"Fail": report.verdict == "fail", "Pass": report.passed}


# Each study takes a generator and a number of runs, and returns a row for each run.


def right_sampler(rho, size, peers, rng, runs):
    if rho is None:
        return [judge(x, NORMAL, peers) for x in metropolis(rng, runs, size)]
    return [judge(autoregression(rng, rho, size), NORMAL, peers) for _ in range(runs)]


def stuck(z):
    return np.concatenate([z[:-1], np.full_like(z[:1], z[-1, 0, 0])])


# Each turns right normal chains into faulty ones: (fault, reference, columns).
FAULTS = {
    "Shift of 0.1 sd": (lambda z: z + 0.1, NORMAL, 1),
    "Scale +5%": (lambda z: z * 1.05, NORMAL, 1),
    "Scale +10%": (lambda z: z * 1.1, NORMAL, 1),
    "1% tail cut off": (lambda z: special.ndtri(0.99 * special.ndtr(z)), NORMAL, 1),
    "Correlation 0.1 for 0": (lambda z: z @ [[1, 0.1], [0, np.sqrt(0.99)]], NORMAL, 2),
    "Missing Jacobian, Gamma(50)": (
        lambda z: special.gammaincinv(49, special.ndtr(z)),
        stats.gamma(50),
        1,
    ),
    "t₃ for t₂": (lambda z: special.stdtrit(3, special.ndtr(z)), stats.t(2), 1),
    "One stuck chain": (stuck, NORMAL, 1),
    "Shift of 0.2 sd, the tolerance": (lambda z: z + 0.2, NORMAL, 1),
}
FAULT_PEERS = ["Mean within MCSE", "KS, thinned by 5", "R-hat and ESS"]


def faulty_sampler(name, rng, runs):
    fault, exact, size = FAULTS[name]
    return [judge(fault(autoregression(rng, size=size)), exact, FAULT_PEERS) for _ in range(runs)]


def shared_fault(rng, runs):
    return [judge(1.01 * autoregression(rng, size=1000), NORMAL) for _ in range(runs)]


def one_wrong_group(rng, runs):
    shifts = 0.2 * (np.arange(2000) == 1234)
    return [judge(autoregression(rng, size=2000) + shifts, NORMAL) for _ in range(runs)]


def one_wrong_pair(size, correlation, rng, runs):
    def sample():
        z = autoregression(rng, size=size)
        z[..., 20] = correlation * z[..., 10] + np.sqrt(1 - correlation**2) * z[..., 20]
        return z

    return [judge(sample(), NORMAL) for _ in range(runs)]


def sorted_chains(rng, runs):
    return [judge(np.sort(autoregression(rng), axis=1), NORMAL) for _ in range(runs)]


def printed(digits, exact, rng, runs):
    draws = (exact.mean() + exact.std() * autoregression(rng) for _ in range(runs))
    return [judge(np.char.mod(f"%.{digits}g", x).astype(float), exact) for x in draws]


def retested(shift, rho, false_alarm, rng, runs):
    def sample(draws):
        return {"x": autoregression(rng, rho, draws=draws) + shift}

    outcomes = (
        validation.retest(sample, {"x": NORMAL}, false_alarm=false_alarm) for _ in range(runs)
    )
    return [verdicts(o.report) | {"Rerun": bool(o.report.earlier)} for o in outcomes]


def heavy_metropolis(df, step, rng, runs):
    exact = stats.t(df)
    draws = metropolis(rng, runs, 1, exact, step, lambda x: -(df + 1) / 2 * np.log1p(x * x / df))
    return [judge(x, exact) for x in draws]


@cache
def compiled(name):
    """A PyMC model compiled for nutpie, and its exact distribution."""
    import nutpie
    import pymc as pm

    if name.startswith("t"):
        with pm.Model() as model:
            pm.StudentT("x", nu=float(name[1:]))
        return nutpie.compile_pymc_model(model), {"x": stats.t(float(name[1:]))}
    target = validation.targets()[name]
    return nutpie.compile_pymc_model(target.to_pymc()), target.exact


def nuts(name, variable, rng, runs):
    """nutpie with PyMC's default of 400 tuning steps. The usual checks look at one variable."""
    import nutpie

    model, exact = compiled(name)
    options = {"draws": DRAWS, "tune": 400, "cores": 1, "progress_bar": False, "save_warmup": False}
    trace = nutpie.sample(model, chains=CHAINS * runs, seed=rng.integers(2**31), **options)
    rows = []
    for run in range(runs):
        draws = trace.posterior.dataset.isel(chain=slice(CHAINS * run, CHAINS * (run + 1)))
        peers = FAULT_PEERS if variable else []
        usual = {p: PEERS[p](draws[variable].values[..., None], exact[variable]) for p in peers}
        rows.append(verdicts(validation.check(draws, exact)) | usual)
    return rows


def default_fit(rng, runs):
    """The reduced form of the rat tumours, whose concentration has no mean."""
    model = validation.targets()["rat-tumours"].model
    exact = model.exact()
    draws = (model.sample(seed=int(seed)) for seed in rng.integers(2**31, size=runs))
    return [verdicts(validation.check(d, exact)) for d in draws]


SAMPLERS = {f"autocorrelation {rho}": rho for rho in (-0.5, 0, 0.5, 0.9, 0.98)}
SAMPLERS["random-walk Metropolis"] = None
NULL_PEERS = ["Mean within MCSE", "rtol 0.1, atol 0.05", "KS, thinned by 5"]


def right_samplers(size, peers, runs):
    return {
        name: (partial(right_sampler, rho, size, peers), runs) for name, rho in SAMPLERS.items()
    }


TABLES = {
    "null-1": ("Right samplers, 1 variable", right_samplers(1, NULL_PEERS, 4000)),
    "null-10": ("Right samplers, 10 variables", right_samplers(10, NULL_PEERS, 2000)),
    "null-100": ("Right samplers, 100 variables", right_samplers(100, [], 200)),
    "null-1000": ("Right samplers, 1,000 variables", right_samplers(1000, [], 100)),
    "faults": (
        "Faults, at autocorrelation 0.5",
        {name: (partial(faulty_sampler, name), 2000) for name in FAULTS}
        | {"Scale +1% in 1,000 variables": (shared_fault, 50)}
        | {
            "Shift of 0.2 sd in one of 2,000 variables": (one_wrong_group, 50),
            "Correlation 0.15 in one distant pair of 30": (partial(one_wrong_pair, 30, 0.15), 500),
            "Correlation 0.2 in one distant pair of 1,000": (
                partial(one_wrong_pair, 1000, 0.2),
                50,
            ),
            "Each chain sorted": (sorted_chains, 500),
        },
    ),
    "funnel": (
        "A fault of NUTS",
        {"Centred eight schools": (partial(nuts, "eight-schools-centred", "tau"), 400)},
    ),
    "heavy": (
        "Right samplers, heavy tails",
        {
            "nutpie, Cauchy": (partial(nuts, "t1", None), 1000),
            "nutpie, t₂": (partial(nuts, "t2", None), 1000),
            "Metropolis, Cauchy, step 2.4": (partial(heavy_metropolis, 1, 2.4), 2000),
            "Metropolis, Cauchy, step 5": (partial(heavy_metropolis, 1, 5), 2000),
            "Metropolis, t₂, step 3": (partial(heavy_metropolis, 2, 3), 2000),
        },
    ),
    "printed": (
        "Right samplers, few digits",
        {
            "N(3e6, 10) at 6 digits": (partial(printed, 6, stats.norm(3e6, 10)), 2000),
            "N(100, 0.1) at 4 digits": (partial(printed, 4, stats.norm(100, 0.1)), 2000),
        },
    ),
    "fit": ("Right sampler, a real model", {"model.sample(), rat tumours": (default_fit, 200)}),
    "retest": (
        "With the retest",
        {
            "Right, false_alarm=0.001": (partial(retested, 0, 0.5, 0.001), 20_000),
            "Right, autocorrelation 0.98, false_alarm=0.001": (
                partial(retested, 0, 0.98, 0.001),
                5000,
            ),
            "Right, false_alarm=0.01": (partial(retested, 0, 0.5, 0.01), 10_000),
            "Shift of 0.1 sd, false_alarm=0.001": (partial(retested, 0.1, 0.5, 0.001), 2000),
            "Shift of 0.1 sd, false_alarm=0.01": (partial(retested, 0.1, 0.5, 0.01), 2000),
        },
    ),
}


def run_batch(task):
    study, seed, runs = task
    return study(np.random.default_rng(seed), runs)


def percentages(rows):
    return {"Runs": f"{len(rows):,}", **(100 * rows.mean()).map("{:.3g}".format)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of runs")
    parser.add_argument("--only", default="", help="run the rows whose name holds this")
    parser.add_argument("--workers", type=int, default=1)
    args = parser.parse_args()
    with ProcessPoolExecutor(args.workers) if args.workers > 1 else nullcontext() as executor:
        for key in args.tables:
            title, studies = TABLES[key]
            rates, everything = {}, []
            for name, (study, runs) in studies.items():
                if args.only not in name:
                    continue
                batch = 10 if runs <= 100 else BATCH
                seeds = range(max(round(runs * args.scale / batch), 1))
                tasks = [(study, [zlib.crc32((key + name).encode()), k], batch) for k in seeds]
                rows = pd.DataFrame(
                    r for b in map_tasks(run_batch, tasks, executor, name) for r in b
                )
                rates[name] = percentages(rows)
                everything.append(rows)
            if key.startswith("null"):
                rates["all"] = percentages(pd.concat(everything))
            markdown_tables.frame(
                pd.DataFrame(rates).T.fillna("").reset_index(names=f"{title} (%)")
            )


if __name__ == "__main__":
    main()

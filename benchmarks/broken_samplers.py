"""Samplers and models with the usual bugs, and their right versions, on the suite.

python benchmarks/broken_samplers.py [--only WORD]

Each is tried on a few cheap targets. A broken one must be denied a pass on at least one of them,
and a right one must pass on all.
"""

import argparse
from dataclasses import replace
from functools import partial

import numpy as np

from veribayes import validation
from veribayes.models.forms import Form
from veribayes.validation.samplers import textbook

TARGETS = ["coin", "no-successes", "newcomb", "sleep", "six-points"]
LONG = 50_000  # draws a chain, for a bug that is too small to show in 1,000


def accept(rng, log_ratio):
    return bool(-rng.standard_exponential() < log_ratio)


def hmc(target, x, step, rng, bug):
    def gradient(at):
        logp, slope = target.logp_and_grad(at)
        return logp, slope * (0.7 if "wrong gradient" in bug else 1)

    start = rng.standard_normal(x.size) * (1.2 if bug == "momentum from the wrong scale" else 1)
    y, momentum, step = x, start, step * rng.uniform(0.5, 1.5)
    before, slope = gradient(x)
    for _ in range(3):
        momentum = momentum + step / (1 if bug == "Euler steps for leapfrog" else 2) * slope
        y = y + step * momentum
        after, slope = gradient(y)
        momentum = momentum + (0 if bug == "Euler steps for leapfrog" else step / 2 * slope)
    kinetic = 0 if bug == "kinetic energy left out" else (momentum @ momentum - start @ start) / 2
    accepted = accept(rng, after - before - kinetic)
    return (y if accepted or ("no accept step" in bug and after > -np.inf) else x), accepted


def mala(target, x, step, rng, bug):
    before, slope = target.logp_and_grad(x)
    noise = rng.standard_normal(x.size)
    y = x + step**2 / 2 * slope + step * noise
    after, slope = target.logp_and_grad(y)
    back = (x - y) / step - step / 2 * slope
    hastings = 0 if bug == "asymmetric proposal uncorrected" else (noise @ noise - back @ back) / 2
    accepted = accept(rng, after - before + hastings)
    return (y if accepted else x), accepted


def walk(target, x, step, rng, bug):
    before = target.logp(x)
    for _ in range(2 if bug == "second try after a rejection" else 1):
        y = x + step * rng.standard_normal(x.size)
        ratio = (target.logp(y) - before) / (np.log(10) if bug == "log base 10 in the ratio" else 1)
        if accept(rng, ratio):
            return y, True
    while bug == "rejections not recorded":
        y = x + step * rng.standard_normal(x.size)
        if accept(rng, target.logp(y) - before):
            return y, False
    return x, False


# Each kernel's wanted acceptance rate, and its steps for one draw.
KERNELS = {"HMC": (hmc, 0.8, 1), "MALA": (mala, 0.6, 3), "Random walk": (walk, 0.4, 4)}


def chain(name, bug, target, draws, rng):
    kernel, wanted, sweeps = KERNELS[name]
    x, step, path = target.starts(1, rng)[0], 0.5, []
    x = 5 * x if bug == "warm-up kept" else x
    warm_up = 500
    for k in range(warm_up + draws):
        for _ in range(sweeps):
            x, accepted = kernel(target, x, step, rng, bug)
            if k < warm_up:
                step *= np.exp((accepted - wanted) / (1 + k) ** 0.6)
            elif bug == "adaptation never stops":
                step *= np.exp(accepted - wanted)
        path.append(x)
    return path[:draws] if bug == "warm-up kept" else path[warm_up:]


def sampler(name, bug, target, draws, chains, rng):
    seeds = rng.integers(2**32, size=1 if bug == "one seed for all chains" else chains)
    with np.errstate(all="ignore"):
        streams = map(np.random.default_rng, np.resize(seeds, chains))
        paths = np.array([chain(name, bug, target, draws, stream) for stream in streams])
    if bug == "a stuck chain":
        paths[-1] = paths[-1, 0]
    if bug == "coordinates shuffled apart":
        paths = rng.permuted(paths, axis=1)
    if bug == "outliers trimmed":
        paths = paths.clip(*np.quantile(paths, [0.02, 0.98], axis=(0, 1)))
    return paths


def without_jacobian(successes, trials):
    import pymc as pm

    theta = pm.Deterministic("theta", pm.math.sigmoid(pm.Flat("log_odds")))
    pm.Binomial("successes", trials, theta, observed=successes)


def variance_for_sd(x):
    import pymc as pm

    sigma2 = pm.Deterministic("sigma2", pm.math.exp(pm.Flat("log_sigma2")))
    pm.Normal("x", pm.Flat("mu"), sigma2, observed=x)


def model_cases():
    """Targets whose PyMC side is wrong while their exact side is right."""
    known = validation.targets()
    coin, points, schools = known["coin"], known["six-points"], known["eight-schools-non-centred"]
    counts = {"successes": coin.model.successes, "trials": coin.model.trials}
    forms = {
        "no Jacobian": (coin, Form(without_jacobian, counts)),
        "a wrong prior: Beta(3, 3) for uniform": (
            coin,
            textbook.as_stated(replace(coin.model, prior="beta(3, 3)")),
        ),
        "a wrong prior: half-Cauchy(25) for (5)": (
            schools,
            textbook.non_centred(replace(schools.model, spread_prior="half-cauchy(25)")),
        ),
        "data counted twice": (
            coin,
            textbook.as_stated(replace(coin.model, **{k: 2 * v for k, v in counts.items()})),
        ),
        "last row left out": (
            points,
            textbook.as_stated(replace(points.model, x=points.model.x[:-1])),
        ),
        "variance passed as the sd": (points, Form(variance_for_sd, {"x": points.model.x})),
    }
    yield "Model", "right", "nutpie", [coin, points, schools]
    for bug, (target, form) in forms.items():
        yield "Model", bug, "nutpie", [replace(target, form=form)]


BUGS = {
    "HMC": [
        "right",
        "right: a wrong gradient, corrected by the accept step",
        "no accept step",
        "a wrong gradient and no accept step",
        "kinetic energy left out",
        "momentum from the wrong scale",
        "Euler steps for leapfrog",
        "one seed for all chains",
        "a stuck chain",
        "coordinates shuffled apart",
        "outliers trimmed",
    ],
    "MALA": ["right", "asymmetric proposal uncorrected", "adaptation never stops"],
    "Random walk": [
        "right",
        "warm-up kept",
        "rejections not recorded",
        "second try after a rejection",
        "log base 10 in the ratio",
    ],
}


def cases():
    for name, bugs in BUGS.items():
        yield from ((name, bug, partial(sampler, name, bug), TARGETS) for bug in bugs)
    yield from model_cases()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    only = parser.parse_args().only
    print(
        "| Sampler | Bug | Verdict | Targets passed | First finding |", "| --- " * 5 + "|", sep="\n"
    )
    surprises = []
    for name, bug, sample, targets in cases():
        if only in f"{name} {bug}":
            card = validation.suite(sample, targets, runs=3, seed=1)
            verdict = str(card.verdict)
            if card and not bug.startswith("right"):
                bound = card.table["bound"].max()
                card = validation.suite(sample, targets[:2], draws=LONG, runs=1, seed=1)
                verdict += f" with a bound of {bound:.2f}; {card.verdict} at {LONG:,} draws a chain"
            passed = f"{(card.table['verdict'] == 'pass').sum()} of {len(card.scores)}"
            worst = next(s for s in card.scores.values() if s.verdict == card.verdict)
            finding = f"{worst.target}, {worst.findings[0]}" if worst.findings else ""
            print(f"| {name} | {bug} | {verdict} | {passed} | {finding} |", flush=True)
            if bool(card) != bug.startswith("right") or worst.error:
                surprises.append(f"{name}: {bug}")
    if surprises:
        raise SystemExit(f"Wrongly judged: {'; '.join(surprises)}")


if __name__ == "__main__":
    main()

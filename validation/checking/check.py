"""Do these draws come from this distribution?"""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from veribayes import inputs
from veribayes.analytic.marginal import element_name
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.validation.checking.evidence import Evidence, tail_weight, weigh
from veribayes.validation.checking.features import LOCATION, LOWER, SKEW, TAIL, TAIL_SD, UPPER
from veribayes.validation.checking.findings import faults, impossible_draws
from veribayes.validation.checking.matched import Matched
from veribayes.validation.checking.matching import match
from veribayes.validation.checking.report import Report, Verdict
from veribayes.validation.checking.uniforms import jitter

RELAXATIONS = 50  # a chain must be so many autocorrelation times long for its errors to be trusted
MANY_CHAINS = 100  # or there must be so many chains that their spread alone gives the errors


def check(
    draws: Any,
    reference: Any,
    *,
    alpha: float = 0.01,
    tolerance: float = 0.2,
    variables: Collection[str] | None = None,
    independent: bool = False,
    pairs: Collection[tuple[str, str]] = (),
    max_elements: int | None = 100,
) -> Report:
    """Test whether autocorrelated draws come from an exact distribution.

    The verdict is fail if they do not, pass if every error is shown to be below `tolerance`, and
    otherwise inconclusive. A sampler that mixes badly cannot pass on wide error bars.

    Parameters
    ----------
    draws
        A DataTree or Dataset; a dict of arrays shaped (chain, draw, ...), or (draw,) for one
        chain; a data frame with chain and draw columns; or the path of a netCDF or CSV file, or a
        list of paths such as CmdStan's.
    reference
        An exact posterior from `model.exact()`, or a dict by name of SciPy distributions or CDFs.
        A CDF with further parameters is conditional on the variables that they name, as in
        `{"y": lambda y, x: norm.cdf(y, loc=x)}`. Variables that both sides hold are checked.
    alpha
        How often right draws may be called a fail.
    tolerance
        The error, in posterior sds, that a pass must rule out.
    variables
        Check only these.
    independent
        Says that a dict's distributions make up the joint one: they are independent, or each is
        conditional on all that it depends on among those before it. Dependence is then tested too.
    pairs
        Elements whose dependence to test besides neighbours', such as `[("mu", "theta[3]")]`.
    max_elements
        Of a vector that an exact posterior gives conditionally, such as the groups of a
        hierarchical model, check at most so many elements, evenly spaced. None checks all.

    Examples
    --------
    >>> from scipy import stats
    >>> x = np.random.default_rng(1).gamma(3, size=(4, 1000))
    >>> check({"x": x}, {"x": stats.gamma(3)}).verdict
    'pass'
    >>> check({"x": x}, {"x": stats.gamma(3.3)}).findings
    ('x: the draws are too low by 0.21 sd',)
    """
    alpha, tolerance = inputs.fraction("alpha", alpha), inputs.positive("tolerance", tolerance)
    limit = None if max_elements is None else inputs.whole("max_elements", max_elements, 1)
    matched, unchecked = match(draws, reference, variables, independent, limit)
    impossible = impossible_draws(matched)
    z = np.concatenate([_scores(variable) for variable in matched])
    sizes = np.array([len(variable.labels) for variable in matched])
    x = np.concatenate([m.x.reshape(-1, m.x.shape[-1]).T for m in matched])
    free = np.flatnonzero(np.repeat([variable.independent for variable in matched], sizes))
    shares = np.repeat(1 / (len(sizes) * sizes), sizes)
    heavy = tail_weight(x, z.reshape(len(z), -1))
    evidence = weigh(z, heavy, shares, free, _named_pairs(pairs, matched, free))
    table = _table(matched, z, evidence)
    p_value = 0.0 if impossible else evidence.p_value
    if p_value <= alpha:
        verdict, findings = Verdict.FAIL, impossible + faults(evidence, table, z, alpha)
    else:
        findings = _doubts(evidence, table, tolerance)
        verdict = Verdict.INCONCLUSIVE if findings else Verdict.PASS
    return Report(
        verdict=verdict,
        p_value=p_value,
        bound=math.inf if impossible else evidence.bound,
        findings=tuple(findings),
        table=table,
        elements={m.name: (len(m.labels), m.total) for m in matched},
        unchecked=tuple(unchecked),
        joint=len(free) > 1,
        chains=z.shape[1],
        draws=z.shape[2],
        alpha=alpha,
        tolerance=tolerance,
        matched=matched,
    )


def _scores(variable: Matched) -> Array:
    """Normal scores by element, chain and draw. Noise stands in for draws that have none."""
    u = variable.u
    if (impossible := np.isnan(u)).any():
        u = np.where(impossible, jitter(u), u)
    return np.asarray(special.ndtri(np.ascontiguousarray(np.moveaxis(u, -1, 0))))


def _named_pairs(
    pairs: Collection[tuple[str, str]], matched: Sequence[Matched], free: Array
) -> Array:
    names = [element_name(m.name, label) for m in matched for label in m.labels]
    columns = {names[column]: column for column in free}
    for pair in pairs:
        if isinstance(pair, str) or len(set(pair)) != 2:
            raise InputError(f"pairs must hold pairs of different names, but holds {pair!r}.")
        for name in pair:
            if name not in names:
                raise InputError(f"pairs names {name!r}, which is not a checked element.")
            if name not in columns:
                raise InputError(
                    f"The reference does not say how {name} depends on other variables. "
                    "Give conditional CDFs where needed, and pass independent=True."
                )
    return np.array([[columns[name] for name in pair] for pair in pairs], int).reshape(-1, 2)


def _table(matched: Sequence[Matched], z: Array, evidence: Evidence) -> pd.DataFrame:
    means = evidence.columns
    rows = [(m.name, label, m.given) for m in matched for label in m.labels]
    variable, label, given = (pd.Series(column, dtype=object) for column in zip(*rows, strict=True))
    return pd.DataFrame(
        {
            "variable": variable,
            "label": label,
            "given": given,
            "shift": z.mean(axis=(1, 2)),
            "shift_se": means.se[:, LOCATION],
            "spread": z.std(axis=(1, 2)),
            "lower_tail": (TAIL + TAIL_SD * means.mean[:, LOWER]).round(6).clip(0, 1) + 0.0,
            "upper_tail": (TAIL + TAIL_SD * means.mean[:, UPPER]).round(6).clip(0, 1) + 0.0,
            "ess": z[0].size / means.tau[:, :SKEW].max(axis=1),
            "bound": means.bound.max(axis=1),
            "p_value": np.minimum(evidence.column_p.min(axis=1), 1),
        }
    )


def _doubts(evidence: Evidence, table: pd.DataFrame, tolerance: float) -> list[str]:
    """Why draws that show no fault cannot pass."""
    chains, draws = evidence.columns.chains, evidence.columns.draws
    names = list(map(element_name, table["variable"], table["label"]))
    doubts = []
    slowest = table["ess"].idxmin()
    tau = chains * draws / table["ess"][slowest]
    if tau > draws / RELAXATIONS and chains < MANY_CHAINS:
        doubts.append(
            f"{names[slowest]}: an effective sample size of {table['ess'][slowest]:,.0f} is too "
            f"small to trust the error bars; run at least {math.ceil(tau * RELAXATIONS):,} draws "
            "a chain"
        )
    if evidence.bound >= tolerance:
        widest = table["bound"].idxmax()
        which = names[widest] if table["bound"][widest] >= tolerance else "the correlations"
        doubts.append(
            f"{which}: an error of {evidence.bound:.2f} sd cannot be ruled out, and a pass needs "
            f"less than {tolerance:g}; run more draws"
        )
    return doubts

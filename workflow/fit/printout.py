"""What a fit says: the answer, whatever undermines it, the main table and then the verdict."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from veribayes.analytic.marginal import element_name
from veribayes.display.blocks import Block, Table, spread_of
from veribayes.display.page import listed
from veribayes.models.base import Model
from veribayes.validation.checking.report import Verdict
from veribayes.workflow.fit.parts import FitParts
from veribayes.workflow.fit.sampling import STATISTICS, Sampling

WHOLE = 12  # a longer vector shows only its ends
ENDS = 4
PREDICTIONS = "That bears on predictions more than on averages."


def blocks(fit: FitParts) -> list[Block]:
    sampling = fit.sampling
    if sampling and sampling.densities_differ:
        return [verdict(fit, sampling)]
    headline = fit.headline
    doubts = [*filter(None, [headline.doubt]), *fit.model.caveats()]
    remarks = fit.exact.remarks() if fit.exact and headline.source else []
    closing = [verdict(fit, sampling)] if sampling else []
    if fit.exact is None:  # the numbers rest on draws that nothing has checked
        doubts, closing = [*doubts, *closing], []
    is_baseless = fit.exact is None and sampling and sampling.diagnostics.concerns
    answer = fit.model.answer(headline.estimates) if headline.source and not is_baseless else ""
    return [
        *filter(None, [answer]),
        *doubts,
        *(fit.model.tables(headline.estimates) or [_main_table(fit)]),
        *remarks,
        *fit.model.priors_line(),
        *closing,
    ]


def around(fit: FitParts, answers: list[Block]) -> list[Block]:
    """Answers that were computed from a fit, with the doubts about it and the verdict on it."""
    sampling, check = fit.sampling, fit.predictive_check
    if sampling and sampling.densities_differ:
        return [verdict(fit, sampling)]
    doubts = [f"{check.contradiction} {PREDICTIONS}"] if check and check.contradicted else []
    return [answers[0], *doubts, *answers[1:], *([verdict(fit, sampling)] if sampling else [])]


def details(fit: FitParts) -> list[Block]:
    check, said = fit.predictive_check, set(map(_words, blocks(fit)))
    findings = [block for found in fit.findings.values() for block in found.brief()]
    return [
        *_every_estimate(fit),
        *([check.conclusion] if check and not check.contradicted else []),
        *(block for block in findings if _words(block) not in said),
        *(_sampling(fit, fit.sampling) if fit.sampling else []),
        *_method(fit.model),
        *([fit.exact.provenance] if fit.exact else []),
        *([f"The fit was made with {listed(fit.made_with)}."] if fit.made_with else []),
    ]


def verdict(fit: FitParts, sampling: Sampling) -> str:
    """Whether to trust the fit, and what to do if not."""
    report, concerns = sampling.validation, sampling.diagnostics.concerns
    opening = f"Verdict: {report.verdict}."
    if fit.exact is None:
        seen = f"Do not trust them: {'; '.join(concerns)}" if concerns else "ArviZ sees no fault"
        return f"{opening} These draws could not be checked. {report.conclusion} {seen}."
    if sampling.densities_differ:
        return f"{opening} Do not trust this fit, nor its exact values: {report.findings[0]}."
    posterior = fit.exact.heading.lower()
    if not report.passed:
        warning = "Do not trust" if report.verdict == Verdict.FAIL else "Do not yet trust"
        return (
            f"{opening} {warning} the draws: {'; '.join([*report.findings[:3], *concerns])}. "
            f"Rely on the {posterior}, whose values are shown, as it does not depend on them."
        )
    unchecked = " and ".join(report.unchecked)
    left_out = f" (but for those of {unchecked}, which were not checked)" if unchecked else ""
    confirmed = ", and that matches the PyMC model" if sampling.densities else ""
    return f"{opening} The draws{left_out} match the {posterior}{confirmed}."


def _words(block: Block) -> str:
    return block.caption if isinstance(block, Table) else block


def _main_table(fit: FitParts) -> Table:
    """The answer's scalars, its vectors, and then the other scalars."""
    model, estimates = fit.model, fit.headline.estimates
    scalars = estimates.loc[estimates["label"].isna(), "variable"].tolist()
    leading = [*model.subjects(), *model.vectors()] or estimates["variable"].unique().tolist()
    parts, cuts = [], []
    for name in dict.fromkeys([*leading, *scalars]):
        rows = estimates[estimates["variable"] == name]
        if len(rows) > WHOLE:
            cuts.append(
                f"; of the {len(rows):,} in {name}, the {ENDS} highest and the {ENDS} lowest"
            )
            rows = pd.concat([rows.nlargest(ENDS, "median"), rows.nsmallest(ENDS, "median")[::-1]])
        parts.append(rows)
    rows = pd.concat(parts)
    meanings = rows["variable"].map(lambda name: model.glossary.get(name, ""))
    meanings = meanings.mask(rows["variable"].duplicated(), "")
    columns = rows[["median", "lower", "upper"]]
    source = fit.exact.heading if fit.exact else "Estimates from the draws"
    if fit.headline.source != "posterior":
        source = "Sandwich estimates" if fit.headline.source else "What the contradicted model says"
    caption = f"{source}, with 95% intervals{''.join(cuts)}"
    return _table(caption, rows, columns.assign(meaning=meanings) if meanings.any() else columns)


def _every_estimate(fit: FitParts) -> list[Block]:
    estimates = fit.estimates
    rows = estimates[estimates["variable"].isin(list(fit.exact))] if fit.exact else estimates
    found: list[Block] = [_table("Every estimate, with 95% intervals", rows, rows[STATISTICS])]
    if len(heavy := rows.loc[~np.isfinite(rows["sd"]), "variable"].unique()):
        found.append(
            f"For {', '.join(heavy)}, a tail is so heavy that moments shown as inf or as a dash "
            "do not exist. Read the median and the interval."
        )
    return found


def _sampling(fit: FitParts, sampling: Sampling) -> list[Block]:
    used, densities = sampling.draws["posterior"].attrs, sampling.densities
    origin = f"NUTS sampled {', '.join(sampling.by_nuts)}."
    if sampling.conditional:
        origin += f" Given those, {', '.join(sampling.conditional)} came from their conditionals."
    origin += (
        f" Seed {sampling.seed}; {used['sampler']}'s NUTS on the {used['form']} form, after "
        f"{used['tuning_steps']:,} steps of warm-up."
    )
    check = f"{sampling.validation.conclusion} {sampling.validation.scope}"
    if densities:
        check += (
            f" At {densities.points} points, the log density is the PyMC model's plus a constant, "
            f"to within {densities.gap:.0e}."
        )
    compared = [_beside_nuts(fit.summary(), sampling.by_nuts)] if fit.exact else []
    return [origin, check, *compared, *sampling.diagnostics.blocks()]


def _beside_nuts(summary: pd.DataFrame, by_nuts: list[str]) -> Table:
    rows = summary[summary["variable"].isin(by_nuts)].dropna(subset="sampled_median")
    columns = rows[[name for each in STATISTICS for name in (each, f"sampled_{each}")]]
    headings = ["NUTS" if name.startswith("sampled_") else name for name in columns]
    return _table("Each value with NUTS' beside it", rows, columns.set_axis(headings, axis=1))


def _method(model: Model) -> list[Block]:
    """The model, with the priors and the options that were used."""
    lines = [prior.describe(name) for name, prior in model.variable_priors().items()]
    lines += model.equations
    used = [(name, _stated(value)) for name, value in model.options().items() if value is not None]
    tables = [
        Table("The model", pd.DataFrame({type(model).__name__: lines})),
        Table("Its arguments", pd.DataFrame(used, columns=["option", "value"])),
    ]
    return [table for table in tables if len(table.frame)]


def _stated(option: object) -> str:
    if isinstance(option, Mapping):
        return "; ".join(f"{name} = {value}" for name, value in option.items())
    return str(option)


def _table(caption: str, rows: pd.DataFrame, columns: pd.DataFrame) -> Table:
    """`columns` of some rows of a summary, after each element's name."""
    names = map(element_name, rows["variable"], rows["label"])
    first = pd.Series(names, rows.index, name="variable")
    return Table(caption, pd.concat([first, columns], axis="columns"), spread_of(rows))

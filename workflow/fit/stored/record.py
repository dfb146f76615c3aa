"""The parts of a fit as the record of a saved file, and back."""

from dataclasses import fields, replace

import numpy as np
import xarray as xr

from veribayes.analytic.posterior import Posterior, plain_labels
from veribayes.display.page import versions
from veribayes.errors import InputError
from veribayes.models.base import Model
from veribayes.models.places import Places
from veribayes.priors import kebab_case
from veribayes.validation.checking.check import check
from veribayes.validation.checking.report import Report, Verdict
from veribayes.workflow.fit.densities import DensityComparison
from veribayes.workflow.fit.diagnostics import Diagnostics
from veribayes.workflow.fit.own_model import OwnModel
from veribayes.workflow.fit.sampling import Sampling
from veribayes.workflow.fit.stored.reference import reference_record
from veribayes.workflow.saving.migrations import Record


def record_of(
    model: Model,
    sampling: Sampling | None,
    reference: Posterior | None,
    made_with: dict[str, str] | None,
) -> Record:
    name = kebab_case(type(model).__name__)
    if _classes().get(name) is not type(model):
        raise InputError(f"Only models of veribayes can be saved, not {type(model).__name__}.")
    record = {
        "model": name,
        "arguments": model.arguments(),
        "dropped": model.dropped,
        "column_names": model.column_names,
        "places": model.places,
        "versions": made_with or versions(),
    }
    if sampling is None:
        return record
    return record | {
        "seed": sampling.seed if isinstance(sampling.seed, int | np.integer) else None,
        "validation": sampling.validation.to_dict(),
        "diagnostics": sampling.diagnostics.to_dict(),
        "densities": sampling.densities,
        **({"reference": reference_record(reference)} if reference else {}),
    }


def model_in(record: Record) -> Model:
    model = _classes()[record["model"]](**record["arguments"])
    places = Places(*record["places"]) if record.get("places") else None
    return model.with_source(record["column_names"], record["dropped"], places)


def sampling_in(record: Record, stored: xr.DataTree, exact: Posterior | None) -> Sampling:
    """With the verdict that it had, and the labels of `exact`, which netCDF holds only as text."""
    coords = {dim: plain_labels(index) for dim, index in exact.coords.items()} if exact else {}
    groups = {
        at: group.assign_coords({d: coords[d] for d in coords if d in group.dims})
        for at, group in stored.to_dict().items()
    }
    draws, report = xr.DataTree.from_dict(groups), _report(record["validation"])
    if exact and report.elements:  # the check's plot needs each draw's place in the posterior
        most = max(count for count, _ in report.elements.values())
        again = check(draws, exact, variables=report.checked, max_elements=most)
        report = replace(report, matched=again.matched)
    densities = DensityComparison(*record["densities"]) if record["densities"] else None
    return Sampling(draws, report, Diagnostics(**record["diagnostics"]), record["seed"], densities)


def _classes() -> dict[str, type[Model]]:
    # Here, so that a fit which is not saved imports no model but its own.
    from veribayes.models.adjusted.trial import SiteTrial
    from veribayes.models.registry import REGISTRY

    return {**REGISTRY, **{kebab_case(kind.__name__): kind for kind in (OwnModel, SiteTrial)}}


def _report(stored: Record) -> Report:
    report = Report(**{f.name: stored[f.name] for f in fields(Report) if f.name in stored})
    earlier = tuple((draws, Verdict(verdict)) for draws, verdict in report.earlier)
    return replace(report, verdict=Verdict(report.verdict), earlier=earlier)

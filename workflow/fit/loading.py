"""A saved fit, restored."""

from pathlib import Path

from veribayes.workflow.fit.result import Fit
from veribayes.workflow.fit.stored.record import model_in, sampling_in
from veribayes.workflow.fit.stored.reference import reference_in
from veribayes.workflow.saving import netcdf


def load(path: str | Path) -> Fit:
    """Restore a fit that `fit.save` or `--save` wrote, in this or any earlier release.

    The result is a `Fit`, with the draws and the verdict that it had, unless it was saved with
    `--exact`. Draws that are too many for memory are read from the file when they are used.

    Examples
    --------
    >>> import veribayes
    >>> veribayes.fit(veribayes.models.Proportion(7, 20), seed=1).save("fit.nc")
    >>> load("fit.nc").verdict
    'pass'
    """
    with netcdf.reading(path) as (record, draws):
        model, sampling = model_in(record), None
        reference = reference_in(record["reference"]) if "reference" in record else None
        if "validation" in record:
            exact = reference if model.without_exact else model.exact()
            sampling = sampling_in(record, draws, exact)
    return Fit(model, sampling, reference=reference, made_with=record["versions"])

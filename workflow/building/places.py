"""A model's rows, traced back to the table that they were read from."""

from veribayes.models.base import Model
from veribayes.models.places import Places
from veribayes.workflow.tables import Provenance


def places_in(source: Provenance, model: Model) -> Places | None:
    """For a model that was given the rows of `source.lines`, and may have dropped some."""
    if source.lines is None or model.places is None:
        return model.places
    return Places.of(source.lines[model.places.numbers() - 1], source.place.split()[-1])

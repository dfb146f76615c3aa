"""A model's rows, traced back to the table that they were read from."""

from veribayes.models.places import Places
from veribayes.workflow.tables import Provenance


def places_in(source: Provenance, places: Places | None) -> Places | None:
    """From `places` among the rows that the reader of `source` handed on."""
    if source.lines is None or places is None:
        return places
    return Places.of(source.lines[places.numbers() - 1], source.place.split()[-1])

"""The columns of a table of studies, where their names leave no doubt."""

from pathlib import Path

from veribayes.models.regression.formulas.rows import Table, column_names
from veribayes.workflow import tables

PLAIN_NAMES = {
    "estimates": {"estimate", "estimates", "effect", "effectsize", "yi"},
    "se": {"se", "sei", "stderr", "stderror", "standarderror"},
    "variances": {"variance", "variances", "vi"},
    "groups": {"study"},
}


def plainly_named(table: Table | str | Path, settings: tables.Settings) -> dict[str, str]:
    """By argument of `meta`. Empty unless one column is the estimate and one its precision."""
    if not isinstance(table, str | Path):
        names = column_names(table)
    elif Path(table).expanduser().is_fifo() or table == "-":  # which can be read only once
        names = []
    else:
        with tables.open_source(table, [], settings) as source:
            names = list(source.names)
    found = {
        argument: [name for name in names if "".join(filter(str.isalnum, name.lower())) in plain]
        for argument, plain in PLAIN_NAMES.items()
    }
    if len(found["estimates"]) != 1 or len(found["se"] + found["variances"]) != 1:
        return {}
    return {argument: columns[0] for argument, columns in found.items() if len(columns) == 1}

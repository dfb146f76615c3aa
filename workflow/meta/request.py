"""The columns of a table of studies: as the user names them, or as their own names show."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from veribayes.errors import InputError, Option, Part
from veribayes.models.regression.formulas.rows import Table, column_names
from veribayes.models.regression.formulas.terms import Formula
from veribayes.workflow import tables
from veribayes.workflow.building.rows import FileOrTable, read_named, without_totals
from veribayes.workflow.meta.effects import Pair

ESTIMATES = ("estimates", "se", "variances", "lower", "upper")
PAIRS = ("events", "non_events", "n", "means", "sds")
GOES_WITH = {
    "estimates": ESTIMATES,
    "events": ("events", "non_events", "n"),
    "means": ("means", "sds", "n"),
}
PLAIN_NAMES = {
    "estimates": {"estimate", "estimates", "effect", "effectsize", "yi"},
    "se": {"se", "sei", "stderr", "stderror", "standarderror"},
    "variances": {"variance", "variances", "vi"},
    "groups": {"study"},
}


@dataclass(frozen=True)
class Request:
    """The columns that were named, by argument."""

    single: dict[str, str]
    paired: dict[str, Pair]
    groups: str | None
    moderators: list[str]

    def __post_init__(self) -> None:
        given = [*self.single, *self.paired]
        kinds = [kind for kind in GOES_WITH if kind in given]
        if len(kinds) != 1:
            ways: list[Part] = [Option("estimates", "COLUMN"), " with ", Option("se", "COLUMN")]
            ways += ["; ", Option("events"), " with ", Option("n"), "; or ", Option("means")]
            raise InputError("Name the studies' results in one way: ", *ways, ".")
        if stray := [key for key in given if key not in GOES_WITH[kinds[0]]]:
            raise InputError(Option(stray[0]), " does not go with ", Option(kinds[0]), ".")

    @property
    def numbers(self) -> dict[str, str]:
        """The columns that hold results, each under a key of its own."""
        numbers = dict(self.single)
        for key, (treated, control) in self.paired.items():
            numbers |= {f"{key} 0": treated, f"{key} 1": control}
        return numbers

    def formula(self, names: Sequence[str]) -> Formula:
        """Of the moderators, each of which is a column if the table has one of that name."""
        terms = [f"`{term}`" if term in names else term for term in self.moderators]
        formula = Formula.of(f"1 ~ {' + '.join(['1', *terms])}")
        if formula.groups or formula.offsets or () not in formula.fixed:
            raise InputError("Moderators can have no group term or offset, and keep the intercept.")
        return formula

    def columns(self, formula: Formula) -> list[str]:
        return list(dict.fromkeys([*self._named, *formula.columns]))

    def labels(self, formula: Formula) -> list[str]:
        return [*filter(None, [self.groups]), *formula.labels]

    def arms(self) -> list[str]:
        """Which arm is set against which."""
        compared = self.paired.get("events") or self.paired.get("means")
        return [f"The effect is that of {compared[0]} against {compared[1]}."] if compared else []

    def read(
        self, table: FileOrTable, settings: tables.Settings, record: tables.Provenance
    ) -> Table:
        """The rows of studies, without any that sum up others."""
        if not isinstance(table, str | Path):
            return without_totals(table, self._kinds(column_names(table)), settings, record)
        with tables.open_source(table, self._named, settings) as source:
            return read_named(source, self._kinds(source.names), settings, record)

    def _kinds(self, names: Sequence[str]) -> dict[str, tables.Column]:
        formula, columns = self.formula(names), {}
        for key, name in self.numbers.items():
            is_count = key.startswith(GOES_WITH["events"])
            columns[key] = tables.Column(name, "counts" if is_count else "numbers")
        for name in self.columns(formula):
            if name not in (column.name for column in columns.values()):
                kind: tables.Kind = "labels" if name in self.labels(formula) else "values"
                columns[f"column {name}"] = tables.Column(name, kind)
        return columns

    @property
    def _named(self) -> list[str]:
        return [*self.numbers.values(), *filter(None, [self.groups])]


def pair_of(argument: str, names: Sequence[str]) -> Pair:
    if isinstance(names, str) or len(names) != 2:
        raise InputError(
            Option(argument), " takes two columns: the treated arm's and the control's."
        )
    return names[0], names[1]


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

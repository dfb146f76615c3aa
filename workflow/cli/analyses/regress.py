"""Fit a regression from a formula, and check the draws against a reference posterior.

veribayes regress "score ~ small + (small | school)" pupils.csv
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from veribayes.display.blocks import Block
from veribayes.display.result import Result
from veribayes.errors import InputError, Option
from veribayes.models.regression.formulas.design import FAMILIES
from veribayes.models.regression.model import Regression
from veribayes.validation.checking.report import Verdict
from veribayes.workflow import tables
from veribayes.workflow.building.regression import SIZES, regressions
from veribayes.workflow.building.rows import with_factors
from veribayes.workflow.cli.options import (
    SAMPLING,
    add_file_options,
    add_sampling_options,
    given,
    reading_options,
)
from veribayes.workflow.fit import printout
from veribayes.workflow.fit.fitting import fit
from veribayes.workflow.fit.result import Fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("formula", metavar="FORMULA", help="such as 'y ~ x + (1 | group)'")
    add_file_options(parser)
    option = parser.add_argument_group("the model").add_argument
    option("--family", metavar="NAME", help=f"{', '.join(FAMILIES)} (default: by the outcome)")
    option("--trials", metavar="COLUMN", help="each binomial count's total")
    option("--exposure", metavar="COLUMN", help="each count's time or size")
    option("--se", metavar="COLUMN", help="each outcome's known standard error")
    option("--prior", action="append", metavar="NAME=PRIOR", help="such as 'Days=normal(0, 10)'")
    option = parser.add_argument_group("answers in place of the coefficients").add_argument
    option("--effect", metavar="COLUMN[=A,B...]", help="its average effect on the outcome")
    option("--at", action="append", metavar="COLUMN=VALUE", help="hold this for --effect")
    option("--by", metavar="COLUMN", help="give --effect for each of its values")
    option("--predict", metavar="FILE", help="a table of new rows")
    option("--rank", metavar="FACTOR", help="rank its groups; for their slopes, 'x|FACTOR'")
    option("--compare", action="append", metavar="FORMULA", help="by LOO and by Bayes factor")
    add_sampling_options(parser)
    parser.set_defaults(inputs=["file", "predict"])


def run(args: Namespace) -> Result:
    if (args.at or args.by) and not args.effect:
        raise InputError(Option("at"), " and ", Option("by"), " go with ", Option("effect"), ".")
    options = {size: _column_or_number(getattr(args, size)) for size in SIZES}
    options |= {"family": args.family, "priors": _pairs("prior", args.prior)}
    formulas = [args.formula, *(args.compare or [])]
    model, *others = regressions(
        args.file, formulas, options | reading_options(args), args.provenance
    )
    asked: dict[str, Result] = {}
    if args.effect:
        column, _, listed = args.effect.partition("=")
        values = [value.strip() for value in listed.split(",")] if listed else None
        asked["effect"] = model.effect(column.strip(), values, at=_pairs("at", args.at), by=args.by)
    if args.predict:
        asked["predictions"] = _predictions(model, args)
    if args.rank:
        asked["ranking"] = model.rank(args.rank)
    if others:
        asked["comparison"] = model.compare(*others)
    fitted = Fit(model) if args.exact else fit(model, **given(args, SAMPLING))
    return Answers(fitted, asked) if asked else fitted


@dataclass(frozen=True, repr=False, eq=False)
class Answers(Result):
    """What was asked of a fit, with the verdict on it. The rest of the fit is in the details."""

    fit: Fit
    asked: dict[str, Result]

    @property
    def verdict(self) -> Verdict | None:
        return self.fit.verdict

    @property
    def dropped(self) -> int:
        return self.fit.dropped

    @property
    def title(self) -> str:
        return self.fit.title

    def blocks(self) -> list[Block]:
        answers = [block for answer in self.asked.values() for block in answer.brief()]
        return printout.around(self.fit, [*answers, *self.fit.model.priors_line()])

    def details(self) -> list[Block]:
        return [*self.fit.blocks(), *self.fit.details()]

    def figures(self) -> Sequence["Figure"]:
        return [each for result in (*self.asked.values(), self.fit) for each in result.figures()]

    def main_table(self) -> pd.DataFrame:
        return next(iter(self.asked.values())).main_table()

    def to_dict(self) -> dict[str, object]:
        return self.fit.to_dict() | self.asked

    def save(self, path: str) -> None:
        self.fit.save(path)


def _predictions(model: Regression, args: Namespace) -> Result:
    formula, known = model.coding.formula, model.data
    settings = tables.Settings(decimal=args.decimal, encoding=args.encoding, totals="keep")
    record = tables.Provenance()
    with (
        record.locating("In the rows to predict: "),
        tables.open_source(args.predict, formula.predictors, settings) as source,
    ):
        present = set(map(tables.name_key, source.names))
        optional = [*formula.groupings, *formula.needs(*formula.sizes.values())]
        names = [*formula.predictors, *(n for n in optional if tables.name_key(n) in present)]
        columns = {
            name: tables.Column(name, "labels" if hasattr(known[name], "codes") else "numbers")
            for name in names
        }
        rows = tables.TableReader(source, columns, settings, record).read()
        return model.predict(with_factors(rows, record))


def _pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    pairs = [text.rpartition("=") for text in texts or []]
    for name, _, value in pairs:
        if not name:
            raise InputError(Option(option, value), " needs a name first, and then =.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _column_or_number(text: str | None) -> object:
    number = None if text is None else tables.labels.as_number(text)
    return text if number is None else number

"""Check anyone's draws against their model, or against a known distribution.

DRAWS is a netCDF file, CmdStan's CSV files, or a table with chain and draw columns. --against takes
FILE.py:NAME for a PyMC model, a Bambi model, a LogDensity, a posterior or a dict of CDFs in your
own code; a SciPy distribution for a variable, as in "x=gamma(3, scale=2)"; a fit saved by
`veribayes fit ... --exact --save FILE`; or a target of the suite.
"""

import ast
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

import pandas as pd

from veribayes.display.result import Result
from veribayes.errors import InputError, Option
from veribayes.validation.checking.check import check
from veribayes.validation.draws.files import read_files
from veribayes.workflow.cli.imports import load_object
from veribayes.workflow.cli.options import SEVERAL, add_format_options, given, reading_options


def add_options(parser: ArgumentParser) -> None:
    option = parser.add_argument
    option("files", nargs="+", metavar="DRAWS")
    option("--against", required=True, metavar="REFERENCE", **SEVERAL)
    option("--variables", metavar="NAME", help="check only these", **SEVERAL)
    option("--independent", action="store_true", help="the distributions are independent; test it")
    option("--alpha", type=float, default=0.01, help="the false-alarm rate (default 0.01)")
    option("--tolerance", type=float, default=0.2, help="the error that a pass rules out (0.2 sd)")
    option("--max-elements", type=int, metavar="N", help="groups to check (default all)")
    option("--seconds", type=float, default=60.0, help="to build a model's reference in (60)")
    option("--seed", type=int, default=0, metavar="N", help="of that reference (default 0)")
    add_format_options(option)
    parser.set_defaults(inputs=["files", "against"])


def run(args: Namespace) -> Result:
    reference = _reference(args.against)
    draws = read_files(args.files, partial(_read_table, args))
    options = "variables", "independent", "alpha", "tolerance", "max_elements", "seconds", "seed"
    return check(draws, reference, **given(args, options))


def _read_table(args: Namespace, path: Path) -> pd.DataFrame:
    from veribayes.workflow.tables import read_table

    try:
        return read_table(path, infinite="keep", **reading_options(args))
    except InputError as error:
        if Option("missing", "drop") in error.options:  # a chain cannot lose a draw
            error.reword(error.parts[0], ", but every draw must be a number.")
        raise


def _reference(texts: list[str]) -> object:
    if all("=" in text and not Path(text).is_file() for text in texts):
        pairs = [text.split("=", 1) for text in texts]
        distributions = {name.strip(): _distribution(text.strip()) for name, text in pairs}
        if len(distributions) < len(pairs):
            raise InputError("--against gives one variable two distributions.")
        return distributions
    text, *more = texts
    if more:
        raise InputError("--against takes one posterior, or NAME=DISTRIBUTION for each variable.")
    if Path(text).is_file():
        from veribayes import load

        return load(text)
    if ":" in text:
        return load_object(text)
    from veribayes.validation.samplers.catalogue import targets

    if text not in (known := targets()):
        raise InputError(
            f"{text!r} is neither a saved fit nor a target of `veribayes suite`. "
            "A distribution needs its variable's name, as in 'x = gamma(3)'."
        )
    return known[text].exact


def _distribution(text: str) -> object:
    """A SciPy distribution from text such as gamma(3, scale=2), without running any of it."""
    from scipy import stats

    try:
        call = ast.parse(text if "(" in text else f"{text}()", mode="eval").body
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name):
            raise ValueError("write it as name(numbers)")
        family = getattr(stats, {"normal": "norm"}.get(call.func.id, call.func.id), None)
        univariate = isinstance(family, stats.rv_continuous | stats.rv_discrete)
        if family is None or not (univariate or family is stats.multivariate_normal):
            raise ValueError(f"scipy.stats has no distribution called {call.func.id}")
        try:
            values = [ast.literal_eval(value) for value in call.args]
            named = {str(word.arg): ast.literal_eval(word.value) for word in call.keywords}
        except (TypeError, ValueError):
            raise ValueError("its parameters must be plain numbers") from None
        try:
            return family(*values, **named)
        except TypeError:
            expected = (
                ", ".join(filter(None, [family.shapes, "loc"])) if univariate else "mean, cov"
            )
            scale = ", scale" if isinstance(family, stats.rv_continuous) else ""
            raise ValueError(f"its parameters are {expected}{scale}") from None
    except (SyntaxError, ValueError) as error:
        raise InputError(f"Cannot use the distribution {text!r}: {error}.") from None

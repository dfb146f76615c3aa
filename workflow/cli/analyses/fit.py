"""Fit a model with NUTS, and check the draws against the exact posterior.

Each column option names a column of FILE. Without a file, it takes the values themselves, parted
by commas: veribayes fit proportion --successes 7 --trials 20

Without --trials, each row of FILE is one trial with a yes or a no, and rows are counted by group.
"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import MISSING

from veribayes.display.result import Result
from veribayes.errors import InputError, Option
from veribayes.models.base import Model
from veribayes.models.registry import REGISTRY
from veribayes.workflow.building.from_table import build
from veribayes.workflow.cli.options import (
    SAMPLING,
    SEVERAL,
    add_file_options,
    add_sampling_options,
    given,
    reading_options,
    refuse,
    typed_in,
)
from veribayes.workflow.fit.fitting import fit, suited
from veribayes.workflow.fit.result import Fit


def add_options(parser: ArgumentParser) -> None:
    models = parser.add_subparsers(title="models", metavar="MODEL", dest="model", required=True)
    for name, model in REGISTRY.items():
        if model.command != "fit":
            continue
        command = models.add_parser(name, help=model.about, description=model.about)
        add_file_options(command, required=False)
        add_arguments(command, model)
        add_sampling_options(command)


def run(args: Namespace) -> Result:
    model = suited(model_from(args))
    if args.exact and model.without_exact:
        raise InputError(f"{model.without_exact} Leave out --exact to sample it.")
    return Fit(model) if args.exact else fit(model, **given(args, SAMPLING))


def add_arguments(parser: ArgumentParser, model: type[Model]) -> None:
    option = parser.add_argument_group("the model's arguments").add_argument
    for argument in model.declared():
        flag = Option(argument.name).flag()
        about, kind = argument.metadata["about"], argument.metadata.get("kind")
        if kind:
            several = SEVERAL if argument.metadata["several"] else {}
            required = argument.default is MISSING and argument.name != model.size_name
            option(flag, metavar="COLUMN", required=required, help=about, **several)
        elif isinstance(argument.default, bool):
            option(flag, action=BooleanOptionalAction, help=about)
        else:
            default = "" if argument.default is None else f" (default {argument.default})"
            option(flag, metavar="VALUE", type=_number_or_text, help=about + default)
        if kind == "arms":
            option("--control", metavar="LEVEL", help=f"which value of {flag} is the control")
    if model.size_name:
        option("--sum-rows", action="store_true", help="add up the rows that name the same group")


def model_from(args: Namespace) -> Model:
    model = REGISTRY[args.model]
    values = {argument.name: getattr(args, argument.name) for argument in model.declared()}
    options = {name: value for name, value in values.items() if value is not None}
    if args.file is not None:
        options |= reading_options(args)
        return build(model, args.file, options, args.provenance, getattr(args, "sum_rows", False))
    for argument in model.declared():
        if argument.default is MISSING and argument.name not in options:
            raise InputError("Without a FILE, ", Option(argument.name), " is required.")
    for_files = [name for name in ("control", "sum_rows") if name in args and name not in values]
    refuse(args, for_files, "is for reading a FILE")
    kinds = model.column_kinds()
    labels = [name for name, kind in kinds.items() if kind == "labels"]
    columns = typed_in(args, [name for name in kinds if name not in labels], labels)
    return model.from_arguments(options | columns)


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text

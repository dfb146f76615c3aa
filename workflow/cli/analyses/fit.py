"""Fit a model with NUTS, and check the draws against the exact posterior.

Each column option names a column of FILE. Without a file, it takes the values themselves, parted
by commas: veribayes fit proportion --successes 7 --trials 20

Without --trials, each row of FILE is one trial with a yes or a no, and rows are counted by group.
"""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from dataclasses import MISSING, Field, fields

from veribayes.arrays import Arguments
from veribayes.display.result import Result
from veribayes.errors import InputError
from veribayes.models.base import Model
from veribayes.models.registry import REGISTRY
from veribayes.workflow.building.from_table import build
from veribayes.workflow.cli.options import add_file_options, reading_settings, typed_in
from veribayes.workflow.cli.sampling import add_sampling_options, sampling_options
from veribayes.workflow.fit.fitting import fit, suited
from veribayes.workflow.fit.result import Fit

SEVERAL = {"nargs": "+", "action": "extend"}


def add_options(parser: ArgumentParser) -> None:
    models = parser.add_subparsers(title="models", metavar="MODEL", dest="model", required=True)
    for name, model in REGISTRY.items():
        if model.command != "fit":
            continue
        about = model.about
        command = models.add_parser(name, help=about, description=about)
        add_file_options(command, required=False)
        add_arguments(command, model)
        add_sampling_options(command)


def run(args: Namespace) -> Result:
    model = suited(model_from(args))
    if args.exact and model.without_exact:
        raise InputError(f"{model.without_exact} Leave out --exact to sample it.")
    return Fit(model) if args.exact else fit(model, **sampling_options(args))


def arguments(model: type[Model]) -> list[Field[object]]:
    """The arguments that users give, in the order of the class's signature."""
    return sorted((f for f in fields(model) if f.metadata), key=lambda f: bool(f.kw_only))


def flag(argument: Field[object]) -> str:
    return f"--{argument.name.replace('_', '-')}"


def add_arguments(parser: ArgumentParser, model: type[Model]) -> None:
    option = parser.add_argument_group("the model's arguments").add_argument
    for argument in arguments(model):
        about, kind = argument.metadata["about"], argument.metadata.get("kind")
        if kind:
            several: Arguments = SEVERAL if argument.metadata["several"] else {}
            required = argument.default is MISSING and argument.name != model.size_name
            option(flag(argument), metavar="COLUMN", required=required, help=about, **several)
        elif isinstance(argument.default, bool):
            option(flag(argument), action=BooleanOptionalAction, help=about)
        else:
            default = "" if argument.default is None else f" (default {argument.default})"
            option(flag(argument), metavar="VALUE", type=_number_or_text, help=about + default)
        if kind == "arms":
            option(
                "--control", metavar="LEVEL", help=f"which value of {flag(argument)} is the control"
            )
    if model.size_name:
        option("--sum-rows", action="store_true", help="add up the rows that name the same group")


def model_from(args: Namespace) -> Model:
    model = REGISTRY[args.model]
    given = {f.name: v for f in arguments(model) if (v := getattr(args, f.name)) is not None}
    if args.file is not None:
        given |= reading_settings(args)
        return build(model, args.file, given, args.provenance, getattr(args, "sum_rows", False))
    for argument in arguments(model):
        if argument.default is MISSING and argument.name not in given:
            raise InputError(f"Without a FILE, {flag(argument)} is required.")
    kinds = {f.name: f.metadata["kind"] for f in arguments(model) if "kind" in f.metadata}
    labels = [name for name, kind in kinds.items() if kind == "labels"]
    return model(**given | typed_in(args, [name for name in kinds if name not in labels], labels))


def _number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text

"""List the models and their arguments. `veribayes fit MODEL --help` gives a model's options."""

from argparse import ArgumentParser, Namespace
from dataclasses import MISSING, dataclass

import pandas as pd

from veribayes.display.blocks import Block, Table
from veribayes.display.result import Result
from veribayes.errors import Option
from veribayes.models.registry import REGISTRY


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", choices=REGISTRY, metavar="MODEL", help="just this one")


def run(args: Namespace) -> Result:
    return Catalogue([args.model] if args.model else list(REGISTRY))


@dataclass(frozen=True, repr=False)
class Catalogue(Result):
    names: list[str]

    @property
    def title(self) -> str:
        return "Models, for veribayes fit MODEL FILE --ARGUMENT ..."

    def blocks(self) -> list[Block]:
        return [Table(_caption(name), _table(name)) for name in self.names]

    def main_table(self) -> pd.DataFrame:
        return pd.concat([_table(name).assign(model=name) for name in self.names])

    def to_dict(self) -> dict[str, object]:
        return {
            name: {"about": REGISTRY[name].about, "arguments": _table(name)} for name in self.names
        }


def _caption(name: str) -> str:
    model = REGISTRY[name]
    command = "" if model.command == "fit" else f" (veribayes {model.command})"
    return f"{name}: {model.about}{command}"


def _table(name: str) -> pd.DataFrame:
    rows = [
        (
            Option(argument.name).flag() + (" COLUMN" if "kind" in argument.metadata else ""),
            "required" if argument.default is MISSING else argument.default,
            argument.metadata["about"],
        )
        for argument in REGISTRY[name].declared()
    ]
    return pd.DataFrame(rows, columns=["argument", "default", "meaning"], dtype=object)

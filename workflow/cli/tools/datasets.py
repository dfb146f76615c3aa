"""List the example tables, or show one. With --csv, write it to a file to try the commands on."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict, dataclass

import pandas as pd

from veribayes import datasets
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Result


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", choices=datasets.CATALOGUE, metavar="NAME")


def run(args: Namespace) -> Result:
    return Example(args.name) if args.name else Examples()


class Examples(Result):
    title = "Example tables"

    def blocks(self) -> list[Block]:
        listing = pd.DataFrame(self.to_dict()["datasets"])[["name", "description"]]
        return ["Write one to a file with: veribayes datasets NAME --csv FILE", Table("", listing)]

    def to_dict(self) -> dict[str, object]:
        return {"datasets": [{"name": name, **asdict(d)} for name, d in datasets.CATALOGUE.items()]}


@dataclass(frozen=True, repr=False)
class Example(Result):
    name: str

    @property
    def title(self) -> str:
        return self.name

    def blocks(self) -> list[Block]:
        about = datasets.CATALOGUE[self.name]
        return [
            f"{about.description}.",
            f"Source: {about.citation}. This copy: {about.copy}.",
            Table("", datasets.load(self.name)),
        ]

    def to_dict(self) -> dict[str, object]:
        about = asdict(datasets.CATALOGUE[self.name])
        return {"name": self.name, **about, "rows": datasets.load(self.name)}

"""Rank the groups of a hierarchical model, compare them in pairs, or question the pooling.

The model and its arguments are those of veribayes fit. Everything comes from the exact posterior.
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from veribayes import inputs
from veribayes.display.result import Result
from veribayes.errors import InputError
from veribayes.models.hierarchical import Hierarchical
from veribayes.models.registry import REGISTRY
from veribayes.workflow.cli import decision_options as shared
from veribayes.workflow.cli.analyses import fit
from veribayes.workflow.cli.options import add_file_options, read_columns

RANKING = ("top", "lower_is_better", "draws")


def add_options(parser: ArgumentParser) -> None:
    models = parser.add_subparsers(title="models", metavar="MODEL", dest="model", required=True)
    for name, model in REGISTRY.items():
        if not issubclass(model, Hierarchical):
            continue
        command = models.add_parser(name, help=model.about, description=__doc__)
        add_file_options(command, required=False)
        fit.add_arguments(command, model)
        option = command.add_argument_group("the ranking").add_argument
        option("--top", type=int, metavar="K", help="give P(among the K best) (default 3)")
        option("--lower-is-better", action="store_true", help="rank from the lowest up")
        option("--level", type=float, metavar="P", help="of the intervals (default 0.95)")
        option("--within", metavar="COLUMN", help="pool only the groups that agree in this column")
        option("--draws", type=int, metavar="N", help="(default 10000, or fewer for many groups)")
        option("--seed", type=int, metavar="N", help="(default 0)")
        option = (
            command.add_argument_group("in its place").add_mutually_exclusive_group().add_argument
        )
        option("--pairwise", action="store_true", help="differences between all pairs")
        option("--against", metavar="GROUP", help="differences from one group")
        option(
            "--sensitivity",
            nargs="*",
            action="extend",
            metavar="PRIOR",
            help="other priors on the spread",
        )


def run(args: Namespace) -> Result:
    subgroups = None if args.within is None else _subgroups(args)
    model = fit.model_from(args)
    assert isinstance(model, Hierarchical)
    common = shared.given(args, ["level", "seed"])
    if args.sensitivity is not None:
        shared.refuse(args, [*RANKING, "within", *common], "does not go with --sensitivity")
        return model.sensitivity(args.sensitivity or None)
    if args.pairwise or args.against is not None:
        shared.refuse(args, [*RANKING, "within"], "is for a ranking, not for differences")
        typed = {str(label): label for label in model.labels}
        return model.pairwise(against=typed.get(args.against, args.against), **common)
    ranked = model if subgroups is None else model.within(subgroups)
    return ranked.rank(**shared.given(args, RANKING), **common)


def _subgroups(args: Namespace) -> dict[Any, Any]:
    if args.groups is None or args.file in (None, "-"):
        raise InputError("--within needs --groups, and a FILE that is not standard input.")
    groups, kinds = read_columns(args, labels=["groups", "within"]).values()
    subgroups = dict(zip(groups[::-1], kinds[::-1], strict=True))
    first = inputs.Columns(within=kinds)
    first.require(
        "within", kinds == list(map(subgroups.get, groups)), "be the same for all of a group"
    )
    return subgroups

"""Make a league table of groups, compare them in pairs, or question the pooling.

The model and its arguments are those of veribayes fit. With --covariates, each group is ranked by
how it would do with the cases of all of them.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Hashable
from typing import cast

from veribayes import inputs
from veribayes.display.result import Result
from veribayes.errors import InputError, Option
from veribayes.models.hierarchical import Hierarchical
from veribayes.models.registry import REGISTRY
from veribayes.workflow.cli.analyses import fit
from veribayes.workflow.cli.options import (
    SEVERAL,
    Given,
    add_file_options,
    given,
    read_columns,
    reading_options,
    refuse,
)
from veribayes.workflow.studies.disclosure import disclosed

RANKING = ("top", "lower_is_better", "higher_is_better", "draws")
CASES = "cases"


def add_options(parser: ArgumentParser) -> None:
    models = parser.add_subparsers(title="models", metavar="MODEL", dest="model", required=True)
    about = "A row for each case, with a number or a yes or a no"
    command = models.add_parser(CASES, help=about, description=about)
    add_file_options(command)
    command.add_argument("--outcome", metavar="COLUMN", required=True, help="each case's outcome")
    command.add_argument("--groups", metavar="COLUMN", required=True, help="what is ranked")
    command.add_argument("--spread-prior", metavar="PRIOR", help="on the sd between groups")
    _add_ranking_options(command, covariates=True)
    for name, model in REGISTRY.items():
        if model.has_ranking:
            command = models.add_parser(name, help=model.about, description=__doc__)
            add_file_options(command, required=False)
            fit.add_arguments(command, model)
            _add_ranking_options(command, covariates=bool(model.case_mix_columns))
            _add_other_questions(command)


def _add_ranking_options(command: ArgumentParser, covariates: bool) -> None:
    group = command.add_argument_group("the ranking")
    option = group.add_argument
    if covariates:
        option("--covariates", metavar="COLUMN", help="the case mix", **SEVERAL)
    option("--top", type=int, metavar="K", help="give P(among the first K) (default 3)")
    option("--level", type=float, metavar="P", help="of the intervals (default 0.95)")
    option("--seed", type=int, metavar="N", help="(default 0)")
    option = group.add_mutually_exclusive_group().add_argument
    option("--lower-is-better", action="store_true", help="rank from the lowest up, as the best")
    option("--higher-is-better", action="store_true", help="call the highest the best")


def _add_other_questions(command: ArgumentParser) -> None:
    group = command.add_argument_group("without covariates")
    option = group.add_argument
    option("--within", metavar="COLUMN", help="pool only the groups that agree in this column")
    option("--draws", type=int, metavar="N", help="(default 10000, or fewer for many groups)")
    option = group.add_mutually_exclusive_group().add_argument
    option("--pairwise", action="store_true", help="differences between all pairs")
    option("--against", metavar="GROUP", help="differences from one group")
    about = "other priors on the spread"
    option("--sensitivity", nargs="*", action="extend", metavar="PRIOR", help=about)


def run(args: Namespace) -> Result:
    said = args.lower_is_better or args.higher_is_better
    lower_is_better = args.lower_is_better if said else None
    if args.model == CASES or getattr(args, "covariates", None):
        return _adjusted(args, lower_is_better)
    subgroups = None if args.within is None else _subgroups(args)
    model = fit.model_from(args).suited()
    if not model.has_ranking:
        raise InputError(
            "The outcome is a yes or a no. For each site's effect, run veribayes trial."
        )
    return _pooled(cast(Hierarchical, model), subgroups, args, lower_is_better)


def _pooled(
    model: Hierarchical,
    subgroups: dict[Hashable, Hashable] | None,
    args: Namespace,
    lower_is_better: bool | None,
) -> Result:
    common = given(args, ["level", "seed"])
    if args.sensitivity is not None:
        refuse(args, [*RANKING, "within", *common], "does not go with --sensitivity")
        return model.sensitivity(args.sensitivity or None)
    if args.pairwise or args.against is not None:
        refuse(args, [*RANKING, "within"], "is for a ranking, not for differences")
        typed = {str(label): label for label in model.labels}
        pairs = model.pairwise(against=typed.get(args.against, args.against), **common)
        return disclosed(pairs, model)
    options: Given = common | {"lower_is_better": lower_is_better, "draws": args.draws}
    if subgroups is None:
        return disclosed(model.rank(args.top, **options), model)
    apart = model.within(subgroups)
    return disclosed(apart.rank(args.top, **options), *apart.models.values())


def _adjusted(args: Namespace, lower_is_better: bool | None) -> Result:
    from veribayes.workflow.studies.league import league_table  # slow to import

    taken = ["outcome", "groups", "spread_prior"]
    if args.model != CASES:
        model = REGISTRY[args.model]
        taken = [*model.case_mix_columns, "groups", "spread_prior"]
        others = [argument.name for argument in model.declared() if argument.name not in taken]
        others += ["within", "draws", "pairwise", "against", "sensitivity"]
        refuse(args, others, "does not go with --covariates")
    if args.file is None or args.groups is None:
        raise InputError(Option("covariates"), " needs a FILE, and ", Option("groups"), ".")
    options = given(args, [*taken, "covariates", "top", "level", "seed"])
    options |= reading_options(args)
    return league_table(
        args.file, **options, lower_is_better=lower_is_better, record=args.provenance
    )


def _subgroups(args: Namespace) -> dict[Hashable, Hashable]:
    if args.groups is None or args.file in (None, "-"):
        raise InputError("--within needs --groups, and a FILE that is not standard input.")
    groups, kinds = read_columns(args, labels=["groups", "within"]).values()
    subgroups = dict(zip(groups[::-1], kinds[::-1], strict=True))
    first = inputs.Columns(within=kinds)
    first.require(
        "within", kinds == list(map(subgroups.get, groups)), "be the same for all of a group"
    )
    return subgroups

"""The commands. Each has a module with `add_options(parser)` and `run(args) -> Result`."""

from typing import NamedTuple


class Command(NamedTuple):
    module: str  # within this package
    summary: str  # its line in `veribayes --help`


COMMANDS = {
    # Analyses
    "fit": Command(
        "analyses.fit", "fit a model to a table, and check the fit against the exact posterior"
    ),
    "regress": Command("analyses.regress", "fit a regression from a formula, with group effects"),
    "meta": Command("analyses.meta", "pool studies in a meta-analysis"),
    "shrink": Command("analyses.shrink", "improve many groups' estimates by empirical Bayes"),
    "fdr": Command("analyses.fdr", "pick the discoveries among many tests"),
    "show": Command("tools.show", "show a saved fit, or make its report"),
    "criticise": Command(
        "tools.criticise", "see what a saved fit's intervals are worth if its model is wrong"
    ),
    "rank": Command("analyses.rank", "make a league table of groups, or compare them in pairs"),
    "trial": Command("analyses.trial", "estimate a treatment's effect in a trial at several sites"),
    "ab": Command("analyses.ab", "compare the arms of an A/B/n test"),
    "ttest": Command("analyses.ttest", "weigh the evidence for a difference in means"),
    "design": Command("analyses.design", "simulate a sequential test before running it"),
    # Samplers
    "check": Command("tools.check", "check anyone's draws against an exact distribution"),
    "suite": Command("tools.suite", "try a sampler on posteriors whose exact answers are known"),
    # Reference
    "models": Command("tools.models", "list the models and their arguments"),
    "datasets": Command("tools.datasets", "list the example tables, or write one to a file"),
}

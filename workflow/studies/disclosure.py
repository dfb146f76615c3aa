"""What a league table or a trial says of its model: the priors, and what contradicts it."""

from dataclasses import replace

from veribayes.analytic.rankings.league import Ranking
from veribayes.analytic.rankings.pairwise import Pairwise
from veribayes.analytic.rankings.trial import TrialEffects
from veribayes.models.base import Model
from veribayes.validation.criticism.headline import doubts_about_groups


def disclosed[R: (Ranking, Pairwise, TrialEffects)](result: R, *models: Model) -> R:
    """The result of a model, or of one for each subgroup, with their doubts and their priors."""
    doubts: list[str] = [doubt for model in models for doubt in doubts_about_groups(model)]
    priors = dict.fromkeys(line for model in models for line in model.priors_line())
    told = replace(result, remarks=(*doubts, *result.remarks), priors=tuple(priors))
    dropped = max(result.rows_dropped, *(model.dropped for model in models))
    return told.without_rows(dropped) if dropped else told

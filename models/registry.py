"""Every model, by its name on the command line."""

from veribayes.models.base import Model
from veribayes.models.counts.hierarchical_binomial import HierarchicalBinomial
from veribayes.models.counts.hierarchical_poisson import HierarchicalPoisson
from veribayes.models.counts.prevalence import Prevalence
from veribayes.models.counts.proportion import Proportion
from veribayes.models.counts.proportions import Proportions
from veribayes.models.mixtures.normal_mixture import NormalMixture
from veribayes.models.mixtures.p_values import PValues
from veribayes.models.mixtures.two_groups import TwoGroups
from veribayes.models.normal.means import NormalMeans
from veribayes.models.normal.one_sample import Normal, NormalMean, NormalVariance
from veribayes.models.normal.partial_pooling import PartialPooling
from veribayes.models.normal.ridge import Ridge
from veribayes.models.normal.treatment_effect import TreatmentEffect
from veribayes.models.normal.ttest import TTest
from veribayes.models.regression.model import Regression
from veribayes.priors import kebab_case

_CLASSES: list[type[Model]] = [
    Proportion,
    Proportions,
    Normal,
    NormalMean,
    NormalVariance,
    NormalMixture,
    TTest,
    TreatmentEffect,
    NormalMeans,
    HierarchicalBinomial,
    HierarchicalPoisson,
    PartialPooling,
    Prevalence,
    PValues,
    Regression,
    Ridge,
    TwoGroups,
]
REGISTRY = {kebab_case(model.__name__): model for model in _CLASSES}

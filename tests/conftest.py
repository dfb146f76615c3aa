import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from veribayes import datasets, models

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

NAMED_REFERENCES = os.environ.get("VERIBAYES_REFERENCE_DATA")
REFERENCES = Path(NAMED_REFERENCES or Path(__file__).parents[2] / "shared" / "data")


@pytest.fixture(scope="session")
def reference_data():
    """A folder of reference files that may not be redistributed. Tests skip where it is absent."""
    if not (REFERENCES / "expected.json").exists():
        pytest.skip("set VERIBAYES_REFERENCE_DATA to the folder of reference files")
    return REFERENCES


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Where the folder of reference files is named or present, their tests may not skip."""
    report = yield
    needs_them = "reference_data" in getattr(item, "fixturenames", ())
    if report.skipped and needs_them and (NAMED_REFERENCES or REFERENCES.is_dir()):
        report.outcome = "failed"
        report.longrepr = f"Skipped, though {REFERENCES} should hold its files: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def examples():
    """One small model of each class, between them with every family of priors."""
    star = datasets.load("star_kindergarten").query("11 <= school <= 16")
    sleep = datasets.load("sleep")
    x, second = sleep["extra_hours"], sleep["drug"] == 2
    names = ["$a^$", "_b", "東京", "<i>"]
    return [
        models.Proportion(0, 25, prior="jeffreys"),
        models.Proportions([3, 0, 9, 4], [20, 0, 25, 12], names, control="_b"),
        models.TTest(x[second], x[~second], prior="moment", alternative="greater"),
        models.Normal(n=66, mean=1e9 + 0.1, sd=10.745),
        models.NormalMean(x, sigma=2, prior="normal(0, 0.3)", lower=0),
        models.NormalVariance(x, mu=0, prior="inverse-chi2(4, 5)"),
        models.TreatmentEffect(
            x, second, prior="normal-inverse-chi2((0, 1), ((2, 0.5), (0.5, 1)), 3, 2)"
        ),
        models.NormalMeans(
            [28, 8, -3, 7], [15, 10, 16, 11], names, mean_prior=0, spread_prior="half-cauchy(5)"
        ),
        models.HierarchicalBinomial([0, 3, 9, 0], [8, 10, 12, 0], names),
        models.HierarchicalPoisson(
            [5, 1, 14, 0], [94.3, 15.7, 126, 0], spread_prior="half-normal(1)"
        ),
        models.PartialPooling(star["score"], star["small"], star["school"]),
        models.NormalMixture(x[:8]),
        models.Prevalence(50, 3330, sensitivity=0.8, specificity=0.995),
        models.PValues([0.01, 0.2, 0.03, 0.5]),
        models.Regression("score ~ small + (1 | school)", star),
        models.Ridge(star[["small", "math"]], star["reading"]),
        models.TwoGroups([0.1, -0.5, 4.2, 1.1], names),
    ]

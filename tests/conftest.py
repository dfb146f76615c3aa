import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_data():
    """A folder of reference files that may not be redistributed. Tests skip where it is absent."""
    beside_checkout = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("VERIBAYES_REFERENCE_DATA", beside_checkout))
    if not (folder / "expected.json").exists():
        pytest.skip("set VERIBAYES_REFERENCE_DATA to the folder of reference files")
    return folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Whoever names the folder of reference files expects their tests to run."""
    report = yield
    needs_them = "reference_data" in getattr(item, "fixturenames", ())
    if report.skipped and needs_them and "VERIBAYES_REFERENCE_DATA" in os.environ:
        report.outcome = "failed"
        report.longrepr = f"Skipped, though VERIBAYES_REFERENCE_DATA is set: {report.longrepr}"
    return report

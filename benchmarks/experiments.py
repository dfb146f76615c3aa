"""An A/B test of revenue with a covariate on ten million users, beside tea-tasting.

Each side is a whole process, from the file to the lift. tea-tasting gets a lazy Polars frame, which
is its fastest input. Needs the bench extra. Run: python benchmarks/experiments.py [USERS]
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import polars as pl

OURS = "import sys; from veribayes.workflow.cli.main import main; sys.exit(main())"
OPTIONS = "--outcome revenue --groups variant --covariate before --json"
THEIRS = """
import sys, polars as pl, tea_tasting as tt
rows = (pl.scan_csv if sys.argv[1].endswith("csv") else pl.scan_parquet)(sys.argv[1])
result = tt.Experiment(revenue=tt.Mean("revenue", "before")).analyze(rows, control="control")
print(result["revenue"].rel_effect_size)
"""


def users(count):
    rng = np.random.default_rng(0)
    arm = rng.integers(2, size=count)
    before = (rng.random(count) < 0.1) * rng.lognormal(3, 1, count)
    buys = rng.random(count) < (0.05 + 0.3 * (before > 0)) * (1 + 0.02 * arm)
    return pl.DataFrame(
        {
            "user": np.arange(count),
            "variant": pl.Series(["control", "new"]).gather(arm),
            "revenue": (buys * rng.lognormal(3, 1, count)).round(2),
            "before": before.round(2),
        }
    )


def timed(*arguments):
    """What a process prints, its wall time and its CPU time."""
    start, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run([sys.executable, "-c", *arguments], capture_output=True, check=True)
    used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
    return json.loads(done.stdout), time.perf_counter() - start, used


def side_by_side(path, rounds=3):
    """The best wall and CPU times of each, taken in turns."""
    times = []
    for _ in range(rounds):
        ours, *our_times = timed(OURS, "ab", path, *OPTIONS.split())
        theirs, *their_times = timed(THEIRS, path)
        assert abs(ours["contrasts"][0]["lift"] - theirs) < 1e-3
        times.append([our_times, their_times])
    return np.min(times, axis=0)


if __name__ == "__main__":
    rows = users(int(float(sys.argv[1])) if sys.argv[1:] else 10_000_000)
    print(f"| {len(rows):,} users | veribayes | tea-tasting {version('tea-tasting')} | Ratio |")
    print("|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        for kind, write in (("csv", rows.write_csv), ("parquet", rows.write_parquet)):
            write(path := str(Path(folder, f"users.{kind}")))
            ours, theirs = side_by_side(path)
            cells = (f"{wall:.2f} s ({cpu:.2f} s of CPU)" for wall, cpu in (ours, theirs))
            print(f"| {kind} | {' | '.join(cells)} | {theirs[0] / ours[0]:.2f} |")

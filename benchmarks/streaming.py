"""A multi-site trial from a large file, and the start of the command line, beside their peers.

Usage: python benchmarks/streaming.py [ROWS | start]. Each figure is of a whole process. The files
take 3 GB in the temporary folder for the default 100 million rows.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SITES, PART = 1000, 1_000_000
COMMAND = str(Path(sys.executable).with_name("veribayes"))
OURS = """
import {}, veribayes
columns = dict(outcome="score", treated="arm", groups="site")
veribayes.from_table(veribayes.models.PartialPooling, {}, **columns).exact().summary()
"""
PANDAS = """
import pandas
pandas.read_csv({!r}).groupby(["site", "arm"])["score"].agg(["size", "mean", "std"])
"""


def write(folder, rows):
    import numpy as np
    import polars as pl
    from pyarrow.parquet import ParquetWriter

    rng = np.random.default_rng(0)
    effects, names = rng.normal(2, 1, SITES), pl.Series([f"site {k}" for k in range(SITES)])
    writer = None
    with (folder / "rows.csv").open("wb") as text:
        for start in range(0, rows, PART):
            size = min(PART, rows - start)
            site, treated = rng.integers(SITES, size=size), rng.integers(2, size=size)
            score = np.round(rng.normal(100 + effects[site] * treated, 15), 2)
            arm = pl.Series(["control", "treated"])[treated]
            part = pl.DataFrame({"site": names[site], "arm": arm, "score": score})
            part.write_csv(text, include_header=not start)
            writer = writer or ParquetWriter(folder / "rows.parquet", part.to_arrow().schema)
            writer.write_table(part.to_arrow())
    writer.close()


def measure(*command):
    """Seconds, CPU seconds and peak resident megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {command}")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def python(code):
    return sys.executable, "-c", code


def starting():
    print("| Start | Seconds | Share of the import |\n|---|---|---|")
    rats = Path(__file__).parents[1] / "core" / "datasets" / "rat_tumours.csv"
    small = "fit", "hierarchical-binomial", rats, "--successes=tumours", "--trials=rats", "--exact"
    starts = {
        "`import pymc, arviz`": python("import pymc, arviz"),
        "`veribayes --help`": (COMMAND, "--help"),
        "`veribayes fit --exact`, rat tumours": (COMMAND, *small),
    }
    seconds = [min(measure(*command)[0] for _ in range(3)) for command in starts.values()]
    for name, taken in zip(starts, seconds, strict=True):
        print(f"| {name} | {taken:.2f} | {taken / seconds[0]:.2f} |")


def streaming(rows):
    print(
        f"| {rows:,} rows, {SITES:,} sites | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as folder:
        # Written by another process, since a child starts with its parent's peak memory.
        subprocess.run([sys.executable, __file__, str(rows), folder], check=True)
        text, parquet = f"{folder}/rows.csv", f"{folder}/rows.parquet"
        fit = COMMAND, "fit", "partial-pooling", "--outcome=score", "--treated=arm", "--groups=site"
        lazy = f"polars.scan_parquet({parquet!r})"
        parts = f"dask.dataframe.read_parquet({parquet!r}, split_row_groups=True)"
        jobs = {
            "`veribayes fit --exact`, CSV": (*fit, text, "--exact"),
            "`veribayes fit --exact`, Parquet": (*fit, parquet, "--exact"),
            "`from_table`, lazy Polars frame": python(OURS.format("polars", lazy)),
            "`from_table`, Dask frame": python(OURS.format("dask.dataframe", parts)),
            "pandas `read_csv` and `groupby`, no fit": python(PANDAS.format(text)),
        }
        for name, command in jobs.items():
            print("| {} | {:.1f} | {:.1f} | {:,.0f} |".format(name, *measure(*command)), flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["start"]:
        starting()
    elif sys.argv[2:]:
        write(Path(sys.argv[2]), int(sys.argv[1]))
    else:
        streaming(int(float(sys.argv[1])) if sys.argv[1:] else 100_000_000)

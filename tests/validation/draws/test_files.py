import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from scipy import stats

from veribayes import InputError
from veribayes.validation import check
from veribayes.validation.draws.arrays import named_arrays

STAN_HEADER = """# stan_version_major = 2
# method = sample (Default)
#     num_samples = 50
#     num_warmup = 9
#     save_warmup = {}
#     thin = 2
"""


@pytest.fixture
def draws(rng):
    return {"mu": rng.normal(size=(3, 50)), "theta": rng.normal(size=(3, 50, 11))}


@pytest.fixture
def wide(draws):
    chain, draw = np.indices((3, 50)).reshape(2, -1) + 1
    elements = {f"theta[{k + 1}]": draws["theta"][..., k].ravel() for k in range(11)}
    return pd.DataFrame({"chain": chain, "draw": draw, "mu": draws["mu"].ravel(), **elements})


def assert_reads(source, draws):
    arrays = named_arrays(source)
    for name, values in draws.items():
        np.testing.assert_allclose(arrays[name], values, rtol=1e-9)


def test_netcdf_with_and_without_a_posterior_group(tmp_path, draws):
    dataset = xr.Dataset({k: (("chain", "draw", "group")[: v.ndim], v) for k, v in draws.items()})
    xr.DataTree.from_dict({"posterior": dataset, "prior": dataset + 1}).to_netcdf(tmp_path / "a.nc")
    dataset.to_netcdf(tmp_path / "b.nc", engine="h5netcdf")
    assert_reads(tmp_path / "a.nc", draws)
    assert_reads(str(tmp_path / "b.nc"), draws)


def test_wide_tables_in_any_row_order(tmp_path, draws, wide):
    mixed = wide.sort_values(["draw", "chain"], ascending=[False, True])
    mixed.to_csv(tmp_path / "draws.csv")
    for source in (mixed, pl.from_pandas(mixed), tmp_path / "draws.csv"):
        assert_reads(source, draws)
    assert_reads(wide.rename(columns={"chain": ".chain", "draw": ".iteration"}), draws)
    assert_reads(wide.drop(columns="draw"), draws)
    assert_reads(wide.set_index(["chain", "draw"]), draws)


def test_long_tables(draws, wide):
    assert_reads(wide.melt(["chain", "draw"]), draws)


def stan_file(path, rows, settings="", header="lp__,stepsize__,x"):
    comments = [f"# {line}" for line in ["stan_version_major = 2", *settings.split(";")]]
    path.write_text("\n".join([*comments, header, *rows, "#  Elapsed Time: 1", ""]))
    return path


def test_cmdstan_files_joined_end_to_end_are_chains(tmp_path):
    def rows(first):
        return ["0,1,99", "# Adaptation terminated", f"0,1,{first}", f"0,1,{first + 1}"]

    parts = [stan_file(tmp_path / "a.csv", rows(k), "save_warmup = 1").read_text() for k in (1, 3)]
    (tmp_path / "all.csv").write_text("".join(parts))
    (tmp_path / "bare.csv").write_text("lp__,x\n0,1\n0,2\nlp__,x\n0,3\n0,4\n")
    for name in ("all.csv", "bare.csv"):
        assert_reads(tmp_path / name, {"x": [[1, 2], [3, 4]]})


@pytest.mark.parametrize(
    ("settings", "header", "kept"),
    [
        ("algorithm = fixed_param;save_warmup = 1;num_warmup = 2", "lp__,accept_stat__,x", 3),
        ("engaged = false;save_warmup = true;num_warmup = 2", "lp__,stepsize__,x", 1),
        ("method = variational", "lp__,log_p__,x", 2),
    ],
)
def test_cmdstans_other_methods(tmp_path, settings, header, kept):
    path = stan_file(tmp_path / "a.csv", ["0,0,1", "0,0,2", "0,0,3"], settings, header)
    assert_reads(path, {"x": [[1, 2, 3][-kept:]]})


def test_a_last_cell_of_nan_is_a_draw(tmp_path):
    path = stan_file(tmp_path / "a.csv", ["0,1,0.5", "0,1,nan"])
    assert "1 draw is NaN" in check(path, {"x": stats.norm()}).findings[0]


@pytest.mark.parametrize(
    ("rows", "settings", "words"),
    [
        (["0,1,5"], "", r"a\.csv has 2 and .*b\.csv has 1"),
        (["0,1,5", "lp__,stepsize__,x", "0,1,5"], "", r"part 1 of .*b\.csv has 1"),
        (["0,1,5", "lp__,y", "0,5"], "", r"b\.csv joins files"),
        (["0,1,5"], "save_warmup = 1;num_warmup = 9", r"b\.csv holds no draws after the warm-up"),
        (["0,1,5"], "method = optimize", r"b\.csv holds an optimum"),
        (["0,1", "0,1,5"], "", r"b\.csv has a row"),
    ],
)
def test_cmdstan_files_that_cannot_be_used_name_the_cause(tmp_path, rows, settings, words):
    files = [
        stan_file(tmp_path / "a.csv", ["0,1,5"] * 2),
        stan_file(tmp_path / "b.csv", rows, settings),
    ]
    with pytest.raises(InputError, match=words):
        named_arrays(files)


@pytest.mark.parametrize(("saved", "rows"), [("0 (Default)", 0), ("true", 5), ("1", 5)])
def test_cmdstan_files_without_their_warm_up(tmp_path, draws, rng, saved, rows):
    draws["m"] = rng.normal(size=(3, 50, 2, 3))
    for chain in range(3):
        columns = {"lp__": -1.0, "mu": draws["mu"][chain]}
        columns |= {f"theta.{k + 1}": draws["theta"][chain, :, k] for k in range(11)}
        columns |= {f"m.{i + 1}.{j + 1}": draws["m"][chain, :, i, j] for j, i in np.ndindex(3, 2)}
        header, *lines = pd.DataFrame(columns).to_csv(index=False).splitlines()
        text = [header, *lines[:rows], "# Adaptation terminated", *lines, "#  Elapsed Time: 1"]
        (tmp_path / f"{chain}.csv").write_text(STAN_HEADER.format(saved) + "\n".join(text))
    assert_reads(sorted(tmp_path.glob("*.csv")), draws)


def test_a_nan_in_a_file_fails_and_other_columns_may_hold_text(tmp_path, wide):
    wide.loc[3, "mu"] = np.nan
    wide.assign(note="fine").to_csv(tmp_path / "draws.csv")
    assert "1 draw is NaN" in check(tmp_path / "draws.csv", {"mu": stats.norm()}).findings[0]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda t: t.iloc[:-1], "49 to 50 draws"),
        (lambda t: t.iloc[:0], "no rows"),
        (lambda t: t.drop(columns="chain"), "no chain column"),
        (lambda t: t.assign(chain=t["chain"].where(t.index != 4)), "chain is missing in row 5"),
        (lambda t: t.assign(draw="first"), "draw must be a number"),
        (lambda t: t.assign(mu="high"), "real numbers"),
        (lambda t: t.melt(["chain", "draw"]).iloc[1:], "for every chain and draw"),
        (lambda t: t.rename(columns={"theta[1]": "mu"}), "More than one column"),
    ],
)
def test_broken_tables_are_refused(tmp_path, wide, spoil, words):
    spoil(wide).to_csv(tmp_path / "draws.csv", index=False)
    for source in (tmp_path / "draws.csv", spoil(wide)):
        with pytest.raises(InputError, match=words):
            check(source, {"mu": stats.norm()})


def test_files_that_cannot_be_used_are_named(tmp_path):
    contents = {
        "a.csv": "x\n1\n2\n",
        "short.csv": "x\n1\n",
        "other.csv": "y\n1\n2\n",
        "cut.csv": STAN_HEADER.format(0) + "x,y\n1,2\n3",
        "empty.csv": "",
    }
    for name, text in contents.items():
        (tmp_path / name).write_text(text)
    for name, words in {
        "short.csv": "equally many draws",
        "other.csv": "different variables",
        "cut.csv": "cut short",
        "empty.csv": "Cannot read",
        "absent.csv": "No such file",
    }.items():
        with pytest.raises(InputError, match=words):
            check([tmp_path / "a.csv", tmp_path / name], {"x": stats.norm()})

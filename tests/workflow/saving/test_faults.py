"""A save completes or leaves the old file, and a load gives what is in the file or says why not."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import xarray as xr

import veribayes
from veribayes import InputError, load, models
from veribayes.workflow.cli.main import main
from veribayes.workflow.saving import netcdf

OLD = Path(__file__).with_name("saved") / "format-1-sampled.nc"
FIT = ["fit", "hierarchical-binomial", "--successes=1,5,9", "--trials=25", "--seed=1"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and limits")


@pytest.fixture(scope="module")
def fits():
    return [veribayes.fit(models.HierarchicalBinomial([1, 5, k], 25), seed=1) for k in (9, 20)]


@pytest.fixture
def target(tmp_path):
    """A file to be replaced, which must be left as it is, alone in its folder."""
    (tmp_path / "fit.nc").write_text("old")
    yield str(tmp_path / "fit.nc")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("fit.nc", "old")]


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)


@posix
@pytest.mark.parametrize("room", [0, 3_000, 100_000, 400_000])
def test_a_full_disk_gives_the_answer_a_message_and_status_2(
    fits, target, capsys, monkeypatch, room
):
    import resource

    monkeypatch.setattr(netcdf, "SLAB", 5_000)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        status = main([*FIT, "--save", target])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    out, err = capsys.readouterr()
    assert (status, "Verdict: pass" in out) == (2, True)
    assert f"Cannot write {target!r}: File too large" in err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_that_cannot_be_written_gives_status_2():
    code = "from veribayes.workflow.cli.main import main; exit(main(['datasets']))"
    with Path("/dev/full").open("w") as full:
        ended = subprocess.run([sys.executable, "-c", code], stdout=full, stderr=subprocess.PIPE)
    assert (ended.returncode, ended.stderr.count(b"\n")) == (2, 1)
    assert b"No space left" in ended.stderr


class PressesControlC:
    """In a finaliser, where Python drops the exception, as it does in HDF5's and LLVM's."""

    def __del__(self):
        signal.raise_signal(signal.SIGINT)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("during", ["saving.netcdf._write_in_slabs", "fit.fitting.retest"])
def test_control_c_gives_status_130_and_keeps_the_old_file(fits, target, monkeypatch, during):
    module, _, name = f"veribayes.workflow.{during}".rpartition(".")
    usual = getattr(sys.modules[module], name)

    def interrupted(*args, **kwargs):
        PressesControlC()
        return usual(*args, **kwargs)

    monkeypatch.setattr(netcdf, "SLAB", 5_000)
    monkeypatch.setattr(sys.modules[module], name, interrupted)
    assert main([*FIT, "--save", target]) == 130


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_a_kill_keeps_the_old_file(target, name):
    ended = python(
        "import signal; from veribayes.outputs import replacing\n"
        f"with replacing({target!r}) as scratch:\n"
        f"    scratch.write_text('ne'); signal.raise_signal(signal.{name})"
    )
    assert ended.returncode == -getattr(signal, name)
    if name == "SIGKILL":  # no program can tidy up after that
        (scratch,) = Path(target).parent.glob("*.part")
        scratch.unlink()


def test_a_large_fit_outlives_its_file_and_the_next_load_is_new(fits, tmp_path, monkeypatch):
    monkeypatch.setattr(netcdf, "IN_MEMORY", 10)
    fits[0].save(tmp_path / "fit.nc")
    first = load(tmp_path / "fit.nc")
    xr.testing.assert_equal(pickle.loads(pickle.dumps(first)).draws, fits[0].draws)
    fits[1].save(tmp_path / "fit.nc")
    second = load(tmp_path / "fit.nc")
    assert not first.draws["posterior"]["theta"].variable._in_memory
    xr.testing.assert_equal(second.draws, fits[1].draws)
    xr.testing.assert_equal(first.draws, fits[0].draws)
    second.save(tmp_path / "fit.nc")
    xr.testing.assert_equal(load(tmp_path / "fit.nc").draws, fits[1].draws)


def test_a_large_fit_whose_file_is_written_over_says_so(fits, tmp_path, monkeypatch):
    monkeypatch.setattr(netcdf, "IN_MEMORY", 10)
    for name, fit in zip("ab", fits, strict=True):
        fit.save(tmp_path / name)
    first = load(tmp_path / "a")
    shutil.copyfile(tmp_path / "b", tmp_path / "a")
    with pytest.raises(InputError, match="changed since it was loaded"):
        first.draws["sample_stats"].load()


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 0x80]) + content[at + 1 :]


def test_any_flipped_bit_is_noticed(fits, tmp_path):
    fits[0].save(tmp_path / "fit.nc")
    whole = (tmp_path / "fit.nc").read_bytes()
    for at in [whole.index(b"GCOL") + 24, *range(0, len(whole), 9973)]:
        (tmp_path / "fit.nc").write_bytes(flipped(whole, at))
        with pytest.raises(InputError, match="damaged"):
            load(tmp_path / "fit.nc")


def test_a_damaged_heap_in_format_1_is_an_error_and_no_hang(tmp_path):
    whole, path = OLD.read_bytes(), tmp_path / "fit.nc"
    path.write_bytes(flipped(whole, whole.index(b"GCOL") + 24))
    assert "is damaged" in python(f"import veribayes; veribayes.load({str(path)!r})").stderr

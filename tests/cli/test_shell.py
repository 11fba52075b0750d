"""The command as a process: terminals, pipes and signals."""

import os
import re
import signal
import struct
import subprocess
import sys
import time
from contextlib import suppress
from subprocess import PIPE

import h5py
import numpy as np
import pandas as pd
import pytest

import fastfs

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX terminals and signals")

FASTFS = [sys.executable, "-m", "fastfs"]


def saved(folder, features):
    values = np.random.default_rng(0).normal(size=(6, features))
    np.savez(folder / "wide.npz", X=values, y=np.arange(6) % 2)
    return folder / "wide.npz"


def ranking(folder, features=3000):
    """The command that ranks so many features that their table overfills a pipe."""
    return [*FASTFS, "rank", saved(folder, features), "--label", "y", "--scores", "t"]


def errors_in(stderr):
    return [line for line in stderr.splitlines() if not line.startswith("note: ")]


def test_version_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "fastfs", "--version"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == f"fastfs {fastfs.__version__}\n"
    assert not re.search(r"\| +(numba|pandas|scipy|sklearn|matplotlib)$", done.stderr, re.M)


@pytest.mark.slow
def test_only_the_first_run_says_that_it_compiles(tmp_path):
    command = [*FASTFS, "convert", saved(tmp_path, 5), "--aggregate", "y"]  # One small kernel.
    environment = os.environ | {
        "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
        "NUMBA_DISABLE_JIT": "0",
    }
    outputs = tmp_path / "first.h5ad", tmp_path / "second.h5ad"
    runs = [subprocess.run([*command, o], env=environment, stderr=PIPE, text=True) for o in outputs]
    assert [run.stderr.count("Compiling") for run in runs] == [1, 0]
    with fastfs.open(outputs[0]) as first, fastfs.open(outputs[1]) as second:
        np.testing.assert_array_equal(first.read(), second.read())


@pytest.mark.slow
def test_on_a_terminal_names_are_only_text_and_nothing_heavy_loads(tmp_path):
    names = ["[bold red]a[/]", "[/broken]", ":smile:", "\x1b]0;title\x07", "b\x9b2J"]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 5)), columns=names)
    frame.assign(y=["[/x]\x1b[2J", "[b]"] * 4).to_csv(tmp_path / "odd.csv", index=False)
    ours, theirs = os.openpty()
    command = [*FASTFS, "rank", tmp_path / "odd.csv", "--label", "y"]
    environment = os.environ | {"COLUMNS": "100", "PYTHONPROFILEIMPORTTIME": "1"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    text = re.sub(r"\x1b\[[\d;]*m", "", shown.decode())
    assert process.returncode == 0, text
    assert re.search(r"feature +t +t_p +t_q", text)
    assert not re.search("[\x1b\x07\x9b\t]", text)
    for name in [*names[:3], r"\x1b]0;title\x07", r"b\x9b2J", r"[/x]\x1b[2J (4)"]:
        assert name in text
    loaded = set(re.findall(r"^import time:.*\| +(\S+)", text, re.M))
    assert "numba" in loaded and not loaded & {"scipy.stats", "sklearn", "matplotlib", "dask"}


@pytest.mark.slow
def test_a_redirection_is_utf_8_whatever_the_code_page(tmp_path):
    (tmp_path / "a.csv").write_text("a,b,y\n1,5,TGFβ\n2,3,TGFβ\n4,4,对照\n6,1,对照\n", "utf-8")
    options = {"env": os.environ | {"PYTHONIOENCODING": "cp1252"}, "capture_output": True}
    shown = subprocess.run([*FASTFS, "info", tmp_path / "a.csv"], **options)
    assert "TGFβ" in shown.stdout.decode("utf-8")
    refused = subprocess.run([*FASTFS, "info", tmp_path / "对照.csv"], **options)
    assert "对照.csv" in refused.stderr.decode("utf-8")


@pytest.mark.slow
def test_a_closed_pipe_ends_quietly(tmp_path):
    with subprocess.Popen(ranking(tmp_path), stdout=PIPE, stderr=PIPE, text=True) as process:
        assert process.stdout.readline().startswith("feature\t")
        process.stdout.close()
        said = process.stderr.read().splitlines()
    assert process.returncode == 0
    assert all(line.startswith("note: ") for line in said)


@pytest.mark.parametrize(
    ("name", "suffix"),
    [("SIGKILL", "json"), ("SIGINT", "tsv"), ("SIGTERM", "json"), ("SIGHUP", "json")],
)
@pytest.mark.slow
def test_stopping_in_mid_write_keeps_the_old_file(tmp_path, name, suffix):
    output = tmp_path / f"out.{suffix}"
    wide = ranking(tmp_path, {"tsv": 200_000, "json": 50_000}[suffix])  # Writing takes a while.
    output.write_text("yesterday's results")
    with subprocess.Popen([*wide, "-o", output], stderr=PIPE, text=True) as process:
        while not any(path.stat().st_size for path in tmp_path.glob(".partial-*")):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.01)
        process.send_signal(getattr(signal, name))
        said = errors_in(process.stderr.read())
    assert output.read_text() == "yesterday's results"
    if name != "SIGKILL":
        assert process.returncode == 128 + getattr(signal, name)
        assert said == [f"error: Stopped by {name.replace('SIGINT', 'Ctrl-C')}."]
        assert not list(tmp_path.glob(".partial-*"))


def limited(kind, most):
    import resource

    return lambda: resource.setrlimit(getattr(resource, kind), (most, most))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["out.xlsx", None])
def test_a_full_disk_gives_one_line_and_no_file(tmp_path, monkeypatch, name):
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    command = [*ranking(tmp_path), *(["-o", name] if name else [])]
    with (tmp_path / "stdout").open("w") as stdout:
        options = {"cwd": tmp_path, "preexec_fn": limited("RLIMIT_FSIZE", 100_000), "text": True}
        done = subprocess.run(command, stdout=stdout, stderr=PIPE, **options)
    assert errors_in(done.stderr) == [
        f"error: Cannot write {name or 'the output'}: File too large."
    ]
    assert done.returncode == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["stdout", "wide.npz"]


def trap(path, heap):
    """A file on which HDF5 loops: in its heap of text, or allocating in its heap of names."""
    with h5py.File(path, "w", libver="earliest") as file:
        file["X"], file["y"] = np.eye(4), list("abab")
    content = bytearray(path.read_bytes())
    start = content.index(heap)
    if heap == b"GCOL":  # Free space of no length.
        content[start + 16 : start + 32] = bytes(16)
    else:  # A list of free blocks that leads to itself.
        free, data = struct.unpack_from("<QQ", content, start + 16)
        struct.pack_into("<Q", content, data + free, free)
    path.write_bytes(content)
    return path


def started_on(path, seconds=5):
    script = (
        f"import fastfs.cli, fastfs.cli.watchdog as w; w._SECONDS = {seconds}; fastfs.cli.main()"
    )
    command = [sys.executable, "-c", script, "info", path]
    return subprocess.Popen(command, stderr=PIPE, text=True, preexec_fn=limited("RLIMIT_CPU", 30))


@pytest.mark.slow
@pytest.mark.parametrize("heap", [b"GCOL", b"HEAP"], ids=["hangs", "fills memory"])
def test_a_run_that_hdf5_traps_ends_by_itself(tmp_path, heap):
    path = trap(tmp_path / "damaged.h5", heap)
    with started_on(path, 1 if heap == b"GCOL" else 3) as process:
        (said,) = errors_in(process.stderr.read())
    assert said.startswith(f"error: Cannot read {path}: it is corrupt")
    assert process.returncode == 2


@pytest.mark.slow
def test_ctrl_c_reaches_a_run_that_hdf5_traps(tmp_path):
    with started_on(trap(tmp_path / "damaged.h5", b"GCOL"), 1000) as process:
        time.sleep(2)
        process.send_signal(signal.SIGINT)
        assert errors_in(process.communicate(timeout=20)[1]) == ["error: Stopped by Ctrl-C."]
    assert process.returncode == 130

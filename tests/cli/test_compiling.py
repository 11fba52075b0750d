"""The second process of a first run."""

import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numba.core import event

from fastfs.cli import compiling
from fastfs.data.matrix import in_memory


def test_it_caches_the_very_kernels_that_the_command_needs(tmp_path):
    (tmp_path / "small.csv").write_text("a,b,y\n1.5,5,0\n2,3,0\n4,4,1\n6,1,1\n")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DISABLE_JIT": "0"}
    options = {"cwd": tmp_path, "env": environment, "capture_output": True, "check": True}
    subprocess.run([sys.executable, "-m", compiling.__name__, "float64"], **options)
    command = ["-m", "fastfs", "rank", "small.csv", "--label", "y", "--scores", "t"]
    done = subprocess.run([sys.executable, *command], text=True, **options)
    assert "t_p" in done.stdout
    assert "Compiling" not in done.stderr


@pytest.mark.parametrize(
    ("threads", "misses", "cache", "count"),
    [(2, 3, "folder", 1), (2, 0, "folder", 0), (1, 3, "folder", 0), (2, 3, None, 0)],
)
def test_one_starts_only_to_help_and_ends_too(threads, misses, cache, count, monkeypatch):
    kernel = SimpleNamespace(stats=SimpleNamespace(cache_path=cache))
    started, popen = [], subprocess.Popen

    def start(*command, **options):
        started.append(popen(*command, **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", start)
    with compiling.sharing_compilation(in_memory(np.eye(3)), threads):
        for _ in range(misses):
            with event.trigger_event("numba:compile", {"dispatcher": kernel}):
                pass
    assert len(started) == count
    assert all(other.returncode is not None for other in started)

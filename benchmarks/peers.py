"""The other tools that fastfs is timed against."""

import shutil
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks.harness import THREADS


def illico(X, y):
    """A call that gives illico's AUCs as classes × features; None if it is not installed."""
    if not find_spec("illico"):
        return None
    import anndata
    import pandas as pd
    from illico import asymptotic_wilcoxon
    from loguru import logger

    logger.disable("illico")
    names = [f"{label:04d}" for label in y]
    obs = pd.DataFrame({"g": pd.Categorical(names)}, index=np.arange(len(y)).astype(str))
    adata, sizes = anndata.AnnData(X, obs), np.bincount(y)[:, None]

    def run():
        result = asymptotic_wilcoxon(adata, is_log1p=False, group_keys="g", n_threads=THREADS)
        return result["statistic"].to_numpy().reshape(len(sizes), -1) / (sizes * (len(y) - sizes))

    return run


def in_r(package, call, X, y, repeats=3, before=""):
    """The time of an R expression on `X` (features × samples) and `y`, and its value."""
    check = ["Rscript", "-e", f"library({package})"]
    if not shutil.which("Rscript") or subprocess.run(check, capture_output=True).returncode:
        return None, None
    with tempfile.TemporaryDirectory() as folder:
        np.asarray(X, np.float64).tofile(Path(folder, "X"))
        np.asarray(y, np.float64).tofile(Path(folder, "y"))
        script = f"""
            library({package})
            X <- matrix(readBin("X", "double", {X.size}), nrow = {X.shape[1]})
            y <- readBin("y", "double", {len(y)})
            {before}
            times <- c()
            for (i in 1:{repeats}) times <- c(times, system.time(value <- {call})[["elapsed"]])
            writeBin(c(min(times), value), "out")
        """
        Path(folder, "run.R").write_text(script)
        subprocess.run(["Rscript", "run.R"], cwd=folder, check=True, capture_output=True)
        out = np.fromfile(Path(folder, "out"))
    return out[0], out[1:]

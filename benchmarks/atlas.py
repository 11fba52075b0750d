"""Marker genes of a million cells, from an h5ad file: python -m benchmarks.atlas

TMPDIR needs 12 GB. Each file is ranked in a process of its own, thrice, and the best run counts.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from scipy import stats

import fastfs
from benchmarks.harness import THREADS, hardware
from benchmarks.large_files import CHECKED, peak_memory, write_sparse
from benchmarks.workloads import labels

CLASSES, GENES = 20, 20_000


def rank_here(memory, *paths):
    """The first file is small, and loads the code."""
    warnings.simplefilter("ignore", fastfs.FastfsWarning)
    peaks = []
    for path in paths:
        start = time.perf_counter()
        with fastfs.open(path) as data:
            y = labels(data.shape[0], CLASSES)
            found = fastfs.markers(data, y, scores="auc", memory=memory, threads=THREADS)
        seconds = time.perf_counter() - start
        peaks.append(peak_memory())
    print(json.dumps([seconds, peaks[-1] - peaks[0], found[0]["auc"][:CHECKED].tolist()]))


def main():
    print(f"{hardware()}\n\n| Cells | Budget | File | Time | Per stored value | Peak memory |")
    print("|--:|--:|--:|--:|--:|--:|", flush=True)
    for cells, memory in (100_000, "1GB"), (100_000, "100MB"), (1_000_000, "1GB"):
        with tempfile.TemporaryDirectory() as folder:
            tiny, path = Path(folder, "tiny.h5ad"), Path(folder, "cells.h5ad")
            write_sparse(tiny, (500, GENES))
            stored, columns = write_sparse(path, (cells, GENES))
            os.sync()
            command = [sys.executable, "-m", __spec__.name, memory, tiny, path]
            size = path.stat().st_size
            seconds, peak, auc = min(json.loads(subprocess.check_output(command)) for _ in range(3))
        own = labels(cells, CLASSES) == 0
        u = stats.mannwhitneyu(columns[own].astype(float), columns[~own].astype(float)).statistic
        np.testing.assert_allclose(auc, u / own.sum() / (~own).sum(), rtol=1e-12)
        print(
            f"| {cells:,} | {memory} | {size / 1e9:.1f} GB | {seconds:.1f} s "
            f"| {seconds / stored * 1e9:.0f} ns | {peak / 1e6:,.0f} MB |",
            flush=True,
        )


if __name__ == "__main__":
    rank_here(*sys.argv[1:]) if sys.argv[1:] else main()

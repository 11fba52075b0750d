"""Memory and time on files far larger than the budget: python -m benchmarks.large_files

Each file is ranked with t, r, mi and auc in a process of its own, as is a file with a tenth of
the cells. The best time and the highest peak of three runs count. Files are made one at a time in
TMPDIR, which needs room for one and its spill file: 16 GB at full scale. They are read from the
page cache, as far as they fit in it.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

from benchmarks.harness import THREADS, hardware

DENSE_SHAPE = (20_000, 100_000)  # 8 GB of float32
SPARSE_SHAPE, DRAWS = (260_000, 20_000), 2_000  # 2 GB of values and indices
#: The chunk shape for a matrix of n samples × p features, and whether it is stored transposed.
DENSE_LAYOUTS = {
    "contiguous": (lambda n, p: None, False),
    "square chunks": (lambda n, p: (min(n, 256), min(p, 256)), False),
    "one row per chunk": (lambda n, p: (1, p), False),
    "one column per chunk": (lambda n, p: (n, 1), False),
    "features in rows": (lambda n, p: None, True),
}
SPARSE_LAYOUT = "CSR h5ad"
#: Features whose scores are checked against SciPy.
CHECKED = 5
#: The time to fill the page cache with a spill file varies from run to run.
RUNS = 3


def write_dense(path, layout, shape):
    """Write normal values. Return the number of cells, and the first few columns."""
    import h5py

    chunks_of, transposed = DENSE_LAYOUTS[layout]
    chunks, random = chunks_of(*shape), np.random.default_rng(0)
    by_columns = transposed or chunks == (shape[0], 1)
    lines, length = shape[::-1] if by_columns else shape
    # Each band is another window on one pool of random values, which saves drawing billions.
    pool = random.standard_normal(512 * length, np.float32) + np.float32(8)
    with h5py.File(path, "w") as file:
        node = file.create_dataset("X", shape[::-1] if transposed else shape, "f4", chunks=chunks)
        for start in range(0, lines, 256):
            count, offset = min(256, lines - start), random.integers(256 * length)
            band = pool[offset : offset + count * length].reshape(count, length)
            if by_columns and not transposed:
                for column, values in enumerate(band, start):
                    node.id.write_direct_chunk((0, column), values)
            else:
                node[start : start + count] = band
        return node.size, node[:CHECKED].T if transposed else node[:, :CHECKED]


def write_sparse(path, shape):
    """Write logarithms of scaled counts. Return how many are stored, and the first few columns."""
    import anndata
    import h5py

    from benchmarks.workloads import zipf_counts

    random, columns = np.random.default_rng(0), []
    pool = zipf_counts(min(shape[0], 10_000), shape[1], DRAWS)
    anndata.AnnData(shape=shape).write_h5ad(path)
    with h5py.File(path, "r+") as file:
        for start in range(0, shape[0], pool.shape[0]):
            band = pool[random.permutation(pool.shape[0])[: shape[0] - start]]
            scale = random.lognormal(1.5, 0.3, band.shape[0]).astype(np.float32)
            band.data = np.log1p(band.data * scale.repeat(np.diff(band.indptr)))
            columns.append(band[:, :CHECKED].toarray())
            if start:
                anndata.io.sparse_dataset(file["X"]).append(band)
            else:
                anndata.io.write_elem(file, "X", band, dataset_kwargs={"chunks": (1 << 16,)})
        return len(file["X/data"]), np.concatenate(columns)


def labels(samples):
    return np.random.default_rng(1).permutation(np.arange(samples) % 2)


def peak_memory():
    """Linux lets `ru_maxrss` start from the parent's peak, so its own figure is used there."""
    status = Path("/proc/self/status")
    if status.exists():
        return 1024 * int(status.read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def rank_here(layout, memory, *paths):
    """Rank a tiny file, which loads the code, and then the real one."""
    import fastfs

    features_in = "rows" if DENSE_LAYOUTS.get(layout, (None, False))[1] else None
    warnings.simplefilter("ignore", fastfs.FastfsWarning)  # The tiny file has rare features.
    peaks = []
    for path in paths:
        start = time.perf_counter()
        with fastfs.open(path, features_in=features_in) as data:
            ranking = fastfs.rank(data, labels(data.shape[0]), memory=memory, threads=THREADS)
        size = sum(ranking[column].nbytes for column in ranking.columns)
        seconds = time.perf_counter() - start
        peaks.append(peak_memory())
    scores = {name: ranking[name][:CHECKED].tolist() for name in ("t", "auc")}
    print(json.dumps({"seconds": seconds, "peaks": peaks, "result": size, **scores}))


def write(path, layout, share):
    """A file with a share of the full size. A dense one shrinks along both axes."""
    if layout == SPARSE_LAYOUT:
        return write_sparse(path, (max(100, round(SPARSE_SHAPE[0] * share)), SPARSE_SHAPE[1]))
    return write_dense(path, layout, tuple(round(n * share**0.5) for n in DENSE_SHAPE))


def measure(folder, layout, share, memory):
    from scipy import stats

    tiny, path = folder / "tiny.h5ad", folder / "large.h5ad"
    write(tiny, layout, 2e-5)
    cells, columns = write(path, layout, share)
    os.sync()  # Or the disk is still busy with the file while it is ranked.
    command = [sys.executable, "-m", __spec__.name, "--child", layout, memory, tiny]
    subprocess.run([*command, tiny], check=True, stdout=subprocess.DEVNULL)  # It may compile.
    runs = [json.loads(subprocess.check_output([*command, path])) for _ in range(RUNS)]
    found = max(runs, key=lambda run: run["peaks"][1])
    found["seconds"], found["slowest"] = (f(run["seconds"] for run in runs) for f in (min, max))
    found |= {"bytes": path.stat().st_size, "cell": found["seconds"] / cells * 1e9}
    path.unlink()

    y = labels(len(columns))
    ones, zeros = columns[y == 1].astype(float), columns[y == 0].astype(float)
    auc = stats.mannwhitneyu(ones, zeros).statistic / len(ones) / len(zeros)
    expected = stats.ttest_ind(ones, zeros).statistic, auc
    np.testing.assert_allclose((found["t"], found["auc"]), expected, rtol=1e-9, atol=1e-12)
    return found


def main(scale, memory, layouts):
    from fastfs.engine.resources import parse_size

    print(f'{hardware()}; memory="{memory}"\n')
    print("| Layout | File | Time | Slowest | Per value | On a tenth | Ratio | Peak | Allowed |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|", flush=True)
    dense = []
    for layout in layouts:
        with tempfile.TemporaryDirectory() as folder:
            tenth, whole = (measure(Path(folder), layout, s, memory) for s in (scale / 10, scale))
        (tiny, peak), growth = whole["peaks"], whole["cell"] / tenth["cell"]
        allowed = parse_size(memory) + tiny + whole["result"]
        dense += [whole["cell"]] * (layout in DENSE_LAYOUTS)
        print(
            f"| {layout} | {whole['bytes'] / 1e9:.2f} GB | {whole['seconds']:.1f} s "
            f"| {whole['slowest']:.1f} s | {whole['cell']:.1f} ns | {tenth['cell']:.1f} ns "
            f"| {growth:.2f}{' (above 1.5)' * (growth > 1.5)} "
            f"| {peak / 1e6:,.0f} MB{' (too much)' * (peak > allowed)} | {allowed / 1e6:,.0f} MB |",
            flush=True,
        )
    if len(dense) > 1:
        print(f"\nThe worst dense layout takes {max(dense) / min(dense):.2f} times the best.")


if __name__ == "__main__":
    every_layout = [*DENSE_LAYOUTS, SPARSE_LAYOUT]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="share of the full file sizes")
    parser.add_argument("--memory", default="512MB", help="the budget")
    parser.add_argument("--layout", action="append", choices=every_layout, help="only this one")
    parser.add_argument("--child", nargs=4, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        rank_here(*options.child)
    else:
        main(options.scale, options.memory, options.layout or every_layout)

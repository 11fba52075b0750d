"""PCA beside scikit-learn, and each extractor on a file four times its memory budget.

python -m benchmarks.extraction [--scale 0.1] [--samples 2000]
"""

import argparse
import multiprocessing
import tempfile
import time
import warnings
from pathlib import Path

import h5py
import numpy as np
from sklearn import decomposition
from threadpoolctl import threadpool_limits

from benchmarks import workloads
from benchmarks.harness import THREADS, Row, best_time, duration, print_rows
from benchmarks.large_files import peak_memory
from fastfs import extract

COMPONENTS, CLASSES = 10, 4
#: A solver is of equal accuracy if no component is further than this from the exact one.
ACCURACY = 1e-3
SOLVERS = [
    {"svd_solver": "full"},
    {"svd_solver": "arpack"},
    {"svd_solver": "randomized"},
    {"svd_solver": "randomized", "n_oversamples": 90, "iterated_power": 0},
]


def distance(found, exact):
    """The largest distance between matching components, up to sign."""
    signs = np.sign((found * exact).sum(1, keepdims=True))
    return np.linalg.norm(found * signs - exact, axis=1).max()


def rows():
    X, _ = workloads.microarray()
    exact = np.linalg.svd(X - X.mean(0, dtype=np.float64), full_matrices=False)[2][:COMPONENTS]
    ours = extract.PCA(COMPONENTS, threads=THREADS)
    assert distance(ours.fit(X).components_, exact) < 1e-9
    peers = {}
    with threadpool_limits(THREADS):
        for options in SOLVERS:
            peer = decomposition.PCA(COMPONENTS, random_state=0, **options)
            if distance(peer.fit(X).components_, exact) < ACCURACY:
                name = ", ".join(f"{key}={value}" for key, value in options.items())
                peers[name] = best_time(lambda peer=peer: peer.fit(X), budget=1, warm=False)
    fastest = min(peers, key=peers.get)
    seconds = best_time(lambda: ours.fit(X))
    peer = f"scikit-learn `PCA({fastest})`"
    yield Row("`PCA(10)`, microarray", seconds, peer, peers[fastest])


def write_file(path, samples, features):
    """Noise, class differences and three heavy-tailed sources, as chunked float32."""
    random = np.random.default_rng(0)
    y = workloads.labels(samples, CLASSES)
    hidden = np.hstack([np.eye(CLASSES)[y], random.laplace(size=(samples, 3))]).astype("f4")
    weights = random.normal(0, 0.2, (hidden.shape[1], features)).astype("f4")
    with h5py.File(path, "w") as file:
        chunks = (min(samples, 100), min(features, 1000))
        X = file.create_dataset("X", (samples, features), "f4", chunks=chunks)
        file["y"] = y
        for start in range(0, samples, 100):
            part = hidden[start : start + 100] @ weights
            X[start : start + 100] = part + random.standard_normal(part.shape, "f4") + 8


def measure(name, count, path, small, memory):
    """In a process of its own: seconds, and peak memory before and after."""
    extractor = getattr(extract, name)(count, threads=THREADS, memory=memory)
    with warnings.catch_warnings(action="ignore"):
        extractor.fit(small, "y")  # Loads the libraries and the kernels.
    before, start = peak_memory() / 1e6, time.perf_counter()
    extractor.fit(path, "y")
    return time.perf_counter() - start, before, peak_memory() / 1e6


def print_from_disk(scale, samples):
    features, memory = round(5e8 * scale / samples), int(512e6 * scale)
    print(f"\n{samples:,} × {features:,} float32 ({2 * scale:g} GB), memory={memory / 1e6:g}MB\n")
    print("| Extractor | Time | Peak RSS | Above the idle process |\n|---|--:|--:|--:|")
    jobs = {"PCA": COMPONENTS, "ICA": 5, "LDA": None, "MMC": None, "OrthogonalCentroid": None}
    with tempfile.TemporaryDirectory() as folder:
        path, small = Path(folder, "large.h5"), Path(folder, "small.h5")
        write_file(path, samples, features)
        write_file(small, 200, 2000)
        for name, count in jobs.items():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, before, peak = pool.apply(measure, (name, count, path, small, memory))
            cells = f"{duration(seconds)} | {peak:,.0f} MB | {peak - before:,.0f} MB"
            print(f"| `{name}({count or ''})` | {cells} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1.0, help="of the file and the budget")
    parser.add_argument("--samples", type=int, default=2000, help="the rows of the file")
    parser.add_argument("--only", choices=["pca", "disk"])
    arguments = parser.parse_args()
    if arguments.only != "disk":
        print_rows(rows())
    if arguments.only != "pca":
        print_from_disk(arguments.scale, arguments.samples)

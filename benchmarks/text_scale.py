"""How the time and memory of counting and ranking words grow with the corpus.

    python -m benchmarks.text_scale [--scale 0.05]

At scale 1 the largest corpus has a million documents and about a million terms. Each step runs in
a fresh process. Its memory is the rise of the resident size at its peak, so this needs Linux.
"""

import argparse
import re
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.stats import chi2_contingency

import fastfs
from benchmarks.harness import THREADS, duration, hardware
from benchmarks.workloads import labels

WORDS_PER_DOCUMENT, CLASSES, MANY_CLASSES, TOP = 50, 20, 300, 20
MARKERS_BUDGET = "512MB"


def write_corpus(path, size):
    """`size` documents of words drawn by Zipf's law from `size` terms."""
    random = np.random.default_rng(0)
    words = np.array([f"w{rank}" for rank in range(size)], object)
    shares = np.cumsum(1 / np.arange(1, size + 1))
    with path.open("w") as file:
        for batch in np.array_split(labels(size, CLASSES), 1 + size // 10_000):
            draws = random.random((len(batch), WORDS_PER_DOCUMENT)) * shares[-1]
            documents = zip(batch, words[np.searchsorted(shares, draws)], strict=True)
            file.writelines(f"c{label}\t{' '.join(drawn)}\n" for label, drawn in documents)


def resident(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measured(call):
    """The call's result, its seconds, and how far it raised the resident size."""
    Path("/proc/self/clear_refs").write_text("5")  # Forget the peak so far.
    before, start = resident("VmRSS"), time.perf_counter()
    result = call()
    return result, time.perf_counter() - start, resident("VmHWM") - before


def count_words(folder):
    (folder / "warm.txt").write_text("a\twarm\nb\tup\n")
    fastfs.open_text(folder / "warm.txt")
    data, *cost = measured(lambda: fastfs.open_text(folder / "corpus.txt"))
    counts = data.read()
    assert counts.sum() == data.shape[0] * WORDS_PER_DOCUMENT
    sparse.save_npz(folder / "counts.npz", counts, compressed=False)
    return counts.shape, counts.nnz, *cost


def rank_words(folder):
    counts = sparse.load_npz(folder / "counts.npz")
    y = labels(counts.shape[0], CLASSES)

    def rank(rows):
        ranking = fastfs.rank(rows, y[: rows.shape[0]], scores="chi2,info_gain", threads=THREADS)
        return ranking.top(TOP), ranking["chi2"]

    rank(counts[:1000])
    (_, chi2), *cost = measured(lambda: rank(counts))
    assert np.isclose(chi2[0], expected_chi2(counts, 0, y), rtol=1e-9)
    return cost


def mark_classes(folder):
    counts = sparse.load_npz(folder / "counts.npz")
    y = labels(counts.shape[0], MANY_CLASSES)
    options = {"scores": "chi2", "top": TOP, "memory": MARKERS_BUDGET, "threads": THREADS}
    fastfs.markers(counts[:1000, :1000], y[:1000], **options)
    found, *cost = measured(lambda: fastfs.markers(counts, y, **options))
    best = found[0].top(1)
    assert np.isclose(best["chi2"].iloc[0], expected_chi2(counts, int(best.index[0]), y == 0))
    return cost


def expected_chi2(counts, term, y):
    present = counts[:, [term]].toarray()[:, 0] > 0
    table = [np.bincount(y[rows], minlength=y.max() + 1) for rows in (present, ~present)]
    return chi2_contingency(table, correction=False).statistic


def alone(step, folder):
    quiet = {"initializer": warnings.simplefilter, "initargs": ("ignore", fastfs.FastfsWarning)}
    with ProcessPoolExecutor(1, get_context("spawn"), **quiet) as pool:
        return pool.submit(step, folder).result()


def cost_cells(seconds, peak, stored):
    return (
        f"{duration(seconds)} ({seconds / stored * 1e9:,.0f} ns) | "
        f"{peak / 1e6:,.0f} MB ({peak / stored:.0f} B)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1.0, help="share of the full size")
    largest = round(1_000_000 * parser.parse_args().scale)
    print(hardware(), "\nIn brackets: for each stored count.\n", sep="\n")
    print("| Documents | Terms | Stored counts | `open_text` | Memory | `rank` | Memory |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for size in (largest // 8, largest // 4, largest // 2, largest):
            write_corpus(folder / "corpus.txt", size)
            (documents, terms), stored, *counting = alone(count_words, folder)
            costs = (cost_cells(*cost, stored) for cost in (counting, alone(rank_words, folder)))
            print(f"| {documents:,} | {terms:,} | {stored:,} | {' | '.join(costs)} |", flush=True)
        seconds, peak = alone(mark_classes, folder)
    print(
        f"\n`markers(top={TOP}, memory={MARKERS_BUDGET!r})` on the largest, with {MANY_CLASSES} "
        f"classes: {duration(seconds)}, {peak / 1e6:,.0f} MB."
    )


if __name__ == "__main__":
    main()

"""Calls at q < 0.05, in noise and with signal: python -m benchmarks.calibration

Each tool compares every class with class 0, or with the rest, at its default settings.
"""

import os
import warnings
from functools import partial

import numpy as np
from scipy import sparse, stats

import fastfs
from benchmarks.cells import annotated
from benchmarks.workloads import real_data


def screen(effect):
    """100 guides of 40 cells, and 2,000 controls. Each guide multiplies 30 of 3,000 genes."""
    random, y = np.random.default_rng(0), np.append([0] * 2000, np.arange(1, 101).repeat(40))
    changed = np.arange(3000) % 100 == np.arange(-1, 100)[:, None]
    rates = np.geomspace(0.002, 2, 3000) * np.where(changed, effect, 1)[y]
    return np.log1p(random.poisson(rates)), y, 0, changed[1:] & (effect != 1)


def skewed():
    """100 classes of 10 against 200 controls, in 3,000 log-normal features."""
    y = np.append([0] * 200, np.arange(1, 101).repeat(10))
    return np.random.default_rng(0).lognormal(0, 1, (len(y), 3000)), y, 0, False


def words():
    """The 8 topics of Reuters R8, shuffled, each against the rest."""
    corpus = fastfs.open_text(path := real_data() / "text/reuters_r8/r8-train-all-terms.txt")
    topics = [line.partition("\t")[0] for line in path.read_text().splitlines()]
    y = np.random.default_rng(0).permutation(np.unique(topics, return_inverse=True)[1])
    return corpus.read().log1p(), y, None, False


def by_fastfs(score, X, y, reference):
    found = fastfs.markers(X, y, scores=score, reference=reference)
    return [ranking[f"{score}_p"] for ranking in found.values()]


def by_scipy(test, X, y, reference):
    def one(label, block):
        return test(block[y == label], block[y != label if reference is None else y == reference])

    classes = [label for label in np.unique(y) if label != reference]
    blocks = (X[:, start : start + 1000].toarray() for start in range(0, X.shape[1], 1000))
    return np.hstack([[one(label, block).pvalue for label in classes] for block in blocks])


def by_scanpy(method, X, y, reference):
    import scanpy

    adata, against = annotated(X, y), "rest" if reference is None else f"{reference:04d}"
    scanpy.tl.rank_genes_groups(adata, "g", method=method, reference=against)
    found = adata.uns["rank_genes_groups"]
    places = {
        name: found["names"][name].astype(int).argsort() for name in found["names"].dtype.names
    }
    return [found["pvals"][name][order] for name, order in places.items()]


def by_illico(X, y, reference):
    from illico import asymptotic_wilcoxon
    from loguru import logger

    logger.disable("illico")
    against = None if reference is None else f"{reference:04d}"
    found = asymptotic_wilcoxon(annotated(X, y), is_log1p=True, group_keys="g", reference=against)
    return found["p_value"].to_numpy().reshape(-1, X.shape[1])[reference is not None :]


TOOLS = {
    "fastfs `auc`": partial(by_fastfs, "auc"),
    "SciPy `mannwhitneyu`": partial(by_scipy, stats.mannwhitneyu),
    "illico": by_illico,
    "scanpy `wilcoxon`": partial(by_scanpy, "wilcoxon"),
    "fastfs `welch`": partial(by_fastfs, "welch"),
    "SciPy's Welch test": partial(by_scipy, partial(stats.ttest_ind, equal_var=False)),
    "scanpy `t-test`": partial(by_scanpy, "t-test"),
}


def calls(tool, X, y, reference, changed):
    p = np.nan_to_num(tool(sparse.csr_matrix(X, dtype=np.float32), y, reference), nan=1)
    called = stats.false_discovery_control(p, axis=1) < 0.05
    false, true = (f"{(called & kind).sum():,}" for kind in (np.logical_not(changed), changed))
    return f"{true} true, {false} false" if np.any(changed) else false


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    os.environ["TQDM_DISABLE"] = "1"
    studies = {"Screen, no effect": screen(1), "Skewed, no effect": skewed()}
    if real_data():
        studies["Shuffled R8"] = words()
    studies["Screen with 3,000 effects"] = screen(4)
    print("| Test |", " | ".join(studies), "|\n|---|" + "--:|" * len(studies))
    for name, tool in TOOLS.items():
        print(f"| {name} |", " | ".join(calls(tool, *each) for each in studies.values()), "|")

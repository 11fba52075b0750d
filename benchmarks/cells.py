"""Single cells: `markers` beside illico, and `HighlyVariable` beside scanpy.

Answers are checked against SciPy, and against scanpy, before anything is timed.
"""

import sys
import tempfile
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scipy import sparse, stats

import fastfs
from benchmarks import peers, workloads
from benchmarks.harness import THREADS, Row, best_time, best_times, print_rows


def counts(cells, genes, draws, seed=0):
    """CSR of Zipf counts, at a log-normal depth near `draws`."""
    random = np.random.default_rng(seed)
    shares = np.cumsum(1 / np.arange(1, genes + 1))
    # A table of quantiles is far quicker to draw from than the shares are to search.
    quantiles = shares.searchsorted((np.arange(1 << 22) + 0.5) / (1 << 22) * shares[-1])
    table = np.random.default_rng(0).permutation(genes).astype(np.int32)[quantiles]
    parts = []
    for start in range(0, cells, 5000):
        depths = random.lognormal(np.log(draws), 0.3, min(5000, cells - start)).astype(np.int32)
        offsets = np.append(0, depths.cumsum()).astype(np.int32)
        drawn = table[random.integers(len(table), size=offsets[-1], dtype=np.int32)]
        for row in np.split(drawn, offsets[1:-1]):
            row.sort()
        part = sparse.csr_matrix((np.ones(len(drawn), "f4"), drawn, offsets), (len(depths), genes))
        part.sum_duplicates()
        parts.append(part)
    return sparse.vstack(parts, format="csr")


def normalised(X):
    """Scaled to 10,000 counts a cell, and log1p."""
    factors = 1e4 / np.asarray(X.sum(axis=1), np.float32).ravel()
    values = np.log1p(X.data * factors.repeat(np.diff(X.indptr)))
    return sparse.csr_matrix((values, X.indices, X.indptr), X.shape)


def annotated(X, y):
    import anndata
    import pandas as pd

    obs = pd.DataFrame({"g": pd.Categorical([f"{label:04d}" for label in y])})
    return anndata.AnnData(X, obs.set_axis(obs.index.astype(str)))


def check_markers(found, X, y, reference):
    """Hold some classes' AUCs and p-values to SciPy's, for common and rare genes alike."""
    genes = np.argsort(X[:2000].getnnz(axis=0))[np.linspace(0, X.shape[1] - 1, 25).astype(int)]
    dense = X[:, genes].toarray().astype(np.float64)
    for label in list(found)[:: max(len(found) // 4, 1)]:
        own = y == int(label)
        others = dense[~own if reference is None else y == int(reference)]
        u, p = stats.mannwhitneyu(dense[own], others, use_continuity=False, method="asymptotic")
        np.testing.assert_allclose(found[label]["auc"][genes], u / own.sum() / len(others), 1e-12)
        np.testing.assert_allclose(found[label]["auc_p"][genes], np.nan_to_num(p, nan=1), 1e-9)


def markers_row(job, adata, reference, must=None, aim=None, path=None):
    """Both sides give every class's statistic, p-value and means. With `path` both read it."""

    def run():
        data = adata if path is None else path
        found = fastfs.markers(data, "g", scores="auc", reference=reference, threads=THREADS)
        for ranking in found.values():
            ranking["auc_p"]
        return found

    X = adata.X
    check_markers(run(), X, adata.obs["g"].astype(int).to_numpy(), reference)
    theirs = None
    if find_spec("illico"):
        import anndata
        from illico import asymptotic_wilcoxon
        from loguru import logger

        logger.disable("illico")
        options = {"is_log1p": X.data.max() < 20, "reference": reference, "n_threads": THREADS}
        test = partial(asymptotic_wilcoxon, group_keys="g", **options)
        test(adata[:, :300].copy())  # Compiles it.

        def theirs():
            return test(anndata.read_h5ad(path) if path else adata)

    ours, peer = best_times(run, theirs)
    read = best_time(peers.bare_read(X.data, X.indices), 0.3)
    return Row(job, ours, "illico", peer, must, aim, read)


def from_a_file(job, adata, reference):
    with tempfile.TemporaryDirectory() as folder:
        adata.write_h5ad(path := Path(folder, "cells.h5ad"))
        return markers_row(f"{job}, from h5ad", adata, reference, path=path)


def variable_row(adata, flavor, must=None, aim=None):
    selector = fastfs.select.HighlyVariable(2000, flavor=flavor, threads=THREADS)
    selector.fit(adata)
    theirs = None
    if find_spec("scanpy") and (flavor == "seurat" or find_spec("skmisc")):
        import scanpy

        options = {"n_top_genes": 2000, "flavor": flavor, "inplace": False}
        theirs = partial(scanpy.pp.highly_variable_genes, adata, **options)
        scores = theirs()["dispersions_norm" if flavor == "seurat" else "variances_norm"]
        np.testing.assert_allclose(selector.scores_, scores, atol=1e-4)  # scanpy has float32.
    ours, peer = best_times(partial(selector.fit, adata), theirs)
    read = best_time(peers.bare_read(adata.X.data, adata.X.indices), 0.3)
    return Row(f"`HighlyVariable`, {flavor}, cells", ours, "scanpy", peer, must, aim, read)


def cells():
    raw, y = counts(30_000, 20_000, 2_000), workloads.labels(30_000, 20)
    adata = annotated(normalised(raw), y)
    yield markers_row("`markers` against the rest, cells", adata, None, 6, 12)
    yield markers_row("`markers` against one class, cells", adata, "0000", 5, 12)
    yield from_a_file("`markers` against the rest, cells", adata, None)
    yield markers_row("`markers` against the rest, raw counts", annotated(raw, y), None)
    yield variable_row(adata, "seurat", 4, 10)
    yield variable_row(annotated(raw, y), "seurat_v3")


def screen():
    y = np.random.default_rng(1).permutation(np.append([0] * 2000, 1 + np.arange(38_000) % 1000))
    adata = annotated(normalised(counts(40_000, 4_000, 1_500)), y)
    yield markers_row("`markers` against controls, screen", adata, "0000", 6, 15)
    yield from_a_file("`markers` against controls, screen", adata, "0000")


GROUPS = {group.__name__: group for group in (cells, screen)}


def rows(names=GROUPS):
    warnings.simplefilter("ignore")
    for name in names:
        yield from GROUPS[name]()


if __name__ == "__main__":
    print_rows(rows(sys.argv[1:] or GROUPS))

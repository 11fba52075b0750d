"""Single cells: `markers` beside illico, and `HighlyVariable` beside scanpy.

Answers are checked against SciPy, and against scanpy, before anything is timed.
"""

import sys
import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy import sparse, stats

import fastfs
from benchmarks import workloads
from benchmarks.harness import THREADS, Row, best_times, print_rows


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
        sides = dense[own], others
        a, b = (np.expm1(side).mean(axis=0) + 2 / sum(map(len, sides)) for side in sides)
        np.testing.assert_allclose(found[label]["log2fc"][genes], np.log2(a / b), atol=1e-9)


def markers_row(job, adata, reference, floor=None, scores=("auc",)):
    """Both sides give every class's statistic, p-value and fold change."""

    def run(**options):
        options |= {"scores": scores, "reference": reference, "threads": THREADS}
        found = fastfs.markers(adata, "g", **options)
        for ranking in found.values():
            for score in scores:
                ranking[f"{score}_p"]
        return found

    X = adata.X
    check_markers(run(p_values="textbook"), X, adata.obs["g"].astype(int).to_numpy(), reference)
    theirs = None
    if find_spec("illico"):
        from illico import asymptotic_wilcoxon
        from loguru import logger

        logger.disable("illico")
        options = {"is_log1p": X.data.max() < 20, "reference": reference, "n_threads": THREADS}
        test = partial(asymptotic_wilcoxon, group_keys="g", **options)
        test(adata[:, :300].copy())  # Compiles it.
        theirs = partial(test, adata)

    ours, peer = best_times(run, theirs)
    return Row(job, ours, "illico" + ", AUC alone" * (len(scores) > 1), peer, floor)


def batches_row(adata, donors=10):
    """Beside the same call without batches. Some AUCs are first held to SciPy's in each batch."""
    y = adata.obs["g"].to_numpy()
    batch = np.random.default_rng(2).integers(donors, size=len(y))

    def run(**options):
        found = fastfs.markers(adata, "g", scores="auc", threads=THREADS, **options)
        return [(ranking["auc"], ranking["auc_p"]) for ranking in found.values()]

    dense, wins, pairs = adata.X[:, :25].toarray().astype(np.float64), 0, 0
    for rows in batch == np.arange(donors)[:, None]:
        own, others = dense[rows & (y == "0000")], dense[rows & (y != "0000")]
        wins += stats.mannwhitneyu(own, others).statistic / (rows.sum() + 1)
        pairs += len(own) * len(others) / (rows.sum() + 1)
    np.testing.assert_allclose(run(batch=batch)[0][0][:25], wins / pairs, 1e-12)
    ours, plain = best_times(partial(run, batch=batch), run)
    return Row(f"`markers` by `auc` within {donors} batches, cells", ours, "without", plain, 0.5)


def variable_row(adata):
    import scanpy

    ours = partial(fastfs.select.HighlyVariable(2000, threads=THREADS).fit, adata)
    theirs = partial(scanpy.pp.highly_variable_genes, adata, n_top_genes=2000, inplace=False)
    expected = theirs()["dispersions_norm"]
    np.testing.assert_allclose(ours().scores_, expected, atol=1e-4)  # scanpy has float32.
    seconds, peer = best_times(ours, theirs)
    return Row("`HighlyVariable`, cells", seconds, "scanpy", peer)


def cells():
    adata = annotated(normalised(counts(30_000, 20_000, 2_000)), workloads.labels(30_000, 20))
    yield markers_row("`markers` by `auc`, cells", adata, None, 4)
    yield markers_row("`markers` by `auc` against one class, cells", adata, "0000", 4)
    yield markers_row("`markers` by `auc` and `welch`, cells", adata, None, scores=("auc", "welch"))
    yield batches_row(adata)
    yield variable_row(adata)


def screen():
    y = np.random.default_rng(1).permutation(np.append([0] * 2000, 1 + np.arange(38_000) % 1000))
    adata = annotated(normalised(counts(40_000, 4_000, 1_500)), y)
    yield markers_row("`markers` by `auc`, screen", adata, "0000", 4)


GROUPS = {group.__name__: group for group in (cells, screen)}


def rows(names=GROUPS):
    warnings.simplefilter("ignore")
    for name in names:
        yield from GROUPS[name]()


if __name__ == "__main__":
    print_rows(rows(sys.argv[1:] or GROUPS))

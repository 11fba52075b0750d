"""`HighlyVariable` chooses scanpy's genes."""

from functools import partial

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline

import fastfs
from fastfs.data.blocks import frozen
from fastfs.prepare import Standardize
from fastfs.select import HighlyVariable, Stable
from fastfs_kernels.moments.variability import add_powers

COLUMNS = {"seurat": "dispersions_norm", "seurat_v3": "variances_norm"}


def cells(flavor, dtype=np.float64):
    random = np.random.default_rng(0)
    shapes = random.uniform(0.2, 5, 600)
    rates = random.gamma(shapes, random.lognormal(-0.5, 1.2, 600) / shapes, (400, 600))
    X = random.poisson(rates * random.lognormal(0, 0.3, (400, 1))).astype(np.float64)
    X[:, 5] = 0
    if flavor == "seurat":
        X = np.log1p(1e4 * X / X.sum(axis=1, keepdims=True))
    obs = pd.DataFrame({"batch": pd.Categorical(random.choice(list("abc"), 400))}).rename(str)
    return anndata.AnnData(sparse.csr_matrix(X, dtype=dtype), obs)


@pytest.mark.slow
@pytest.mark.parametrize("batch", [None, "batch"])
@pytest.mark.parametrize("flavor", COLUMNS)
def test_the_genes_and_scores_are_scanpys(scanpy, flavor, batch):
    adata = cells(flavor)
    ours = HighlyVariable(80, flavor=flavor, batch=batch).fit(adata)
    theirs = partial(scanpy.pp.highly_variable_genes, n_top_genes=80, flavor=flavor)
    theirs(adata, batch_key=batch)
    scores = adata.var[COLUMNS[flavor]]
    if batch and flavor == "seurat_v3":
        # scanpy 1.13's scores with batch_key differ by 0.4% from its own for each batch alone.
        parts = (adata[adata.obs[batch] == name].copy() for name in "abc")
        scores = np.mean([theirs(part, inplace=False)["variances_norm"] for part in parts], axis=0)
    np.testing.assert_allclose(ours.scores_, scores, rtol=1e-6, atol=1e-6)
    assert list(ours.get_support()) == list(adata.var["highly_variable"])
    if batch:
        assert list(ours.n_batches_) == list(adata.var["highly_variable_nbatches"])
    if flavor == "seurat_v3":
        assert adata.var["highly_variable_rank"].iloc[ours.order_].is_monotonic_increasing


def test_a_layer_has_the_recorded_base_of_logarithm(tmp_path):
    natural, adata = cells("seurat"), cells("seurat_v3")
    adata.layers["log2"], adata.uns["log1p"] = natural.X / np.log(2), {"base": 2}
    adata.write_h5ad(tmp_path / "cells.h5ad")
    expected = HighlyVariable(80).fit(natural).scores_
    for source in (adata, tmp_path / "cells.h5ad"):
        with fastfs.open(source, key="log2") as layer:
            np.testing.assert_allclose(HighlyVariable(80).fit(layer).scores_, expected, atol=1e-9)


@pytest.mark.parametrize("layout", ["csr", "csc", "dense"])
@pytest.mark.parametrize("flavor", COLUMNS)
def test_a_file_under_a_small_budget_gives_the_same(flavor, layout, tmp_path):
    adata = cells(flavor, np.float32)
    expected = HighlyVariable(80, flavor=flavor, batch="batch", threads=1).fit(adata)
    adata.X = adata.X.toarray() if layout == "dense" else adata.X.asformat(layout)
    adata.write_h5ad(tmp_path / "cells.h5ad")
    found = HighlyVariable(80, flavor=flavor, batch="batch", memory="1MB")
    found.fit(tmp_path / "cells.h5ad")
    np.testing.assert_allclose(found.scores_, expected.scores_, rtol=1e-9, atol=1e-9)
    assert set(found.order_) == set(expected.order_)


def test_values_that_a_flavour_cannot_use_are_refused():
    logs = cells("seurat")
    with pytest.raises(fastfs.InputError, match="takes raw counts"):
        HighlyVariable(80, flavor="seurat_v3").fit(logs)
    for flavor in ("seurat", "seurat_v3"):
        with pytest.raises(fastfs.InputError, match="looks like scaled values"):
            HighlyVariable(80, flavor=flavor).fit(np.random.default_rng(0).normal(size=(30, 200)))


@pytest.fixture
def batched():
    """A table whose first column is a numeric batch, and whose label follows the gene g20."""
    random, y = np.random.default_rng(0), np.arange(80) % 2
    counts = random.poisson(np.geomspace(2, 20, 60), (80, 60))
    counts[:, 20] = 14 * y + random.poisson(1, 80)
    table = pd.DataFrame(counts).add_prefix("g").assign(y=y)
    table.insert(0, "batch", np.arange(80) // 40)
    return table


@pytest.mark.parametrize("nesting", ["none", "pipeline", "stable"])
def test_evaluate_does_not_count_the_batch_as_a_feature(batched, nesting):
    selector = HighlyVariable(1, "seurat_v3", batch="batch")
    if nesting == "pipeline":
        selector = make_pipeline(selector, "passthrough", Standardize())
    elif nesting == "stable":
        selector = Stable(selector, n_pairs=2)
    result = fastfs.evaluate(batched, "y", selector, ks=[1], cv=2)
    assert {result.names[j] for fold in result.chosen[0] for j in fold} == {"g20"}
    assert result.tuned_error == 0


@pytest.mark.parametrize("batch", ["none", "named", "array"])
def test_stable_resamples_variable_genes(batched, batch):
    table = batched if batch == "named" else batched.drop(columns="batch")
    given = {"none": None, "named": "batch", "array": batched["batch"].to_numpy()}[batch]
    stable = Stable(HighlyVariable(1, "seurat_v3", given), n_pairs=2).fit(table, "y")
    assert list(stable.get_feature_names_out()) == ["g20"]


@pytest.mark.parametrize(("dtype", "rtol"), [("f4", 2.4e-7), ("f8", 5e-16)])
@pytest.mark.parametrize("largest", [1e-12, 0.5, 20, 79, 300])
def test_logarithms_are_undone_to_their_own_precision(dtype, rtol, largest):
    values = np.random.default_rng(0).uniform(-largest, largest, 1003).astype(dtype)
    sums, line = np.zeros((1, 1003, 2)), (np.arange(1003, dtype="i4"), np.array([0, 1003]))
    arrays = tuple(map(frozen, (values, *line)))
    add_powers(arrays, frozen(np.zeros(1, "i4")), 1.0, None, sums)
    np.testing.assert_allclose(sums[0, :, 0], np.expm1(values.astype("f8")), rtol=rtol)
    np.testing.assert_array_equal(sums[..., 1], sums[..., 0] ** 2)

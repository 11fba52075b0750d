"""The columns that models get for categories and gaps, against pandas."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastfs
from fastfs.data.blocks import to_dense
from fastfs.data.categorical_features import with_coded_categories
from fastfs.engine.resources import Resources
from fastfs.learners.encoding import Encoding

AMPLE, TIGHT = Resources.of(1), Resources.of(1, "200KB")


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": random.normal(size=3000),
            "town": random.choice(["a", "b", "c"], 3000, p=[0.2, 0.6, 0.2]),
            "pay": random.normal(size=3000),
            "smokes": random.random(3000) < 0.3,
            "empty": np.nan,
        }
    )
    table.loc[::7, "pay"] = table.loc[::5, "town"] = np.nan
    return table


@pytest.mark.parametrize("resources", [AMPLE, TIGHT])
def test_the_columns_are_learnt_from_the_training_samples_alone(table, resources):
    table.loc[2000::9, "town"] = "unseen"
    dataset = with_coded_categories(table)
    encoding = Encoding.of(dataset.take_samples(slice(2000)), resources)
    expected = {
        "age": table.age,
        "town=a": table.town == "a",
        "town=c": table.town == "c",
        "town is missing": table.town.isna(),
        "pay": table.pay.fillna(table.pay[:2000].mean()),
        "pay is missing": table.pay.isna(),
        "smokes=True": table.smokes,
        "empty": 0,
    }
    assert encoding.names(dataset) == list(expected)
    assert encoding.starts.tolist() == [0, 1, 4, 6, 7, 8]
    assert encoding.columns_of([2, 0]).tolist() == [0, 4, 5]
    found = encoding.applied(dataset.take_samples(slice(2000, None)), resources).read()
    np.testing.assert_allclose(found, pd.DataFrame(expected)[2000:].to_numpy(float))
    assert "town=b" in Encoding.of(dataset, resources, every_level=True).names(dataset)


def test_weights_equal_repeated_samples(table):
    weights = np.where(table.town == "c", 5, 1)
    dataset = with_coded_categories(table)
    weighted = Encoding.of(dataset, AMPLE, weights.astype(float))
    repeated = Encoding.of(dataset.take_samples(np.arange(3000).repeat(weights)), AMPLE)
    assert weighted.names(dataset) == repeated.names(dataset)
    np.testing.assert_allclose(weighted.block(dataset.read()), repeated.block(dataset.read()))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("on_disk", [False, True])
def test_each_layout_stays_as_it_is(layout, on_disk, tmp_path):
    X = sparse.random_array((60, 5), density=0.4, rng=0).toarray()
    complete = fastfs.open(layout(X))
    assert Encoding.of(complete, AMPLE).applied(complete, AMPLE) is complete
    X[::4, 1] = np.nan
    dataset = fastfs.open(layout(X))
    if on_disk:
        import anndata

        anndata.AnnData(layout(X)).write_h5ad(tmp_path / "x.h5ad")
        dataset = fastfs.open(tmp_path / "x.h5ad")
    with dataset:
        encoding = Encoding.of(dataset, AMPLE)
        encoded = encoding.applied(dataset, AMPLE)
        assert (encoded.matrix.sparse, encoded.matrix.on_disk) == (dataset.matrix.sparse, on_disk)
        expected = np.insert(np.nan_to_num(X, nan=np.nanmean(X[:, 1])), 2, np.isnan(X[:, 1]), 1)
        np.testing.assert_allclose(to_dense(encoded.read()), expected)
        np.testing.assert_allclose(to_dense(encoding.block(layout(X))), expected)
        ranking = fastfs.rank(encoded, X[:, 0], scores="r", p_values="textbook")
        np.testing.assert_allclose(ranking["r"], np.corrcoef(expected.T)[0])

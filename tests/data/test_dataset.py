"""What a `Dataset` records beside its values, and that views keep it."""

import tracemalloc

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import fastfs
from fastfs.data.blocks import to_dense
from fastfs.data.scale import Scale


def test_views_keep_what_is_recorded():
    frame = pd.DataFrame(np.arange(12.0).reshape(4, 3), columns=list("abc"))
    symbols = pd.DataFrame({"symbol": ["C", "A", "A", "Z"]}, index=list("caaz"))
    dataset = fastfs.open(frame).with_features(symbols).with_scale(Scale("log", 2))
    with pytest.warns(fastfs.FastfsWarning, match="Mind"):
        dataset = dataset.with_library_sizes([10, 20, 30, 40]).with_warning("Mind this.")
    view = dataset.take_samples(np.array([False, True, False, True])).take_features(["a", "c"])
    assert view.features.symbol.to_dict() == {"a": "A", "c": "C"}
    assert view.library_sizes.tolist() == [20, 40]
    assert (str(view.likely_scale()), view.notes) == ("log2(x + 1)", ("Mind this.",))
    assert view.with_library_sizes([1, 2]).library_sizes.tolist() == [1, 2]
    assert dataset.library_sizes.tolist() == [10, 20, 30, 40]


def test_scale_is_guessed_from_the_values():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(0.5, 40, 300), (50, 300)) + 0.0
    logs = np.log1p(counts)
    made = {"counts": counts, "linear": counts / 1.7, "log": logs, "scaled": logs - logs.mean(0)}
    for kind, values in made.items():
        assert fastfs.open(values).likely_scale() == Scale(kind, guessed=True)
    assert fastfs.open(counts > 3).likely_scale() is None


def stored(values, layout, folder):
    if layout in ("dense", "csr", "csc"):
        return values if layout == "dense" else getattr(sparse, f"{layout}_array")(values)
    if layout == "h5ad":
        fastfs.convert(sparse.csr_array(values), folder / "x.h5ad")
        return folder / "x.h5ad"
    with h5py.File(folder / "x.h5", "w") as file:
        file.create_dataset("X", data=values, chunks=(7, 4), compression="gzip")
    return folder / "x.h5"


@pytest.mark.parametrize("layout", ["dense", "csr", "csc", "chunks", "h5ad"])
def test_samples_come_in_the_order_given(layout, tmp_path):
    rng = np.random.default_rng(0)
    values, y = rng.poisson(0.8, (60, 9)) * rng.random((60, 9)), np.arange(60) % 2
    with fastfs.open(stored(values, layout, tmp_path)) as whole:
        dataset = whole.with_annotations(pd.DataFrame({"y": y})).with_library_sizes(values.sum(1))
        for rows in (np.arange(5, 50), rng.permutation(60)[:45], rng.integers(0, 60, 80)):
            view = dataset.take_samples(rows)
            np.testing.assert_array_equal(view, values[rows])
            np.testing.assert_array_equal(view.library_sizes, values[rows].sum(1))
            assert view.sample_names.tolist() == list(map(str, rows))
            np.testing.assert_array_equal(view.take_samples([3, -1, 0]), values[rows[[3, -1, 0]]])
            first, second = (values[rows][y[rows] == code] for code in (1, 0))
            for labels in ("y", y[rows]):
                ranking = fastfs.rank(view, labels, scores=["t", "auc"], memory="300kB")
                np.testing.assert_allclose(ranking["t"], stats.ttest_ind(first, second)[0])
                pairs = len(first) * len(second)
                np.testing.assert_allclose(
                    ranking["auc"], stats.mannwhitneyu(first, second)[0] / pairs
                )


def test_samples_by_name_or_mask():
    dataset = fastfs.open(pd.DataFrame({"x": [0.0, 1, 2]}, index=list("abc")))
    shuffled = pd.Series([True, False, True], index=list("bca"))
    for keep, names in ((["c", "a"], "ca"), ([True, False, True], "ac"), (shuffled, "ab")):
        assert "".join(dataset.take_samples(keep).sample_names) == names
    for keep, cause in (([True, False], "mask has 2"), ([3], "no sample 3"), (["d"], "Unknown")):
        with pytest.raises(fastfs.InputError, match=cause):
            dataset.take_samples(keep)


def test_where_looks_inside_lists_of_labels():
    topics = pd.DataFrame({"topics": [["a", "b"], [], ["b"], ["c"]]})
    dataset = fastfs.open(np.eye(4)).with_annotations(topics)
    assert dataset.where("topics", "b").rows.tolist() == [0, 2]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_array])
def test_reading_a_few_samples_does_not_load_the_rest(tmp_path, form):
    values = np.random.default_rng(0).random((4000, 2000), "f4")
    anndata.AnnData(form(values)).write_h5ad(tmp_path / "atlas.h5ad")
    with fastfs.open(tmp_path / "atlas.h5ad") as data:
        view = data.take_samples([0, 7, 3999])
        assert np.array_equal(to_dense(view.read([5, 2])), values[[0, 7, 3999]][:, [5, 2]])
        tracemalloc.start()
        block = view.read()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert np.array_equal(to_dense(block), values[[0, 7, 3999]])
    assert peak < 0.75 * values.nbytes


def test_annotations_of_a_view_keep_their_types():
    view = fastfs.open(np.eye(4)).take_samples([1, 3])
    columns = pd.DataFrame({"patient": [7, 8], "treated": [True, False]})
    added = view.with_annotations(columns).samples.reset_index(drop=True)
    pd.testing.assert_frame_equal(added, columns)
    with pytest.raises(fastfs.InputError, match="columns has 1 values, but the data has 2"):
        view.with_annotations(columns[:1])


def test_categorical_features_leave_the_feature_annotations():
    obs = pd.DataFrame({"sex": list("fmfm")}, list("abcd"))
    var = pd.DataFrame({"symbol": ["TP53", "MYC"]}, ["g1", "g2"])
    data = fastfs.open(anndata.AnnData(np.eye(4, 2), obs, var), categorical="sex")
    assert list(data.feature_names) == ["g1", "g2", "sex"]
    assert list(data.symbols) == ["TP53", "MYC", ""]

import os
import signal
import subprocess
import sys
import textwrap
import tracemalloc

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastfs
from fastfs import FastfsWarning, InputError
from fastfs.data.blocks import to_dense
from fastfs.data.scale import Scale
from fastfs.data.views import Mapped

random = np.random.default_rng(0)
VALUES = (random.integers(1, 50, (300, 700)) * (random.random((300, 700)) < 0.3)).astype("f4")
FORMS = [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_array]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("options", [{}, {"memory": "400KB"}, {"compression": "gzip"}])
def test_values_survive(tmp_path, form, options):
    path = fastfs.convert(form(VALUES), tmp_path / "x.h5ad", **options)
    written = anndata.read_h5ad(path).X
    assert written.dtype == VALUES.dtype
    assert getattr(written, "format", None) == ("csc" if sparse.issparse(form(VALUES)) else None)
    np.testing.assert_array_equal(to_dense(written), VALUES)
    with fastfs.open(path) as dataset:
        np.testing.assert_array_equal(to_dense(dataset.read()), VALUES)
    assert [file.name for file in tmp_path.iterdir()] == ["x.h5ad"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "values", [np.zeros((3, 2)), np.eye(1, 4, dtype=bool), np.eye(4, 1, dtype="u1")]
)
def test_small_and_empty(tmp_path, form, values):
    path = fastfs.convert(form(values), tmp_path / "x.h5ad")
    np.testing.assert_array_equal(to_dense(anndata.read_h5ad(path).X), values)


@pytest.mark.parametrize("form", FORMS)
def test_views_and_transformed_data(tmp_path, form):
    keep = np.arange(300) % 3 > 0
    view = fastfs.open(form(VALUES)).take_samples(keep).take_features(slice(5, None, 2))
    doubled = view.with_matrix(Mapped(view.matrix, lambda block, *_: block * 2.0, dtype="f4"))
    for dataset, factor in ((view, 1), (doubled, 2)):
        written = anndata.read_h5ad(fastfs.convert(dataset, tmp_path / "x.h5ad", memory="2MB"))
        np.testing.assert_array_equal(to_dense(written.X), factor * VALUES[keep, 5::2])
        assert list(written.obs_names[:3]) == ["1", "2", "4"]
        assert list(written.var_names[:2]) == ["5", "7"]


@pytest.mark.filterwarnings("ignore:.*names are not unique")
def test_names_annotations_and_label(tmp_path):
    obs = pd.DataFrame(
        {
            "text": ["é", None, "NA"],
            "ordered": pd.Categorical(["low", "high", None], ["low", "high"], ordered=True),
            "coded": pd.Categorical([3, 1, 3]),
            "count": pd.array([1, None, 3], "Int64"),
            "flag": pd.array([True, None, False], "boolean"),
            "plain": [True, False, True],
            "dose": [0.5, np.nan, 2.0],
            "mixed": [1, "a", None],
            "day": pd.to_datetime(["2020-01-01", None, "2020-01-01"]),
            "er/pr": ["+", "-", "+"],
            "nothing": [None, None, None],
        },
        index=["007", "nan", "c"],
    )
    source = fastfs.Dataset(
        fastfs.open(np.eye(3)).matrix,
        feature_names=["1-Ma", "x", "x"],
        sample_names=obs.index,
        samples=obs,
        label="er/pr",
    )
    path = fastfs.convert(source, tmp_path / "x.h5ad")
    with fastfs.open(path) as dataset:
        assert (dataset.label, list(dataset.feature_names)) == ("er/pr", ["1-Ma", "x", "x"])
        for found in (dataset.samples, anndata.read_h5ad(path).obs):
            assert list(found.index) == list(obs.index)
            assert found.isna().to_numpy().tolist() == obs.isna().to_numpy().tolist()
            for name in obs:
                assert list(map(str, found[name].dropna())) == list(map(str, obs[name].dropna()))
            assert list(found["ordered"].cat.categories) == ["low", "high"]
            assert found["ordered"].cat.ordered


def test_label_given_as_values_or_as_a_column(tmp_path):
    frame = pd.DataFrame({"a": [1.0, 2, 3], "kind": [0, 1, 0]})
    for y, label, width in ((["u", "v", "u"], "label", 2), ("kind", "kind", 1)):
        with fastfs.open(fastfs.convert(frame, tmp_path / "x.h5ad", y=y)) as dataset:
            assert (dataset.label, dataset.shape[1]) == (label, width)
            assert dataset.samples[label].nunique() == 2


def test_column_names_that_hdf5_cannot_hold(tmp_path):
    names = ["a/b", "a", "a", "_index", "", "/x", "a_", "c/d", "c/d/e"]
    samples = pd.DataFrame([range(9), range(9)], columns=names)
    source = fastfs.Dataset(fastfs.open(np.eye(2)).matrix, samples=samples)
    with pytest.warns(FastfsWarning, match="annotation names"):
        path = fastfs.convert(source, tmp_path / "x.h5ad")
    assert anndata.read_h5ad(path).obs.iloc[0].tolist() == list(range(9))


def test_input_is_never_overwritten(tmp_path):
    path = fastfs.convert(VALUES, tmp_path / "x.h5ad")
    before = path.read_bytes()
    (tmp_path / "link.h5ad").symlink_to(path)
    with h5py.File(tmp_path / "outer.h5", "w") as file:
        file["X"] = h5py.ExternalLink("x.h5ad", "X")
    backed = anndata.read_h5ad(path, backed="r")
    with fastfs.open(path) as dataset, h5py.File(path) as file:
        views = (dataset.take_features([1]), file["X"], backed, tmp_path / "outer.h5")
        for source in (path, str(path), *views):
            for destination in (path, tmp_path / "link.h5ad"):
                with pytest.raises(InputError, match="overwrite the input"):
                    fastfs.convert(source, destination)
    assert path.read_bytes() == before


def test_bad_options(tmp_path):
    with pytest.raises(InputError, match=r"\.h5ad"):
        fastfs.convert(VALUES, tmp_path / "x.csv")
    with pytest.raises(InputError, match="No such file"):
        fastfs.convert(VALUES, tmp_path / "none" / "x.h5ad")
    with pytest.raises(InputError, match="cannot hold the text"):
        fastfs.convert(pd.DataFrame({"a\0b": [1, 2]}), tmp_path / "x.h5ad")
    with pytest.raises(InputError, match="smallest") as refusal:
        fastfs.convert(VALUES, tmp_path / "x.h5ad", memory=1000)
    assert not list(tmp_path.iterdir())
    fastfs.convert(VALUES, tmp_path / "x.h5ad", memory=str(refusal.value).split('"')[1])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.slow
def test_within_the_budget(tmp_path, form):
    anndata.AnnData(form(np.tile(VALUES, (8, 4)))).write_h5ad(tmp_path / "rows.h5ad")
    with fastfs.open(tmp_path / "rows.h5ad") as dataset:
        fastfs.convert(dataset, tmp_path / "x.h5ad", memory="5MB")
        tracemalloc.start()
        fastfs.convert(dataset, tmp_path / "x.h5ad", memory="5MB", threads=4)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 5e6


def convert_in_a_process(path, midway="pass", **options):
    script = f"""
        import os, signal, sys, numpy, fastfs
        from fastfs.data.views import Mapped
        def watch(block, rows, columns):
            if columns.start > 1000:
                {midway}
            return block
        data = fastfs.open(numpy.asfortranarray(numpy.ones((500, 2000))))
        try:
            fastfs.convert(data.with_matrix(Mapped(data.matrix, watch)), sys.argv[1], memory="4MB")
        except fastfs.InputError as error:
            sys.exit(str(error))
    """
    command = [sys.executable, "-c", textwrap.dedent(script), os.fspath(path)]
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
@pytest.mark.slow
def test_killed_midway(tmp_path, name):
    how = getattr(signal, name)
    path = fastfs.convert(VALUES, tmp_path / "x.h5ad")
    before = path.read_bytes()
    assert convert_in_a_process(path, f"os.kill(os.getpid(), {how:d})").returncode == -how
    assert path.read_bytes() == before
    drafts = [file.stat().st_size for file in tmp_path.iterdir() if file != path]
    assert drafts[0] > 1e6 if how == signal.SIGKILL else not drafts


@pytest.mark.parametrize("room", [500, 3_000_000])
@pytest.mark.slow
def test_full_disk(tmp_path, room):
    resource = pytest.importorskip("resource")  # Windows has none.
    path = fastfs.convert(VALUES, tmp_path / "x.h5ad")
    before = path.read_bytes()
    done = convert_in_a_process(
        path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    assert (done.returncode, done.stderr) == (1, f"Cannot write {path}: File too large.\n")
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_library_sizes_and_doubts_about_p_values_are_kept(tmp_path):
    filtered = fastfs.open(VALUES).with_library_sizes(VALUES.sum(1)).take_features([0, 1])
    with fastfs.open(fastfs.convert(filtered, tmp_path / "filtered.h5ad")) as data:
        np.testing.assert_array_equal(data.library_sizes, VALUES.sum(1))
        fastfs.convert(data.with_library_sizes(None), tmp_path / "forgotten.h5ad")
    with fastfs.open(tmp_path / "forgotten.h5ad") as data:
        assert data.library_sizes is None
    gaps = fastfs.open([[1, np.nan], [2, 3], [4, 5], [3, 9]])
    path = fastfs.convert(fastfs.prepare.Impute().fit_transform(gaps), tmp_path / "imputed.h5ad")
    with pytest.warns(FastfsWarning, match="p-values"):
        fastfs.rank(path, [0, 0, 1, 1], scores="t")
    whole = fastfs.convert([[1.5, 2.5], [2, 3], [4, 5], [3, 9]], tmp_path / "whole.h5ad")
    with pytest.warns(FastfsWarning, match="p-values"):
        fastfs.rank([whole, path], [0, 0, 1, 1] * 2, scores="t")


def test_logarithms_need_no_library_sizes(tmp_path):
    logged = fastfs.open(VALUES).with_library_sizes(VALUES.sum(1)).with_scale(Scale("log", 2))
    fastfs.convert(logged, tmp_path / "logged.h5ad")


SIGNALLED = """
import signal, sys, numpy, fastfs
from fastfs.io.hdf5.writing import _Draft
signal.signal(signal.SIGINT, signal.default_int_handler)
write, calls = _Draft.write, []
def signalling(self, data):
    calls.append(None)
    if len(calls) == int(sys.argv[3]):
        signal.raise_signal(int(sys.argv[2]))
    return write(self, data)
_Draft.write = signalling
try:
    fastfs.convert(numpy.ones((4, 100_000)), sys.argv[1])
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.parametrize(
    ("number", "write", "status"),
    [(signal.SIGINT, 1, 130), (signal.SIGINT, 30, 130), (signal.SIGTERM, 3, -signal.SIGTERM)],
)
@pytest.mark.slow
def test_a_signal_during_a_write_leaves_only_the_old_file(tmp_path, number, write, status):
    path = tmp_path / "x.h5ad"
    path.write_text("old")
    command = [sys.executable, "-c", SIGNALLED, path, str(int(number)), str(write)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (status, "")
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")

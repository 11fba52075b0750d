import pickle
from pathlib import Path

import anndata
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import io, sparse

import fastfs
from fastfs import InputError

VALUES = np.array([[1.0, 0], [0, 5], [3, 6]])
GCT = "#1.2\n2\t3\nName\tDescription\ta\tb\tc\nA\tna\t1\t0\t3\nB\tna\t0\t5\t6\n"
GEO = """!Series_title\t"A study"
!Sample_title\t"one"\t"two"
!Sample_characteristics_ch1\t"sex: F"\t"age: 61"
!Sample_characteristics_ch1\t"age: 50"\t""
!series_matrix_table_begin
"ID_REF"\t"GSM1"\t"GSM2"
10\t1.5\tnull
!series_matrix_table_end
"""


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("3 2 1\n# X Y\n0 1 1\n", ["X", "Y", "Y"]),
        ("3 2 1\n#X Y\nY X X\n", ["Y", "X", "X"]),
        ("3 2 1\n# X Y\n2 1 1\n", ["X", "Y", "Y"]),
        ("#numeric\n#dose\n0.5 1 2\n#other\n1 1 2\n", [0.5, 1, 2]),
    ],
)
def test_cls_gives_the_label(saved, text, labels):
    data = fastfs.open(saved(GCT, "x.gct"), samples=saved(text, "x.cls"))
    assert_array_equal(data.read(), VALUES)
    assert list(data.annotation(data.label)) == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [("2 2 1\n# X Y\n0 1\n", "features_in"), ("3 2 1\n# X Y\n0 1\n", "declares 3"), ("0 1", "CLS")],
)
def test_bad_cls(saved, text, message):
    with pytest.raises(InputError, match=message):
        fastfs.open(VALUES, samples=saved(text, "x.cls"))


def test_geo_characteristics_go_by_their_own_names(saved):
    data = fastfs.open(saved(GEO, "x.txt"))
    assert_array_equal(data.read(), [[1.5], [np.nan]])
    expected = {"sex": ["F", "missing"], "age": [50, 61], "title": ["one", "two"]}
    assert data.samples.fillna("missing").to_dict("list") == expected


@pytest.mark.parametrize("text", [GCT, GEO])
def test_a_lost_last_line_is_noticed(saved, text):
    with pytest.raises(InputError, match="again"):
        fastfs.open(saved("\n".join(text.splitlines()[:-1]), "x.txt"))


def test_10x_files_with_a_prefix(saved, tmp_path):
    io.mmwrite(tmp_path / "GSM1_matrix.mtx", sparse.coo_array(VALUES.T))
    assert fastfs.open(tmp_path / "GSM1_matrix.mtx").shape == (2, 3)
    saved("E1\tA\nE2\tB\n", "GSM1_genes.tsv")
    with pytest.raises(InputError, match="barcodes"):
        fastfs.open(tmp_path)
    saved("a\nb\nc\n", "GSM1_barcodes.tsv")
    data = fastfs.open(tmp_path)
    assert_array_equal(data.read().toarray(), VALUES)
    assert list(data.feature_names) == ["A", "B"]
    assert list(fastfs.open(tmp_path, feature_names="id").feature_names) == ["E1", "E2"]


@given(st.sampled_from(["<f4", ">f8", "<f2", "?"]), st.sampled_from([7, 5000]), st.data())
def test_any_rectangle_of_a_npy_file(tmp_path_factory, dtype, width, data):
    values = np.random.default_rng(0).integers(0, 9, (70, width)).astype(dtype)
    values = values.T if data.draw(st.booleans()) else values
    path = tmp_path_factory.getbasetemp() / "x.npy"
    np.save(path, values)
    edges = (st.lists(st.integers(0, n), min_size=2, max_size=2, unique=True) for n in values.shape)
    rows, columns = (slice(*sorted(data.draw(edge))) for edge in edges)
    matrix = pickle.loads(pickle.dumps(fastfs.open(path).matrix))
    assert_array_equal(matrix.read(rows, columns), values[rows, columns])


def test_a_npy_file_that_shrinks(tmp_path):
    np.save(tmp_path / "x.npy", VALUES)
    data = fastfs.open(tmp_path / "x.npy", features_in="rows")
    assert_array_equal(data.read(), VALUES.T)
    (tmp_path / "x.npy").write_bytes(b"")
    with pytest.raises(InputError, match="truncated"):
        data.read()


def test_named_arrays(tmp_path):
    np.savez(tmp_path / "x.npz", counts=VALUES, y=list("aba"), feature_names=["u", "v"])
    cells = {"Y": np.array(list("aba"), object), "feature_names": ["u", "v"]}
    io.savemat(tmp_path / "x.mat", {"X": VALUES, "other": VALUES, **cells})
    for name in ("x.npz", "x.mat"):
        data = fastfs.open(tmp_path / name)
        assert_array_equal(data.read(), VALUES)
        assert (list(data.annotation(data.label)), data.feature_names[1]) == (list("aba"), "v")
    np.savez(tmp_path / "x.npz", X=VALUES.T, y=[0, 1, 0])
    with pytest.raises(InputError, match="features_in"):
        fastfs.open(tmp_path / "x.npz").annotation("y")
    np.savez(tmp_path / "x.npz", a=VALUES, b=VALUES)
    with pytest.raises(InputError, match="key="):
        fastfs.open(tmp_path / "x.npz")
    np.savez(tmp_path / "x.npz", X=np.array([[{}]]))
    with pytest.raises(InputError, match="Python objects"):
        fastfs.open(tmp_path / "x.npz")


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr"])
def test_sparse_npz(tmp_path, layout):
    sparse.save_npz(tmp_path / "x.npz", sparse.csr_array(VALUES).asformat(layout))
    assert_array_equal(fastfs.open(tmp_path / "x.npz").read().toarray(), VALUES)


@pytest.mark.parametrize("first", [0, 1])
def test_svmlight(saved, first):
    text = f"# note\n+1 {first}:1\n-1 {first + 1}:5\n+1 {first}:3 {first + 1}:6\n"
    data = fastfs.open(saved(text, "no_suffix"))
    assert_array_equal(data.read().toarray(), VALUES)
    assert (list(data.annotation(data.label)), data.feature_names[0]) == ([1, -1, 1], str(first))


def test_objects_in_memory_take_the_same_options():
    cells = anndata.AnnData(VALUES, layers={"twice": 2 * VALUES})
    assert_array_equal(fastfs.open(cells, key="twice").read(), 2 * VALUES)
    data = fastfs.open(sparse.csr_array(VALUES.T), features_in="rows", feature_names=["u", "v"])
    assert_array_equal(data.read(["v"]).toarray(), VALUES[:, 1:])
    renamed = fastfs.open(data, feature_names=["p", "q"])
    assert (data.feature_names[0], renamed.feature_names[0]) == ("u", "p")


@pytest.mark.parametrize("name", ["peaks.tsv", "peaks.bed"])
def test_peaks_are_named_by_their_region(saved, tmp_path, name):
    io.mmwrite(tmp_path / "matrix.mtx", sparse.coo_array(VALUES.T))
    saved("a\nb\nc\n", "barcodes.tsv")
    saved("chr1\t100\t600\nchrX\t5\t90\n", name)
    for options in ({}, {"feature_names": name}):
        data = fastfs.open(tmp_path, **options)
        assert list(data.feature_names) == ["chr1:100-600", "chrX:5-90"]
        assert data.feature_annotation_names == []


def test_a_lack_of_memory_is_not_called_damage(tmp_path, monkeypatch):
    def too_large(*_, **__):
        raise MemoryError

    io.mmwrite(tmp_path / "x.mtx", sparse.coo_array(VALUES))
    io.savemat(tmp_path / "x.mat", {"X": VALUES})
    monkeypatch.setattr(io, "mmread", too_large)
    monkeypatch.setattr("fastfs.io.readers.matlab._LOAD_MATLAB", "raise MemoryError")
    for name in ("x.mtx", "x.mat"):
        with pytest.raises(InputError, match="needs more memory than is available"):
            fastfs.open(tmp_path / name)


@pytest.mark.parametrize("key", [None, "dense"])
def test_matlab_7_3(key):
    with fastfs.open(Path(__file__).with_name("written") / "matlab73.mat", key=key) as data:
        assert_array_equal(np.asarray(pickle.loads(pickle.dumps(data))), VALUES)
        assert data.matrix.sparse == (key is None)
        assert [*data.sample_names, *data.feature_names] == ["a1", "b", "c3", "TP53", "MYC"]
        assert list(data.annotation(data.label)) == [2, 1, 2]


def test_a_file_of_version_7_3_that_matlab_wrote():
    """SciPy ships one vector in both versions, but reads only the older."""
    folder = Path(io.matlab.__file__).with_name("tests") / "data"
    if not folder.is_dir():
        pytest.skip("This build of SciPy has no test data")
    expected = io.loadmat(folder / "testdouble_7.4_GLNX86.mat")["testdouble"]
    with fastfs.open(folder / "testhdf5_7.4_GLNX86.mat", key="testdouble") as data:
        assert_array_equal(data.read(), expected)


@pytest.mark.parametrize("names", ["GSM2,GSM1", "two,one", "lib_b,lib_a"])
def test_a_series_matrix_is_the_sheet_of_its_counts(saved, names):
    series = GEO.replace("10\t1.5\tnull\n", "").replace(
        "!Sample_title",
        '!Sample_geo_accession\t"GSM1"\t"GSM2"\n!Sample_description\t"RNA"\t"RNA"\n'
        '!Sample_description\t"Library name: lib_a"\t"Library name: lib_b"\n!Sample_title',
    )
    data = fastfs.open(saved(f"gene,{names}\nA,1,2\nB,3,4\n"), samples=saved(series, "x.txt"))
    assert_array_equal(data.read(), [[1, 3], [2, 4]])
    assert data.samples[["age", "title"]].to_dict("list") == {
        "age": [61, 50],
        "title": ["two", "one"],
    }


def test_a_series_matrix_from_geo_as_a_sheet(real_data):
    sheet = real_data / "formats/geo/GSE51280_series_matrix.txt.gz"
    series = fastfs.open(sheet)
    data = fastfs.open(series.read()[::-1], sample_names=series.sample_names[::-1], samples=sheet)
    assert data.samples.iloc[::-1].equals(series.samples)

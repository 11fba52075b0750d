"""A damaged file gives a result or an InputError, never anything else."""

import gzip
import io
import tarfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import fastfs
from tests import expect

X = np.array([[1.5, 0], [0, 5], [3, 6]])
FRAME = pd.DataFrame({"id": list("abc"), "label": list("xyx"), "u": X[:, 0], "v": X[:, 1]})
TABLE = FRAME.to_csv(index=False).encode()


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def archive(buffer):
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name in ("a/1", "b/2"):
            member = tarfile.TarInfo(name)
            member.size = 9
            tar.addfile(member, io.BytesIO(b"some text"))


MATRICES = {
    "x.csv": TABLE,
    "x.csv.gz": gzip.compress(TABLE, mtime=0),
    "x.txt": b"Title\n\ngene;Length;a;b\nA;10;1,5;2\nB;20;1.000,5;\nTotal;30;1002;2\n",
    "x.xlsx": written(FRAME.to_excel),
    "x.parquet": FRAME.to_parquet(),
    "x.gct": b"#1.3\n2\t2\t1\t1\nid\tk\ta\tb\nsex\tna\tF\tM\nA\tx\t1\t2\nB\ty\t3\t4\n",
    "geo.txt": b'!Sample_characteristics_ch1\t"k: 1"\t"k: 2"\n!series_matrix_table_begin\n'
    b'"ID_REF"\t"a"\t"b"\n1\t2\t3\n!series_matrix_table_end\n',
    "x.mtx": written(lambda file: scipy.io.mmwrite(file, sparse.coo_array(X))),
    "x.npy": written(lambda file: np.save(file, X)),
    "x.npz": written(lambda file: np.savez(file, X=X, y=[0, 1, 0])),
    "sparse.npz": written(lambda file: sparse.save_npz(file, sparse.csr_array(X))),
    "x.svm": b"+1 1:0.5 3:2\n-1 2:1\n",
}
SHEETS = {"sheet.csv": TABLE, "x.cls": b"3 2 1\n# A B\n0 1 0\n", "n.cls": b"#numeric\n#a\n1 2 3\n"}
TEXTS = {
    "lines.txt": b"a\tone two\nb\tthree\n",
    "text.csv": b'label,text\na,"one, two"\nb,three\n',
    "text.tsv": b"label\ttext\na\tone two\nb\tthree\n",
    "x.jsonl": b'{"label": 1, "text": "one two"}\n{"label": null, "text": "three"}\n',
    "x.tar": written(archive)[:2560],
}
FILES = MATRICES | SHEETS | TEXTS

PIECES = [b"", b"\n", b"\t", b",", b";", b'"', b" ", b"#", b"-", b"0", b"9" * 9, b"NA", b"inf"]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 9999),
        st.sampled_from([0, 1, 1, 1, 4, 12, 10**6]),
        st.sampled_from(PIECES) | st.binary(min_size=1, max_size=1),
    ),
    min_size=1,
    max_size=4,
)


def read(path, features_in):
    if path.name in TEXTS:
        data = fastfs.open_text(path)
    elif path.name in SHEETS:
        data = fastfs.open(X, sample_names=list("abc"), samples=path)
    else:
        data = fastfs.open(path, features_in=features_in)
    if max(data.shape) < 10_000:
        assert data.read().shape == (len(data.samples), len(data.feature_names))


@pytest.mark.parametrize("name", FILES)
@given(edits=EDITS, features_in=st.sampled_from([None, "rows"]))
@pytest.mark.slow
@expect.warnings_of(".*")  # Damage may rightly draw any warning of ours, but none of a library's.
def test_damaged_files(tmp_path_factory, name, edits, features_in):
    content = bytearray(FILES[name])
    for place, length, piece in edits:
        start = place % (len(content) + 1)
        content[start : start + length] = piece
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(content)
    with suppress(fastfs.InputError):
        read(path, features_in)


@pytest.mark.parametrize("place", [176, 185, 200])
def test_a_damaged_matlab_file_does_not_crash(saved, place):
    content = bytearray(written(lambda file: scipy.io.savemat(file, {"X": sparse.csc_array(X)})))
    content[place] = 0xEE  # A type code, a row index and so on.
    with pytest.raises(fastfs.InputError):
        fastfs.open(saved(bytes(content), "x.mat")).read()

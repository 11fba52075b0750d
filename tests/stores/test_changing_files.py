"""Files that are replaced, linked to or spread over others give the right values or an error."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastfs
from fastfs import InputError

VALUES = np.arange(1.0, 25).reshape(6, 4)


def test_a_replaced_npy_file_is_an_error(tmp_path):
    np.save(tmp_path / "a.npy", VALUES), np.save(tmp_path / "b.npy", -VALUES)
    data = fastfs.open(tmp_path / "a.npy")
    (tmp_path / "b.npy").replace(tmp_path / "a.npy")
    with pytest.raises(InputError, match=r"a\.npy.*changed"):
        data.read()


def plain(path):
    path.parent.mkdir(exist_ok=True)
    with h5py.File(path, "w") as file:
        file["X"] = VALUES


def virtual(path, source):
    layout = h5py.VirtualLayout(VALUES.shape, "f8")
    layout[:] = h5py.VirtualSource(source, "X", VALUES.shape)
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("X", layout)
    return path


@pytest.mark.parametrize(
    ("source", "useless", "found"),
    [("parts/a.h5", "a.h5", "parts/a.h5"), ("{}/gone/a.h5", "parts/a.h5", "a.h5")],
    ids=["relative", "absolute"],
)
def test_the_error_says_where_hdf5_will_find_a_source(tmp_path, source, useless, found):
    path = virtual(tmp_path / "all.h5", source.format(tmp_path))
    plain(tmp_path / useless)
    with pytest.raises(InputError) as refusal:
        fastfs.open(path)
    assert str(refusal.value).endswith(f"Put that file at {tmp_path / found}.")
    plain(tmp_path / found)
    with fastfs.open(path) as data:
        assert_array_equal(data.read(), VALUES)


def test_sources_lie_beside_the_target_of_a_link(tmp_path):
    plain(tmp_path / "store/a.h5")
    (tmp_path / "link.h5").symlink_to(virtual(tmp_path / "store/all.h5", "a.h5"))
    with fastfs.open(tmp_path / "link.h5") as data:
        assert_array_equal(data.read(), VALUES)

"""The pieces that Dask's workers exchange hold exactly the values of their rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from fastfs.data.blocks import to_dense
from fastfs.data.matrix import in_memory
from fastfs.engine import exchange

COUNTS = np.random.default_rng(0).poisson(np.geomspace(0.01, 3, 30), (700, 30))
VALUES = {
    "counts": COUNTS.astype("f4"),
    "deep counts": COUNTS * 300.0,
    "beyond floats": COUNTS * (2**55 + 1),
    "negative": -COUNTS.astype("i2"),
    "fractions": np.log1p(COUNTS),
    "gaps": np.select([COUNTS == 3, COUNTS == 4], [np.nan, np.inf], COUNTS),
    "presence": COUNTS > 0,
}


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kind", VALUES)
def test_bands_have_the_values_of_the_ranges(kind, storage):
    values = VALUES[kind].copy()
    values[255:260] = values[:, 7:9] = 0
    matrix, bands = in_memory(storage(values)), [slice(0, 7), slice(7, 9), slice(9, 30)]
    ranges = slice(0, 255), slice(255, 260), slice(260, 700)
    rows = [exchange.pieces_of(matrix.read(each, slice(0, 30)), bands) for each in ranges]
    blocks = [
        block for band in np.concatenate(rows).T for block in exchange.joined(band, matrix, 8000)
    ]
    assert len(blocks) > 3 if matrix.sparse else len(blocks) == 3
    assert_array_equal(np.hstack([to_dense(block) for block in blocks]), values, strict=True)

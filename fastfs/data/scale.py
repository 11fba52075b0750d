"""The scale of a matrix's values: counts, logarithms or standardised."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.blocks import to_dense
from fastfs.data.matrix import Matrix

#: The samples, the features and the values that are enough to guess a scale from.
_SAMPLE_ROWS, _SAMPLE_COLUMNS, _SAMPLE_CELLS = 32, 30_000, 250_000
#: The most stored cells that are read for them, where the chunks allow.
_READ_CELLS = 2_000_000
#: No logarithm of a count or an intensity is larger: 2 ** 45 is 3.5e13.
_LARGEST_LOG = 45


@dataclass(frozen=True)
class Scale:
    """What the values of a dataset are.

    Parameters
    ----------
    kind : {"counts", "linear", "log", "scaled"}
        Raw counts; other amounts that are not logged, such as TPM; ``log(x + offset)``; or values
        that were centred or standardised.
    base : float, optional
        The base of the logarithm, where it is known.
    offset : float, default 1
        What was added before the logarithm was taken.
    guessed : bool, default False
        Whether it was judged from the values, and not recorded with them. Counts that were not
        guessed are sequencing counts, which `rank` and its kin normalise.
    words : bool, default False
        Whether the counts are a corpus's. Those are not normalised, and are ranked by keyness.

    Examples
    --------
    >>> from fastfs.data.scale import Scale
    >>> print(Scale("log", base=2))
    log2(x + 1)
    """

    kind: Literal["counts", "linear", "log", "scaled"]
    base: float | None = None
    offset: float = 1.0
    guessed: bool = False
    words: bool = False

    def __str__(self) -> str:
        if self.words:
            return "word counts"
        if self.kind != "log":
            return self.kind if self.kind == "counts" else f"{self.kind} values"
        if self.base is None:
            return "logarithms"
        name = "ln" if self.base == math.e else f"log{self.base:g}"
        return f"{name}(x + {self.offset:g})" if self.offset else f"{name}(x)"


COUNTS, WORDS = Scale("counts"), Scale("counts", words=True)
#: The annotation with the library sizes that a source's own offsets imply.
OWN_SIZES = "offset_size"


def sample_values(matrix: Matrix, rows: Array | None = None, memory: int = 1 << 30) -> Array:
    """The finite values of a few samples, as float64. It costs about one chunk of a file."""
    read, cells = min(_READ_CELLS, memory // 32), min(_SAMPLE_CELLS, memory // 64 + 1)
    first = 0 if rows is None else int(rows[0])
    tall, wide = matrix.grain
    n_features = min(matrix.shape[1], _SAMPLE_COLUMNS, read // tall + 1, cells)
    if not matrix.by_rows and wide == 1:  # Each feature is a read of its own.
        n_features = min(n_features, 2000)
    n_samples = min(max(_SAMPLE_ROWS, tall), cells // n_features, read // wide + 1)
    n_samples = min(n_samples, matrix.shape[0] - first)
    block = to_dense(matrix.read(slice(first, first + n_samples), slice(0, n_features)))
    if rows is not None:
        block = block[rows[: np.searchsorted(rows, first + n_samples)] - first]
    return block[np.isfinite(block)].astype(np.float64)


def guess_scale(values: Array) -> Scale | None:
    """The scale that a sample of values suggests, or None if it suggests none."""
    if not values.size or not values.any():
        return None
    low, high = values.min(), values.max()
    if low < 0 and abs(values.mean()) < values.std() / 4:
        return Scale("scaled", guessed=True)
    if (values == np.round(values)).all():
        return Scale("counts", guessed=True) if low >= 0 and high > 1 else None
    if max(high, -low) <= _LARGEST_LOG:
        return Scale("log", guessed=True)
    return Scale("linear", guessed=True) if low >= 0 else None

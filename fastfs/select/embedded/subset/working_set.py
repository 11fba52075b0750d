"""The columns of the features among which a round of splicing chooses."""

from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np
from scipy import sparse

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import is_sparse, to_dense
from fastfs.engine.spill import FileStore
from fastfs.select.embedded.linear import LinearProblem

#: From this share of non-zero values, dense products are the faster.
_DENSE = 0.04
#: Samples that are weighted at a time, so that they stay in cache.
_BAND = 1024


class WorkingSet:
    """The terms that every model has, then the columns of some features.

    What exceeds `memory` goes to a temporary file, which `files` closes. To hold fewer features
    instead would let the budget change the result.
    """

    def __init__(
        self, problem: LinearProblem, features: Array, memory: int, files: ExitStack
    ) -> None:
        """`features` ascend."""
        source, terms = problem.columns, problem.terms
        wanted = problem.encoding.columns_of(features)
        self.features, self.widths = features, np.diff(problem.encoding.starts)[features]
        self._samples, self._free = terms.shape
        self._width = width = self._free + len(wanted)
        self._band = max(memory // (32 * width), 16)
        self._held: Block | None = None
        chunks = source.sizes[wanted].cumsum() // memory
        if not chunks.any():
            self._held = held = source.columns(terms, wanted)
            self._band, cells = min(self._band, _BAND), self._samples * width
            if is_sparse(held) and _DENSE * cells < held.nnz and 16 * cells < memory:
                self._held = held.toarray()
            return
        self._file = FileStore()
        files.callback(self._file.close)
        self._tickets = [self._file.put(np.ascontiguousarray(term)) for term in terms.T]
        for chunk in np.unique(chunks):
            block = source.columns(terms[:, :1], wanted[chunks == chunk])
            for place in range(1, block.shape[1]):
                self._tickets.append(self._file.put(to_dense(block[:, [place]]).ravel()))
            del block

    def among(self, features: Array) -> Array:
        """A mask over `self.features`."""
        mask = np.zeros(len(self.features), bool)
        mask[self.features.searchsorted(features)] = True
        return mask

    def places(self, features: Array) -> Array:
        """A mask of the columns of the model that has these features."""
        return np.append(np.ones(self._free, bool), self.among(features).repeat(self.widths))

    def take(self, places: Array) -> Block:
        if self._held is not None:
            return self._held[:, places]
        return self._read(np.flatnonzero(places), 0, self._samples)

    def products(self, residuals: Array) -> Array:
        """Each column's product with each of `residuals`."""
        return np.asarray(sum(band.T @ residuals[rows] for rows, band in self._bands()))

    def cross_products(self, weights: Array) -> Array:
        """`[output, column, column]`, under the samples' weights for each output."""
        total = np.zeros((weights.shape[1], self._width, self._width))
        for rows, band in self._bands():
            for each, root in zip(total, np.sqrt(weights[rows]).T, strict=True):
                scaled = (
                    sparse.diags_array(root) @ band if is_sparse(band) else band * root[:, None]
                )
                each += to_dense(scaled.T @ scaled)
        return total

    def _bands(self) -> Iterator[tuple[slice, Block]]:
        held, every = self._held, np.arange(self._width)
        if held is not None and is_sparse(held):
            yield slice(None), held
            return
        for start in range(0, self._samples, self._band):
            rows = slice(start, min(start + self._band, self._samples))
            yield rows, self._read(every, rows.start, rows.stop) if held is None else held[rows]

    def _read(self, places: Array, start: int, stop: int) -> Array:
        columns = np.empty((len(places), stop - start))
        for place, column in zip(places, columns, strict=True):
            self._file.fetch(self._tickets[place], start, column)
        return columns.T

"""Each feature's least-squares fit to a linear model."""

from dataclasses import dataclass

import numpy as np

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import frozen, is_sparse, to_dense
from fastfs.data.matrix import Matrix
from fastfs.design.linear_model import LinearModel
from fastfs.engine.grouping import Members
from fastfs.engine.layout import row_major, row_major_bytes, sparse_arrays
from fastfs.engine.plan import Cost, even_slices
from fastfs.engine.summary import Summary
from fastfs.summaries.fit import Fitted, flagged_fit
from fastfs_kernels.models import fits, least_squares
from fastfs_kernels.models.least_squares import COUNT, LEVELS, LONE_LEVELS, PROJECTIONS, SUM, WEIGHT

#: The multiplications in one call of a kernel, so that Ctrl-C can act between them.
_WORK = 1 << 27
#: The cells that are copied at a time for features with missing values.
_COPIED_CELLS = 1 << 15
#: They are at most one of so many parts of a block, and each takes so many bytes.
_PARTS, _COPY_BYTES = 8, 24


@dataclass(frozen=True, eq=False)
class Regression(Summary[Fitted]):
    model: LinearModel
    #: Whether the weights count as repeated rows.
    repeats: bool = False
    #: Whether the absorbed levels are pairs, so that a value without its partner is not counted.
    paired: bool = False

    def cost(self, matrix: Matrix) -> Cost:
        converted = 0 if matrix.dtype.kind == "f" else 8
        fields = PROJECTIONS + len(self.model.terms) + fits.FIT_FIELDS + 3
        copies = row_major_bytes(matrix) + converted + _COPY_BYTES / _PARTS
        return Cost(copies + 12 * matrix.sparse, 8 * fields, _COPY_BYTES)

    def of_block(self, block: Block, members: Members) -> Fitted:
        block = block if block.dtype.kind == "f" else block.astype(np.float64)
        return flagged_fit(self._sparse(block) if is_sparse(block) else self._dense(block))

    @cached_property
    def _places(self) -> Array:
        """The observation that each row of the matrix is, or -1."""
        places = np.full(len(self.grouping.codes), -1, np.int32)
        places[self.model.rows] = np.arange(len(self.model.rows))
        return frozen(places)

    def _dense(self, block: Array) -> Array:
        model, (samples, terms) = self.model, self.model.basis.shape
        tables = []
        for run in even_slices(block.shape[1], max(_WORK // (samples * terms), 16)):
            for values, down, n_features in row_major(block[:, run]):
                tables.append(np.zeros((PROJECTIONS + terms, n_features)))
                shared = model.bounds, frozen(model.weights), frozen(model.basis), model.centred
                least_squares.project_dense(values, model.rows * down, *shared, tables[-1])
        sums = np.concatenate(tables, axis=1)
        pivots = np.ones((2, block.shape[1]))
        for some in self._few(block, np.flatnonzero(sums[COUNT] < samples)):
            missing = np.isnan(self._observed(block, some))
            least_squares.correct_for_missing(some, missing, *self._kernel_model, sums, pivots)
        return self._finished(block, sums, pivots)

    def _sparse(self, block: Block) -> Array:
        model, n_features = self.model, block.shape[1]
        sums = np.zeros((PROJECTIONS + len(model.terms), n_features))
        arrays = *sparse_arrays(block), self._places, *self._kernel_model, sums
        least_squares.project_sparse(*arrays)
        sizes = np.diff(model.bounds)
        sums[COUNT], sums[WEIGHT] = len(model.rows), model.weights.sum()
        sums[LONE_LEVELS], sums[LEVELS] = np.count_nonzero(sizes == 1), model.centred * len(sizes)
        fields = self._finished(block, sums, np.ones((2, n_features)))
        with_gaps = np.flatnonzero(np.isnan(sums[SUM]))
        for some in self._few(block, with_gaps):
            fields[:, some] = self._dense(block[:, some].toarray(order="C"))
        return fields

    def _finished(self, block: Block, sums: Array, pivots: Array) -> Array:
        model, n_features = self.model, block.shape[1]
        fields, untrusted = np.empty((fits.FIT_FIELDS, n_features)), np.empty(n_features, bool)
        least_squares.finish_fits(sums, pivots, model.tested, model.length, fields, untrusted)
        for some in self._few(block, np.flatnonzero(untrusted)):
            from fastfs_kernels.models.refit import refit

            values, anew = self._observed(block, some), np.empty((fits.FIT_FIELDS, len(some)))
            refit(
                values, model.terms, model.tested, model.bounds, model.weights, model.centred, anew
            )
            fields[:, some] = anew
        n = sums[WEIGHT if self.repeats else COUNT]
        fields[fits.N] = n - sums[LONE_LEVELS] if self.paired and not self.repeats else n
        fields[fits.AVERAGE] = sums[SUM] / sums[WEIGHT]
        fields[fits.RESIDUAL_DF] += n - sums[LEVELS]
        return fields

    @property
    def _kernel_model(self) -> tuple[Array, Array, Array, Array, Array, bool]:
        m = self.model  # Unpickling leaves its arrays writable.
        levels, weights, basis = map(frozen, (m.levels, m.weights, m.basis))
        return levels, m.bounds, weights, m.level_weights, basis, m.centred

    def _few(self, block: Block, features: Array) -> list[Array]:
        samples, terms = self.model.basis.shape
        most = min(_COPIED_CELLS // samples, _WORK // (samples * terms**2))
        step = max(min(most, block.shape[1] // _PARTS), 1)
        return [features[start : start + step] for start in range(0, len(features), step)]

    def _observed(self, block: Block, features: Array) -> Array:
        """`[feature, observation]`."""
        return np.ascontiguousarray(to_dense(block[:, features])[self.model.rows].T, np.float64)

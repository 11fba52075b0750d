"""The centred data matrix, which is never formed: only its products are, block by block."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg.blas import dsyrk

from fastfs._utils.slices import cut_at_multiples, shifted
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import is_sparse
from fastfs.data.dataset import Dataset
from fastfs.data.entries import per_entry, values_of, with_values
from fastfs.engine.blas import blas_threads
from fastfs.engine.maps import map_columns, map_rows, map_tiles
from fastfs.engine.plan import BlockFunction, Cost
from fastfs.engine.resources import Resources

#: Dense cells that are widened to float64 at a time, so that they stay in cache for the product.
_BAND = 1 << 17
#: Rows of a sparse product that are made dense at a time.
_SPARSE_BAND = 128
#: Up to this size each thread makes its own cross-product: BLAS cannot share out so small a one.
_SMALL_PRODUCT = 256


class Centred:
    """A = (X - the centre of each sample's group) × a weight for each feature.

    Sparse blocks stay sparse. Where a feature has no zeros in a group, its centre is subtracted
    from the stored values, to avoid cancellation. Other centres are subtracted from the product.
    """

    def __init__(
        self,
        dataset: Dataset,
        resources: Resources,
        centres: Array,
        *,
        filled: Array,
        codes: Array | None = None,
        weights: Array | None = None,
    ) -> None:
        """`centres` and `filled` (no value is zero) are groups × features."""
        self.dataset, self.resources, self.shape = dataset, resources, dataset.shape
        self.sparse = dataset.matrix.sparse
        self._codes = np.zeros(self.shape[0], np.intp) if codes is None else codes
        self._weights = weights
        self._shift, self._rest = centres, None
        if self.sparse:
            self._shift = np.where(filled, centres, 0)
            self._rest = (centres - self._shift) * (1 if weights is None else weights)

    def times(self, directions: Array) -> Array:
        """A @ directions."""

        def multiply(block: Block, samples: slice, features: slice) -> Array:
            if is_sparse(block):
                return np.asarray(self._stored(block, samples, features) @ weighted[features])
            bands = self._bands(block, samples, features)
            return np.concatenate([band @ weighted[features] for band, _ in bands])

        weighted = np.ascontiguousarray(self._weighted(directions))
        product = self._add_up(multiply, 0, directions.shape[1])
        if self._rest is not None:
            product -= (self._rest @ directions)[self._codes]
        return product

    def transposed_times(self, scores: Array) -> Array:
        """A.T @ scores."""

        def multiply(block: Block, samples: slice, features: slice) -> Array:
            if is_sparse(block):
                return np.asarray(self._stored(block, samples, features).T @ scores[samples])
            bands = self._bands(block, samples, features)
            return np.asarray(sum(band.T @ scores[rows] for band, rows in bands))

        scores = np.ascontiguousarray(scores)
        product = self._weighted(self._add_up(multiply, 1, scores.shape[1]))
        if self._rest is not None:
            by_group = [np.bincount(self._codes, column, len(self._rest)) for column in scores.T]
            product -= self._rest.T @ np.transpose(by_group)
        return product

    def tiles_of(self, wanted: Array) -> Iterator[tuple[slice, slice, Block]]:
        """Parts of A's ascending `wanted` columns: their samples, places in `wanted`, and values.

        Sparse values are centred only where they fill their group.
        """

        def pick(block: Block, samples: slice, features: slice) -> tuple[slice, Block]:
            places = slice(*np.searchsorted(wanted, (features.start, features.stop)))
            part = block[:, wanted[places] - features.start]
            return places, self._standardised(part, samples, wanted[places])

        cost = Cost(40 if self.sparse else 16, per_feature=8)
        for samples, _, (places, part) in map_tiles(self.dataset, pick, self.resources, cost):
            yield samples, places, part

    def cross_product(self, axis: int) -> Array:
        """The lower triangle of A @ A.T (axis 0) or A.T @ A (axis 1), in Fortran order."""
        size = self.shape[axis]
        # Many threads' products may be waiting at once, so each must be a sliver of the budget.
        is_small = size <= _SMALL_PRODUCT and 8 * size**2 <= self.resources.memory / 256
        if is_small and not self.sparse:
            return self._small_cross_product(axis)
        total = np.zeros((size, size), order="F")
        bands = cut_at_multiples(slice(0, size), _SPARSE_BAND)
        scan = map_rows if axis else map_columns
        cost = Cost(per_value=48 if self.sparse else 32)
        for _, _, block in scan(
            self.dataset, self._standardised, self.resources, cost, "Multiplying"
        ):
            lines = block.T if axis else block
            if self.sparse:
                lines, across = lines.tocsr(), lines.T.tocsr()
                for band in bands:
                    total[:, band] += (lines[band] @ across).toarray().T
            else:
                flip = not lines.flags.f_contiguous
                operand = lines.T if flip else lines
                total = dsyrk(1, operand, 1, total, trans=flip, lower=True, overwrite_c=True)
        if self._rest is not None:
            self._centre_product(total, self._rest, axis, bands)
        return total

    def _small_cross_product(self, axis: int) -> Array:
        def multiply(block: Block, samples: slice, features: slice) -> Array:
            lines = self._standardised(block, samples, features)
            return np.asarray(lines.T @ lines if axis else lines @ lines.T)

        total = np.zeros((self.shape[axis],) * 2, order="F")
        scan, resources = map_rows if axis else map_columns, self.resources.halved()
        with blas_threads(1):
            for *_, part in scan(self.dataset, multiply, resources, Cost(16), "Multiplying"):
                total += part
        return total

    def _centre_product(self, total: Array, rest: Array, axis: int, bands: list[slice]) -> None:
        if axis:  # The centres are the groups' means, so the mixed terms equal this one.
            sizes = np.bincount(self._codes, minlength=len(rest))
            for band in bands:
                total[:, band] -= (rest.T * sizes) @ rest[:, band]
            return
        mixed = self.times(rest.T) + (rest @ rest.T)[self._codes] / 2
        for band in bands:
            total[:, band] -= mixed[:, self._codes[band]] + mixed[band][:, self._codes].T

    def _add_up(self, multiply: BlockFunction[Array], axis: int, n_vectors: int) -> Array:
        total = np.zeros((self.shape[axis], n_vectors))
        cost = Cost(
            40 if self.sparse else 16, per_feature=12 * n_vectors, per_sample=12 * n_vectors
        )
        with blas_threads(1):
            for *tile, part in map_tiles(
                self.dataset, multiply, self.resources, cost, "Projecting"
            ):
                total[tile[axis]] += part
        return total

    def _bands(
        self, block: Block, samples: slice, features: slice
    ) -> Iterator[tuple[Array, slice]]:
        for run in cut_at_multiples(slice(0, len(block)), max(32, _BAND // block.shape[1])):
            rows = shifted(run, samples.start)
            yield self._shifted(block[run], rows, features), rows

    def _shifted(self, block: Block, samples: slice, features: slice | Array) -> Block:
        shift, codes = self._shift[:, features], self._codes[samples]
        if is_sparse(block):
            values = block.data.astype(np.float64)
            if shift.any():
                columns = per_entry(np.arange(block.shape[1]), block, 1)
                values -= shift[per_entry(codes, block, 0), columns]
        else:
            values = np.subtract(
                block, shift if len(shift) == 1 else shift[codes], dtype=np.float64
            )
        return with_values(block, values)

    def _stored(self, block: Block, samples: slice, features: slice) -> Block:
        """A sparse block for a product, copied only if it has a centre to take off."""
        return self._shifted(block, samples, features) if self._shift[:, features].any() else block

    def _standardised(self, block: Block, samples: slice, features: slice | Array) -> Block:
        centred = self._shifted(block, samples, features)
        if self._weights is not None:
            values_of(centred)[...] *= per_entry(self._weights[features], centred, 1)
        return centred

    def _weighted(self, by_feature: Array) -> Array:
        return by_feature if self._weights is None else by_feature * self._weights[:, None]

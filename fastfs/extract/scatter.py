"""Eigenvectors of the scatter A'A, and solutions against it, without holding more than fits.

The product of the data with itself along its shorter side is formed where that is small.
Otherwise the solvers iterate, and read the data twice in each step.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg
from scipy.linalg.blas import dsymm, dtrmm
from scipy.linalg.lapack import dpstrf
from scipy.sparse.linalg import LinearOperator, cg

from fastfs._utils.types import Array
from fastfs.engine.centred import Centred
from fastfs.extract import lanczos
from fastfs.extract.lanczos import Operator

#: The longest side of a product that is formed by choice. One of 1,024 is no larger than a block;
#: for wide dense data, forming a far larger one still beats iterating.
_LONGEST, _LONGEST_WIDE_DENSE = 1_024, 12_000
#: Up to this size LAPACK finds a few eigenvectors faster than iterating does.
_SMALL = 1_500
#: The share of the budget that a solver may keep. The rest is for the blocks being read.
_KEPT_SHARE = 0.7


class Scatter:
    """A'A, for a problem with `count` components. `steps` counts the iterations over the data."""

    def __init__(self, data: Centred, count: int, tol: float, max_iter: int) -> None:
        self._data, self._count, self._tol, self._max_iter = data, count, tol, max_iter
        self.steps = 1
        self._axis = int(data.shape[1] <= data.shape[0])
        self._side = side = min(data.shape)
        block_size = count + max(4, min(count, 20))
        if data.sparse:  # Its products take the vectors eight at a time.
            block_size = max(block_size // 8, -(-(count + 4) // 8)) * 8
        self._block_size = min(block_size, side)
        resources = data.resources
        budget = _KEPT_SHARE * resources.memory

        whole = 8 * side**2 * 5  # With the eigenvectors and LAPACK's workspace.
        self._by_lapack = side <= 12 * self._block_size or (side <= _SMALL and whole <= budget)
        formed = whole if self._by_lapack else 8 * side**2 + self._basis_bytes(side, 0)
        iterated = self._basis_bytes(data.shape[1], 0)
        longest = _LONGEST if data.sparse or self._axis else _LONGEST_WIDE_DENSE
        quicker = side <= max(longest, 12 * self._block_size)
        forms = (
            (formed <= budget and quicker)
            or self._block_size * 3 > side
            or formed <= iterated > budget
        )
        needed = formed if forms else iterated
        resources.require(needed / _KEPT_SHARE, "find that many components")
        self._budget = budget - forms * 8 * side**2
        data.resources = replace(resources, memory=int(resources.memory - budget))
        self._product = data.cross_product(self._axis) if forms else None

    def principal(self) -> tuple[Array, Array]:
        """The largest eigenvalues of A'A, and their eigenvectors as columns."""
        values, vectors = self._leading(lambda v: self._apply(v, self._axis), self._side)
        return values, vectors if self._axis else orthonormal(self._data.transposed_times(vectors))

    def widest_margin(self, indicators: Array) -> tuple[Array, Array]:
        """The same for A'(2FF' - I)A, within the span of the samples. F has orthonormal columns."""
        if self._product is None or self._axis:
            between = self._data.transposed_times(indicators)
            return self._leading(
                lambda v: 2 * between @ (between.T @ v) - self._apply(v, 1),
                len(between),
                start=None if self._axis else self._random_in_span(),
            )
        # With AA' = LL', the rows of L are the samples in an orthonormal basis of their span.
        rounding = 1e-14 * self._side * self._product.diagonal().max()
        factor, pivots, rank, _ = dpstrf(self._product, rounding, lower=True, overwrite_a=True)
        factor[:, rank:] = 0

        def reflected_scores(directions: Array) -> Array:
            padded = np.pad(directions, ((0, self._side - rank), (0, 0)))
            scores = dtrmm(1, factor, padded, lower=True)
            reflected: Array = 2 * pivoted @ (pivoted.T @ scores) - scores
            return reflected

        pivoted = indicators[pivots - 1]
        values, directions = self._leading(
            lambda v: dtrmm(1, factor, reflected_scores(v), lower=True, trans_a=True)[:rank], rank
        )
        scores = reflected_scores(directions)[np.argsort(pivots)]
        return values, orthonormal(self._data.transposed_times(scores))

    def squared_norm(self) -> float:
        """The sum of the squared eigenvalues; estimated from random probes when iterating."""
        if self._product is not None:
            lower = sum(column[i:] @ column[i:] for i, column in enumerate(self._product.T))
            return float(2 * lower - np.square(self._product.diagonal()).sum())
        signs = (np.sign(_random(self._side, 8, seed)) for seed in range(8))
        return float(sum(np.square(self._apply(probes, self._axis)).sum() for probes in signs) / 64)

    def solve(self, sides: Array, ridge: float) -> Array:
        """(A'A + ridge I)⁻¹ @ sides. This uses the product up."""
        if self._product is None:
            return self._solve_by_iterating(sides, ridge)
        self._product[np.diag_indices(self._side)] += ridge
        factor = linalg.cho_factor(self._product, lower=True, overwrite_a=True, check_finite=False)
        if self._axis:
            return np.asarray(linalg.cho_solve(factor, sides, check_finite=False))
        scores = linalg.cho_solve(factor, self._data.times(sides), check_finite=False)
        solution: Array = (sides - self._data.transposed_times(scores)) / ridge  # Woodbury
        return solution

    def _solve_by_iterating(self, sides: Array, ridge: float) -> Array:
        def apply(flat: Array) -> Array:
            self.steps += 1
            return np.asarray(self._apply(flat.reshape(sides.shape), 1).ravel() + ridge * flat)

        operator = LinearOperator((sides.size, sides.size), apply, dtype=np.float64)
        flat, unsettled = cg(operator, sides.ravel(), rtol=self._tol, maxiter=self._max_iter)
        if unsettled:
            lanczos.warn_not_converged(self._max_iter)
        return np.reshape(flat, sides.shape)

    def _apply(self, vectors: Array, axis: int) -> Array:
        """A'A (axis 1) or AA' (axis 0), times some vectors."""
        if self._product is not None:
            return np.asarray(dsymm(1, self._product, vectors, lower=True))
        if axis:
            return self._data.transposed_times(self._data.times(vectors))
        return self._data.times(self._data.transposed_times(vectors))

    def _leading(
        self, apply: Operator, size: int, start: Array | None = None
    ) -> tuple[Array, Array]:
        count = min(self._count, size)
        if self._product is not None and (self._by_lapack or size <= 3 * self._block_size):
            wanted = (size - count, size - 1)
            values, vectors = linalg.eigh(apply(np.eye(size, order="F")), subset_by_index=wanted)
            return values[::-1], vectors[:, ::-1]
        more = range(lanczos.MOST_BLOCKS - lanczos.FEWEST_BLOCKS + 1)
        spare = max((n for n in more if self._basis_bytes(size, n) <= self._budget), default=0)
        values, vectors, self.steps = lanczos.leading_eigenpairs(
            apply,
            _random(size, self._block_size) if start is None else start,
            count,
            blocks=lanczos.FEWEST_BLOCKS + spare,
            tol=self._tol,
            max_iter=self._max_iter,
        )
        return values, vectors

    def _basis_bytes(self, size: int, spare_blocks: int) -> int:
        return lanczos.working_bytes(size, self._block_size, lanczos.FEWEST_BLOCKS + spare_blocks)

    def _random_in_span(self) -> Array:
        return self._data.transposed_times(_random(self._data.shape[0], self._block_size))


def orthonormal(columns: Array) -> Array:
    """Unit columns, each at right angles to those before it, even where the input is zero."""
    return np.asarray(linalg.qr(columns, mode="economic", overwrite_a=True, check_finite=False)[0])


def _random(size: int, block_size: int, seed: int = 0) -> Array:
    # Not a plain small seed: simulated data may have been drawn from that very stream.
    return np.random.default_rng([seed, 0xFA57F5]).standard_normal((size, block_size))

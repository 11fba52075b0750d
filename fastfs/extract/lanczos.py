"""The leading eigenpairs of a symmetric operator that is expensive to apply.

SciPy's ARPACK applies it to one vector at a time, which here is one reading of the file each.
This is the block form, with thick restarts: each reading serves every component.
"""

from collections.abc import Callable

import numpy as np

from fastfs._utils.types import Array
from fastfs.errors import warn

Operator = Callable[[Array], Array]

#: The basis holds this many blocks, as memory allows.
FEWEST_BLOCKS, MOST_BLOCKS = 3, 12


def working_bytes(size: int, block_size: int, blocks: int) -> int:
    """The memory for the basis, its image, and the temporaries of a step."""
    return 8 * size * block_size * (2 * blocks + 5)


def leading_eigenpairs(
    apply: Operator, start: Array, count: int, *, blocks: int, tol: float, max_iter: int
) -> tuple[Array, Array, int]:
    """The `count` largest eigenvalues, their vectors as columns, and the steps taken.

    `start` has a few more than `count` columns. Each residual ends within `tol` of its eigenvalue.
    """
    size, block_size = start.shape
    capacity = min(size, blocks * block_size)
    basis, image = (np.empty((size, capacity), order="F") for _ in range(2))
    projected = np.zeros((capacity, capacity))
    used, fresh = 0, start
    for step in range(1, max_iter + 1):
        fresh = _new_directions(fresh, basis[:, :used])[:, : capacity - used]
        new = slice(used, used + fresh.shape[1])
        used = new.stop
        basis[:, new], image[:, new] = fresh, apply(fresh)
        projected[new, :used] = image[:, new].T @ basis[:, :used]
        values, mixes = np.linalg.eigh(projected[:used, :used])
        values, mixes = values[::-1], np.ascontiguousarray(mixes[:, ::-1])
        vectors = basis[:, :used] @ mixes[:, :block_size]
        fresh = image[:, :used] @ mixes[:, :block_size] - vectors * values[:block_size]
        rounding = 1e-13 * np.abs(values).max()
        unsettled = np.linalg.norm(fresh, axis=0) > tol * np.abs(values[:block_size]) + rounding
        if not unsettled[:count].any() or used == size:
            return values[:count], vectors[:, :count], step
        fresh = fresh[:, unsettled]
        if used + fresh.shape[1] > capacity < size:
            kept = max(block_size, capacity // 2)
            for rows in range(0, size, 4096):  # In place, a band at a time.
                for side in (basis[rows : rows + 4096], image[rows : rows + 4096]):
                    side[:, :kept] = side[:, :used] @ mixes[:, :kept]
            used = kept
            projected[:kept, :kept] = np.diag(values[:kept])
    warn_not_converged(max_iter)
    return values[:count], vectors[:, :count], max_iter


def warn_not_converged(max_iter: int) -> None:
    warn(
        f"The components had not converged after max_iter={max_iter} iterations, so they are "
        "approximate. Raise max_iter, or raise memory, which may allow a direct solution."
    )


def _new_directions(vectors: Array, basis: Array) -> Array:
    """An orthonormal basis of what the vectors add to `basis`. A second round mends rounding."""
    for _ in range(2):
        vectors = vectors - basis @ (basis.T @ vectors)
        vectors /= np.maximum(np.linalg.norm(vectors, axis=0), np.finfo(np.float64).tiny)
        values, mixes = np.linalg.eigh(vectors.T @ vectors)
        independent = values > 1e-12
        vectors = vectors @ (mixes[:, independent] / np.sqrt(values[independent]))
    return vectors

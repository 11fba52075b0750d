"""Two-sided p-values, as natural logarithms.

They are worked out in a kernel because SciPy's underflow, and take longer than the scan.
"""

from functools import lru_cache

import numpy as np

from fastfs.data.blocks import frozen
from fastfs.engine.plan import even_slices
from fastfs.engine.threads import in_threads
from fastfs.types import Array

#: From this many features on, fitting a curve to the tail beats working each one out.
_CURVE_FROM = 3000
_CURVE_PIECES, _PIECES_PER_UNIT, _DEGREE = 256, 32, 7
_CURVE_ERROR = 1e-13
_TASK = 1 << 14


def log_p_of_t(t: Array, df: Array | float, threads: int = 1) -> Array:
    return _log_tails(t, 1.0, df, threads)


def log_p_of_z(z: Array, threads: int = 1) -> Array:
    return _log_tails(z, 1.0, np.inf, threads)


def log_p_of_f(f: Array, df1: Array | float, df2: Array | float, threads: int = 1) -> Array:
    return _log_tails(np.sqrt(f), df1, df2, threads)


def log_p_of_chi2(chi2: Array, df: Array | float, threads: int = 1) -> Array:
    with np.errstate(all="ignore"):
        return _log_tails(np.sqrt(chi2 / df), df, np.inf, threads)


def _log_tails(roots: Array, df1: Array | float, df2: Array | float, threads: int) -> Array:
    out = np.empty(len(roots))
    # Broadcast, so that the kernel has one signature whether df is one number or many.
    first, second = (np.broadcast_to(np.asarray(df, np.float64), out.shape) for df in (df1, df2))
    shared, curve, parts = (0.0, 0.0), np.empty((0, _DEGREE + 1)), [slice(None)]
    if len(out) >= _CURVE_FROM:
        probes = np.stack([df[:: len(out) // 64] for df in (first, second)], axis=1)
        usual = probes[(probes[:, None] == probes).all(axis=2).sum(axis=1).argmax()]
        share = (probes == usual).all(axis=1).mean()
        if share > 0.1:
            shared = (float(usual[0]), float(usual[1]))
            curve = _curve(*shared)
        if share < 0.9 or len(out) > 16 * _TASK:
            parts = even_slices(len(out), _TASK)

    def fill(part: slice) -> None:
        _call_kernel(roots[part], first[part], second[part], shared, curve, out[part])

    list(in_threads(fill, parts, threads))
    return out


def _call_kernel(
    roots: Array, df1: Array, df2: Array, shared: tuple[float, float], curve: Array, out: Array
) -> None:
    from fastfs_kernels.tails import log_tails

    roots, df1, df2 = (frozen(array, np.float64) for array in (roots, df1, df2))
    log_tails(roots, df1, df2, shared, curve, out)


@lru_cache(maxsize=32)
def _curve(df1: float, df2: float) -> Array:
    """Polynomial pieces through exact values at Chebyshev nodes, each checked at both ends."""
    nodes = (1 - np.cos((np.arange(_DEGREE + 1) + 0.5) * np.pi / (_DEGREE + 1))) / 2
    roots = (np.arange(_CURVE_PIECES)[:, None] + [*nodes, 0, 1]).ravel() / _PIECES_PER_UNIT
    exact = np.empty(len(roots))
    dfs = np.full(len(roots), df1), np.full(len(roots), df2)
    _call_kernel(roots, *dfs, (0.0, 0.0), np.empty((0, _DEGREE + 1)), exact)
    exact = exact.reshape(_CURVE_PIECES, -1)
    curve = np.linalg.solve(np.vander(nodes, increasing=True), exact[:, :-2].T).T.copy()
    ends = np.stack([curve[:, 0], curve.sum(axis=1)], axis=1)
    error = np.abs(ends - exact[:, -2:]) / np.maximum(np.abs(ends), 1)
    curve[~(error.max(axis=1) < _CURVE_ERROR)] = np.nan
    return curve

"""Two-sided p-values. SciPy's underflow, and take longer than a scan, so a kernel makes them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from fastfs.data.blocks import frozen
from fastfs.engine.plan import even_slices
from fastfs.threads import in_threads
from fastfs.types import Array

#: The normal quantile of a 95% interval.
Z_95 = 1.959963984540054
#: From this many features on, fitting a curve to the tail beats working each one out.
_CURVE_FROM = 3000
_CURVE_PIECES, _PIECES_PER_UNIT, _DEGREE = 256, 32, 7
_CURVE_ERROR = 2e-13
_NO_CURVE = ((0.0, 0.0), np.empty((0, _DEGREE + 1)))
_TASK = 1 << 13


@dataclass(frozen=True)
class Tail:
    """Statistics as roots of F, which covers t and z (df1 = 1) and chi-squared (df2 = inf)."""

    roots: Array
    df1: Array | float
    df2: Array | float

    @classmethod
    def of_t(cls, t: Array, df: Array | float) -> Self:
        return cls(t, 1.0, df)

    @classmethod
    def of_f(cls, f: Array, df1: Array | float, df2: Array | float) -> Self:
        return cls(np.sqrt(f), df1, df2)

    @classmethod
    def of_chi2(cls, chi2: Array, df: Array | float) -> Self:
        with np.errstate(all="ignore"):
            return cls(np.sqrt(chi2 / df), df, np.inf)

    def p(self, threads: int = 1) -> Array:
        return self._evaluate(False, threads)

    def log10p(self, threads: int = 1) -> Array:
        logs: Array = self._evaluate(True, threads) / np.log(10)
        return logs

    def _evaluate(self, as_log: bool, threads: int) -> Array:
        from fastfs_kernels.models.tails import tails

        roots, out = frozen(self.roots, np.float64), np.empty(len(self.roots))
        df1, df2 = (
            frozen(np.broadcast_to(df, len(out)), np.float64) for df in (self.df1, self.df2)
        )
        (shared, curve), step = _NO_CURVE, _TASK
        if len(out) >= _CURVE_FROM:
            probes = list(zip(*(df[:: len(out) // 32].tolist() for df in (df1, df2)), strict=True))
            usual = max(set(probes), key=probes.count)
            share = probes.count(usual) / len(probes)
            if share > 0.1:
                shared, curve = usual, _curve(*usual, as_log)
            if share > 0.9:  # Too little work to be worth starting threads.
                step *= 32

        def fill(part: slice) -> None:
            tails(roots[part], df1[part], df2[part], as_log, shared, curve, out[part])

        list(in_threads(fill, even_slices(len(out), step), threads))
        return out


@lru_cache(maxsize=32)
def _curve(df1: float, df2: float, as_log: bool) -> Array:
    """Polynomial pieces through exact values at Chebyshev nodes, each checked at both ends."""
    from fastfs_kernels.models.tails import tails

    nodes = (1 - np.cos((np.arange(_DEGREE + 1) + 0.5) * np.pi / (_DEGREE + 1))) / 2
    roots = (np.arange(_CURVE_PIECES)[:, None] + [*nodes, 0, 1]) / _PIECES_PER_UNIT
    exact = np.empty(roots.shape)
    dfs = (frozen(np.full(roots.size, df)) for df in (df1, df2))
    tails(frozen(roots.ravel()), next(dfs), next(dfs), as_log, *_NO_CURVE, exact.reshape(-1))
    curve = np.linalg.solve(np.vander(nodes, increasing=True), exact[:, :-2].T).T.copy()
    ends = np.stack([curve[:, 0], curve.sum(axis=1)], axis=1)
    allowed = _CURVE_ERROR * np.maximum(np.abs(ends), as_log)
    curve[~(np.abs(ends - exact[:, -2:]) < allowed).all(axis=1)] = np.nan
    return curve

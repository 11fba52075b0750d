"""Two-sided p-values. SciPy's underflow, and take longer than a scan, so a kernel makes them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from fastfs._utils.threads import in_threads
from fastfs._utils.types import Array
from fastfs.data.blocks import frozen
from fastfs.engine.plan import even_slices

#: The normal quantile of a 95% interval.
Z_95 = 1.959963984540054
#: From this many features on, fitting a curve to the tail beats working each one out.
_CURVE_FROM = 3000
_CURVE_PIECES, _PROBES = 256, 32
_CURVE_ERROR = 2e-13
_TASK = 1 << 13


@dataclass(frozen=True)
class Tail:
    """Statistics as roots of F, which covers t and z (df1 = 1) and chi-squared (df2 = inf)."""

    roots: Array
    df1: Array | float
    df2: Array | float
    #: The logarithm of the least that each p-value may be, or NaN.
    floor: Array | None = None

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
        return self._floored(self._evaluate(False, threads), np.exp)

    def log10p(self, threads: int = 1) -> Array:
        logs: Array = self._floored(self._evaluate(True, threads), np.asarray) / np.log(10)
        return logs

    def significant(self) -> Array:
        """Where p < 0.05, and at some other features, without working out any p."""
        with np.errstate(all="ignore"):
            return np.asarray(self.roots**2 > 1 + 2.326 / np.sqrt(self.df1) + 0.5 / self.df1)

    def _floored(self, found: Array, from_log: Callable[[Array], Array]) -> Array:
        if self.floor is not None:
            some = np.flatnonzero(self.floor == self.floor)
            with np.errstate(under="ignore"):
                found[some] = np.maximum(found[some], from_log(self.floor[some]))
        return found

    def _evaluate(self, as_log: bool, threads: int) -> Array:
        """Features with the usual df are read off a curve, and the others worked out in full."""
        from fastfs_kernels.models.tail_curve import read_curve

        out, usual = np.empty(len(self.roots)), self._usual_df()
        if usual is None:
            rest = np.arange(len(out))
        else:
            roots, curve = frozen(self.roots, np.float64), _curve(*usual, as_log)
            has_gaps = read_curve(roots, *curve, 1.0 - as_log, out)
            undone = np.isnan(out) if has_gaps else np.zeros(len(out), bool)
            for df, its_usual in zip((self.df1, self.df2), usual, strict=True):
                if isinstance(df, np.ndarray):
                    undone |= df != its_usual
            rest = undone.nonzero()[0]

        def fill(part: slice) -> None:
            some = rest[part]
            df1, df2 = (
                df[some] if isinstance(df, np.ndarray) else df for df in (self.df1, self.df2)
            )
            out[some] = _in_full(self.roots[some], df1, df2, as_log)

        if len(rest):
            list(in_threads(fill, even_slices(len(rest), _TASK), threads))
        return out

    def _usual_df(self) -> tuple[float, float] | None:
        """The df that enough features share to make a curve worth fitting."""
        if len(self.roots) < _CURVE_FROM:
            return None
        step = len(self.roots) // _PROBES
        sampled = [
            df[::step].tolist()[:_PROBES] if isinstance(df, np.ndarray) else [df] * _PROBES
            for df in (self.df1, self.df2)
        ]
        usual, count = Counter(zip(*sampled, strict=True)).most_common(1)[0]
        return usual if count > _PROBES / 10 and usual[0] > 0 and usual[1] > 0 else None


def _in_full(roots: Array, df1: Array | float, df2: Array | float, as_log: bool) -> Array:
    from fastfs_kernels.models.tails import log_tails

    logs = np.empty(len(roots))
    dfs = (frozen(np.full(len(roots), df, np.float64)) for df in (df1, df2))
    log_tails(frozen(roots, np.float64), next(dfs), next(dfs), logs)
    np.minimum(logs, 0, out=logs)
    with np.errstate(under="ignore"):
        return logs if as_log else np.exp(logs)


@lru_cache(maxsize=32)
def _curve(df1: float, df2: float, as_log: bool) -> tuple[Array, float]:
    """Polynomial pieces, and how many there are to a unit.

    They go through exact values at Chebyshev nodes, and each is checked at both ends.
    """
    from fastfs_kernels.models.tail_curve import DEGREE

    scale = _CURVE_PIECES / (1 + 7 / df1**0.5)  # With more df, the roots gather around 1.
    nodes = (1 - np.cos((np.arange(DEGREE + 1) + 0.5) * np.pi / (DEGREE + 1))) / 2
    roots = (np.arange(_CURVE_PIECES + 1)[:, None] + [*nodes, 0, 1]) / scale
    exact = _in_full(roots.ravel(), df1, df2, as_log).reshape(roots.shape)
    curve = np.linalg.solve(np.vander(nodes, increasing=True), exact[:, :-2].T).T.copy()
    ends = np.stack([curve[:, 0], curve.sum(axis=1)], axis=1)
    allowed = _CURVE_ERROR * np.maximum(np.abs(ends), as_log)
    curve[~(np.abs(ends - exact[:, -2:]) < allowed).all(axis=1)] = curve[-1] = np.nan
    return curve.ravel(), scale

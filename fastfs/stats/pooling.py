"""Rubin's rules: one estimate and its uncertainty from several imputed data sets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from fastfs._utils.types import Array
from fastfs.errors import InputError, real_number


@dataclass(frozen=True)
class Pooled:
    """Each field has the shape of one imputation's estimate."""

    estimate: Array
    #: The total variance: within + (1 + 1/m) between.
    variance: Array
    within: Array
    between: Array
    #: The relative increase in variance that the missing values cause.
    r: Array
    df: Array
    #: The fraction of missing information.
    fmi: Array

    @property
    def se(self) -> Any:
        return np.sqrt(self.variance)

    @property
    def t(self) -> Any:
        with np.errstate(all="ignore"):
            return self.estimate / self.se

    @property
    def p(self) -> Any:
        """Two-sided, against an estimate of zero."""
        return 2 * stdtr(self.df, -np.abs(self.t))

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """The confidence interval, as `(low, high)`."""
        half = -stdtrit(self.df, (1 - real_number("level", level, 0, 1)) / 2) * self.se
        return self.estimate - half, self.estimate + half


def pool(estimates: ArrayLike, variances: ArrayLike, df: ArrayLike | None = None) -> Pooled:
    """Pool the results of multiple imputation by Rubin's rules.

    Parameters
    ----------
    estimates : array-like
        The estimates, with the imputations on the first axis.
    variances : array-like
        Their squared standard errors.
    df : float or array-like, optional
        The degrees of freedom without missing values: samples less parameters. With it the pooled
        df is Barnard and Rubin's; without it, Rubin's for large samples.

    Returns
    -------
    Pooled
        The fields `estimate`, `within`, `between`, `variance`, `se`, `r`, `df`, `fmi`, `t` and `p`,
        and the method `interval`.

    References
    ----------
    - Rubin (1987). Multiple Imputation for Nonresponse in Surveys. Wiley.
    - Barnard and Rubin (1999). Small-sample degrees of freedom with multiple imputation. Biometrika
      86, 948-955.

    Examples
    --------
    >>> import fastfs
    >>> float(fastfs.stats.pool([1, 2, 3], [0.5, 0.5, 0.5]).estimate)
    2.0
    """
    try:
        estimates, variances = np.asarray(estimates, np.float64), np.asarray(variances, np.float64)
        complete = np.full(estimates.shape[1:], np.inf if df is None else df, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"pool needs numbers, with one df per estimate: {error}") from error
    if estimates.shape != variances.shape or estimates.ndim == 0 or len(estimates) < 2:
        raise InputError(
            "pool needs estimates and variances of one shape, from at least 2 imputations along "
            f"the first axis, but got shapes {estimates.shape} and {variances.shape}."
        )
    if (variances < 0).any() or (complete <= 0).any():
        raise InputError("pool needs variances of at least 0, and df above 0.")
    m = len(estimates)
    with np.errstate(all="ignore"):
        shifted = estimates - estimates[0]  # So that equal estimates have no spread at all.
        within, between = variances.mean(0), shifted.var(0, ddof=1)
        added = (1 + 1 / m) * between
        r = np.where(added == 0, 0, added / within)[()]
        share = 1 / (1 + 1 / r)
        observed = (1 - 2 / (complete + 3)) * complete * (1 - share)
        pooled_df = 1 / (share**2 / (m - 1) + np.where(np.isinf(complete), 0, 1 / observed))
        fmi = share + (1 - share) * 2 / (pooled_df + 3)
    return Pooled(
        estimates[0] + shifted.mean(0), within + added, within, between, r, pooled_df, fmi
    )

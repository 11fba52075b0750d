"""The textbook tests of a mean and of a difference of means, for every feature."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

from fastfs._utils.types import Array, Data
from fastfs.data.dataset import Dataset
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted, real_number, warn
from fastfs.io.inputs import opened
from fastfs.stats.tails import Tail
from fastfs.summaries.feature_moments import FeatureMoments, feature_moments

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Decision:
    """A test's outcome, with one entry per feature.

    Attributes
    ----------
    names : ndarray
        The features' names.
    estimate : ndarray
        The mean, or the first mean less the second.
    statistic, df, p : ndarray
        t or z, its degrees of freedom (infinite for z), and its two-sided p-value.
    low, high : ndarray
        The acceptance interval of the statistic.
    reject : ndarray of bool
        Whether the statistic lies outside it. False where it is undefined.
    """

    names: Array
    estimate: Array
    statistic: Array
    df: Array
    p: Array
    low: Array
    high: Array
    reject: Array

    def to_frame(self) -> "pd.DataFrame":
        """Tabulate the outcome.

        Returns
        -------
        DataFrame
            A row for each feature.
        """
        import pandas as pd

        return pd.DataFrame(vars(self)).set_index("names").rename_axis("feature")


def acceptance_interval(alpha: float = 0.05, df: Any = None) -> tuple[Any, Any]:
    """Find the critical values between which the null hypothesis is not rejected.

    Parameters
    ----------
    alpha : float, default 0.05
        The two-sided significance level.
    df : float or array, optional
        The degrees of freedom of Student's t. Without them the statistic is normal.

    Returns
    -------
    low, high : float or ndarray
        The critical values.

    References
    ----------
    - Theodoridis and Koutroumbas (2009). Pattern Recognition, 4th edition, chapter 5. Academic
      Press.

    Examples
    --------
    >>> from fastfs.stats import acceptance_interval
    >>> round(acceptance_interval(alpha=0.01, df=20)[1], 3)
    2.845
    """
    tail = real_number("alpha", alpha, 0, 1) / 2
    if df is not None and (np.asarray(df).dtype.kind not in "iuf" or np.any(np.less_equal(df, 0))):
        raise InputError(f"df must be a number above 0, not {df!r}.")
    low = ndtri(tail) if df is None else np.where(np.isinf(df), ndtri(tail), stdtrit(df, tail))
    return (low, -low) if np.ndim(low) else (float(low), -float(low))


def z_test(
    data: Data,
    other: Data | None = None,
    *,
    sigma: ArrayLike,
    mean: ArrayLike | None = None,
    difference: ArrayLike | None = None,
    alpha: float = 0.05,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> Decision:
    """Test each feature's mean, or difference of means, with a known standard deviation.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Samples × features, or a vector for a single feature. Missing values are left out.
    other : like `data`, optional
        A second, independent sample with the same features.
    sigma : float or array
        The standard deviation, common to both samples: one number or one per feature.
    mean : float or array, optional
        For one sample, the mean under the null: one number or one per feature. By default 0.
    difference : float or array, optional
        For two samples, the first mean less the second under the null. By default 0.
    alpha : float, default 0.05
        The significance level. Decisions are not corrected for multiple testing.
    threads : int, optional
        By default, all cores.
    memory : str or float, default "1GB"
        The budget for working memory.
    progress : bool, default False
        Whether to show a progress bar.

    Returns
    -------
    Decision
        Each feature's statistic, p-value and decision.

    References
    ----------
    - Theodoridis and Koutroumbas (2009). Pattern Recognition, 4th edition, chapter 5. Academic
      Press.

    Examples
    --------
    >>> from fastfs.stats import z_test
    >>> z_test([2, 3, 4, 3], sigma=2, mean=1).statistic
    array([2.])
    """
    if sigma is None:
        raise InputError("z_test needs the known standard deviation, sigma. Without it use t_test.")
    resources = Resources.of(threads, memory, progress)
    return _test(data, other, sigma, mean, difference, alpha, resources)


def t_test(
    data: Data,
    other: Data | None = None,
    *,
    mean: ArrayLike | None = None,
    difference: ArrayLike | None = None,
    alpha: float = 0.05,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> Decision:
    """Test each feature's mean, or difference of means, by Student's two-sided t-test.

    The variance is pooled over two samples.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Samples × features, or a vector for a single feature. Missing values are left out.
    other : like `data`, optional
        A second, independent sample with the same features.
    mean : float or array, optional
        For one sample, the mean under the null: one number or one per feature. By default 0.
    difference : float or array, optional
        For two samples, the first mean less the second under the null. By default 0.
    alpha : float, default 0.05
        The significance level. Decisions are not corrected for multiple testing.
    threads : int, optional
        By default, all cores.
    memory : str or float, default "1GB"
        The budget for working memory.
    progress : bool, default False
        Whether to show a progress bar.

    Returns
    -------
    Decision
        Each feature's statistic, p-value and decision.

    References
    ----------
    - Student (1908). The probable error of a mean. Biometrika 6, 1-25.

    Examples
    --------
    >>> from fastfs.stats import t_test
    >>> t_test([5, 6, 7, 8], [1, 2, 3, 4], alpha=0.01).reject
    array([ True])
    """
    resources = Resources.of(threads, memory, progress)
    return _test(data, other, None, mean, difference, alpha, resources)


def _test(
    data: Data,
    other: Data | None,
    sigma: ArrayLike | None,
    mean: ArrayLike | None,
    difference: ArrayLike | None,
    alpha: float,
    resources: Resources,
) -> Decision:
    real_number("alpha", alpha, 0, 1)
    if (difference if other is None else mean) is not None:
        raise InputError("One sample is tested against mean, and two against difference.")
    datasets, groups = zip(
        *(_read(x, resources) for x in (data, other) if x is not None), strict=True
    )
    _check_same_features(datasets[0], datasets[-1])
    names = datasets[0].feature_names
    stated = mean if other is None else difference
    null = _per_feature("mean or difference", 0 if stated is None else stated, len(names))

    counts = np.vstack([group.count for group in groups])
    estimate = groups[0].mean[0] - (0 if other is None else groups[1].mean[0])
    with np.errstate(all="ignore"):
        if sigma is None:
            df = counts.sum(0) - float(len(groups))
            df[df <= 0] = np.nan
            sd = np.sqrt(sum(group.squares[0] for group in groups) / df)
        else:
            df, sd = np.full(len(names), np.inf), _per_feature("sigma", sigma, len(names))
            if (sd <= 0).any():
                raise InputError(f"sigma must be above 0, not {sd.min():g}.")
        statistic = (estimate - null) / (sd * np.sqrt((1 / counts).sum(0)))
    if (undefined := names[np.isnan(statistic)]).size:
        warn(
            f"The test is undefined for {counted(len(undefined), 'feature')} with too few values, "
            f"an infinite one, or no variation. The first is {undefined[0]!r}."
        )
    distinct, which = np.unique(df, return_inverse=True)
    high = acceptance_interval(alpha, distinct)[1][which]
    p = Tail.of_t(statistic, df).p(resources.threads)
    return Decision(names, estimate, statistic, df, p, -high, high, np.abs(statistic) > high)


def _read(data: Any, resources: Resources) -> tuple[Dataset, FeatureMoments]:
    if (
        not isinstance(data, str | os.PathLike)
        and len(getattr(data, "shape", None) or np.shape(data)) == 1
    ):
        data = data.to_frame() if hasattr(data, "to_frame") else np.reshape(data, (-1, 1))
    with opened(data, memory=resources.memory) as dataset:
        return dataset, feature_moments(dataset, resources)


def _check_same_features(first: Dataset, second: Dataset) -> None:
    if first.shape[1] != second.shape[1]:
        raise InputError(
            f"The two samples have {first.shape[1]:,} and {second.shape[1]:,} features. `other` is "
            "a second matrix, not labels: split the data by its labels, or use fastfs.rank."
        )
    named = first.given_feature_names is not None and second.given_feature_names is not None
    if named and first.shape[1] > 1:
        for place in np.flatnonzero(first.feature_names != second.feature_names)[:1]:
            raise InputError(
                f"Feature {place} is {first.feature_names[place]!r} in the first sample but "
                f"{second.feature_names[place]!r} in the second. Put them in the same order."
            )


def _per_feature(name: str, stated: ArrayLike, features: int) -> Array:
    values = np.asarray(stated)
    if values.dtype.kind not in "iuf" or values.shape not in ((), (features,)):
        raise InputError(f"{name} must be one number, or one for each of {features:,} features.")
    if not np.isfinite(values).all():
        raise InputError(f"{name} must be finite.")
    return np.broadcast_to(values, features)

"""The textbook tests of a mean and of a difference of means, for every feature."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri, stdtrit

from fastfs.data.dataset import Dataset
from fastfs.data.inputs import opened
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted, real_number, warn
from fastfs.stats.tails import Tail
from fastfs.summaries.describe import Description, describe
from fastfs.types import Array

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Decision:
    """A test's outcome, with one entry per feature."""

    names: Array
    #: The mean, or the first mean less the second.
    estimate: Array
    statistic: Array
    #: Infinite for the z test.
    df: Array
    p: Array
    #: The acceptance interval of the statistic.
    low: Array
    high: Array
    #: Whether the statistic lies outside it. False where it is undefined.
    reject: Array

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(vars(self)).set_index("names").rename_axis("feature")


def acceptance_interval(rho: float, df: Any = None) -> tuple[Any, Any]:
    """`(low, high)`, within which a statistic leaves the null standing at significance `rho`.

    The statistic is normal, or with `df` Student's t.
    """
    tail = real_number("rho", rho, 0, 1) / 2
    if df is not None and (np.asarray(df).dtype.kind not in "iuf" or np.any(np.less_equal(df, 0))):
        raise InputError(f"df must be a number above 0, not {df!r}.")
    low = ndtri(tail) if df is None else np.where(np.isinf(df), ndtri(tail), stdtrit(df, tail))
    return (low, -low) if np.ndim(low) else (float(low), -float(low))


def z_test(
    data: Any,
    other: Any = None,
    *,
    sigma: Any,
    mean: Any = None,
    difference: Any = None,
    rho: float = 0.05,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> Decision:
    """`t_test` for a known standard deviation `sigma`, common to both samples."""
    if sigma is None:
        raise InputError("z_test needs the known standard deviation, sigma. Without it use t_test.")
    return _test(data, other, sigma, mean, difference, rho, Resources.of(threads, memory, progress))


def t_test(
    data: Any,
    other: Any = None,
    *,
    mean: Any = None,
    difference: Any = None,
    rho: float = 0.05,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> Decision:
    """Test each feature's mean against `mean`, or its excess over `other` against `difference`.

    Both default to 0, and may have one value per feature. The test is two-sided, at significance
    level `rho`, with the variance pooled over two samples. A vector is a single feature.
    """
    return _test(data, other, None, mean, difference, rho, Resources.of(threads, memory, progress))


def _test(
    data: Any, other: Any, sigma: Any, mean: Any, difference: Any, rho: float, resources: Resources
) -> Decision:
    acceptance_interval(rho)
    if (difference if other is None else mean) is not None:
        raise InputError("One sample is tested against mean, and two against difference.")
    datasets, groups = zip(
        *(_read(x, resources) for x in (data, other) if x is not None), strict=True
    )
    _check_same_features(datasets[0], datasets[-1])
    names = datasets[0].feature_names
    given = mean if other is None else difference
    null = _per_feature("mean or difference", 0 if given is None else given, len(names))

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
    high = acceptance_interval(rho, distinct)[1][which]
    p = Tail.of_t(statistic, df).p(resources.threads)
    return Decision(names, estimate, statistic, df, p, -high, high, np.abs(statistic) > high)


def _read(data: Any, resources: Resources) -> tuple[Dataset, Description]:
    if (
        not isinstance(data, str | os.PathLike)
        and len(getattr(data, "shape", None) or np.shape(data)) == 1
    ):
        data = data.to_frame() if hasattr(data, "to_frame") else np.reshape(data, (-1, 1))
    with opened(data) as dataset:
        return dataset, describe(dataset, resources)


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


def _per_feature(name: str, given: Any, features: int) -> Array:
    values = np.asarray(given)
    if values.dtype.kind not in "iuf" or values.shape not in ((), (features,)):
        raise InputError(f"{name} must be one number, or one for each of {features:,} features.")
    if not np.isfinite(values).all():
        raise InputError(f"{name} must be finite.")
    return np.broadcast_to(values, features)

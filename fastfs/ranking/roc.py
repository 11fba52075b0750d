"""One feature's ROC curve."""

from typing import NamedTuple

import numpy as np

from fastfs._utils.types import Array, Data, Label, PerSample
from fastfs.data.blocks import to_dense
from fastfs.design.arguments import DesignArguments
from fastfs.design.build import build_design
from fastfs.errors import InputError
from fastfs.io.inputs import opened
from fastfs.ranking.score_selection import ScoreSelection


class RocCurve(NamedTuple):
    fpr: Array
    tpr: Array
    thresholds: Array


def roc_curve(
    data: Data, y: PerSample, feature: int | str, *, positive: Label = None, reference: Label = None
) -> RocCurve:
    """The ROC curve of one feature. The area under it is the score `auc`.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Samples × features, in any form that `fastfs.rank` takes.
    y : array-like or str
        One class per sample, or the name of an annotation.
    feature : int or str
        Its position or its name.
    positive : optional
        Compare this class with the rest.
    reference : optional
        Compare `positive` with this class alone.

    Returns
    -------
    fpr, tpr, thresholds : ndarray
        The false and true positive rates of calling the values at or above each threshold positive.
        They run from (0, 0), at an infinite threshold, to (1, 1), with a point for each distinct
        value.

    References
    ----------
    - Hanley and McNeil (1982). The meaning and use of the area under a receiver operating
      characteristic (ROC) curve. Radiology 143, 29-36.

    Examples
    --------
    >>> import fastfs
    >>> fastfs.roc_curve([[1], [2], [3], [4]], [0, 1, 0, 1], 0).tpr
    array([0. , 0.5, 0.5, 1. , 1. ])
    """
    with opened(data, y) as dataset:
        design = build_design(dataset, DesignArguments(y, positive, reference))
        ScoreSelection.of("auc").resolved(design)
        target = design.target
        if np.ndim(feature):
            raise InputError(f"roc_curve takes one feature, not {feature!r}.")
        values = to_dense(dataset.read([feature]))[:, 0]
    if min(np.bincount(target.codes[(target.codes >= 0) & (values == values)], minlength=2)) == 0:
        raise InputError(f"The feature {feature!r} has no values in one of the two groups.")
    return curve_of(values, target.codes)


def curve_of(values: Array, codes: Array) -> RocCurve:
    """The curve of values whose codes are 1 (positive), 0 or -1 (left out)."""
    used = (codes >= 0) & (values == values)
    distinct, places = np.unique(values[used], return_inverse=True)
    counts = [np.bincount(places[codes[used] == code], minlength=len(distinct)) for code in (0, 1)]
    fpr, tpr = (np.append(0, count[::-1].cumsum()) / count.sum() for count in counts)
    return RocCurve(fpr, tpr, np.append(np.inf, distinct[::-1]))

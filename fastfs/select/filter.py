"""The head of a ranking, as a scikit-learn selector."""

from typing import Any

from fastfs.design.design import Traits
from fastfs.select.base import Selector
from fastfs.select.filter_rules import FilterRules


class Filter(FilterRules, Selector):
    """Keep the features that score best on their own.

    A feature is kept if it passes every rule given, and with no rule the best 10 are kept.
    Features without a score come last, and are kept only to make up `k` or `share`.

    Parameters
    ----------
    by : str or callable, default "auto"
        Any score of `fastfs.rank`, its ``_p`` column, or a function ``f(X, y)``. "auto" is t for
        two groups, f for more, r for a continuous target and cox for survival. On a table with
        categories it is the p-value of each column's association with the target.
    k : int or "all", optional
        Keep at most so many.
    share : float, optional
        Keep at most this share of all features.
    threshold : float, optional
        The least strength (``|t|``, ``roc_area``, ...), or the largest p-value or stump's error.
    fdr : float, optional
        The largest q-value.
    multiclass : {"overall", "round_robin"}, default "overall"
        Under "round_robin" the classes take turns to add their next marker, so that rare classes
        get features too. Under "overall", a two-group score on more classes counts for each
        feature the class in which it is the strongest marker. In both, `fdr` holds per class.
    p_values : {"calibrated", "textbook"}, default "calibrated"
        Calibrated p-values also hold for sparse, tied or skewed features and for few samples.
        The textbook's are those of SciPy and R.
    min_nonzero : int, optional
        Do not score features with fewer non-zero values.
    bins : int or "auto", default "auto"
        The number of bins for mi.
    binning : {"quantile", "width"}, default "quantile"
        Whether the bins hold equal counts or have equal widths.
    positive, reference : optional
        Compare one class with the rest, or with one other.
    target : {"auto", "classes", "continuous"}, default "auto"
        How to read `y`.
    threads : int, optional
        By default one per core.
    memory : str or float, default "1GB"
        The budget for working memory.
    progress : bool, default False
        Whether long scans show a bar.

    Attributes
    ----------
    order_ : ndarray
        The positions of the features kept, best first.
    scores_, pvalues_ : ndarray of shape (n_features,)
        Each feature's strength, and its p-value or None. When selecting by class, they are known
        only for the features kept.
    picked_for_ : ndarray or None
        When selecting by class, the class of each feature kept.
    positive_ : object
        Of two groups, the one in which a positive score is higher.

    Examples
    --------
    >>> from fastfs.select import Filter
    >>> X = [[1, 5, 0], [2, 3, 1], [3, 4, 0], [6, 4, 1], [8, 6, 0]]
    >>> Filter("t", k=1).fit(X, [0, 0, 0, 1, 1]).order_
    array([0])
    """

    _takes_categories = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = Traits.NOTHING not in self._supported()
        return tags

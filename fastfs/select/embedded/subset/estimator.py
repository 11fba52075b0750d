"""Best subsets as a scikit-learn selector."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import numpy as np

from fastfs._utils.types import Array, Columns, Data, FeatureCount, PerSample
from fastfs.engine.blas import blas_threads
from fastfs.engine.resources import Resources
from fastfs.errors import counted, warn
from fastfs.learners.training_set import TrainingSet
from fastfs.select.embedded.linear import LinearProblem, LinearSelector
from fastfs.select.embedded.subset.model import RIDGE
from fastfs.select.embedded.subset.search import Search


@dataclass(eq=False, repr=False)
class BestSubset(LinearSelector):
    """Keeps the `k` features that together fit a linear or logistic model best, by splicing.

    It swaps the members whose loss would cost least for the outsiders that would gain most, until
    the fit stops improving. No coefficient is shrunk as in the lasso, so a feature gains nothing
    by resembling one that is in. The subset is nearly always the best of a small problem, but no
    search short of all subsets can promise that.

    A continuous target is fitted by least squares. Classes are fitted as by scikit-learn's
    ``LogisticRegression(C=10)`` on standardised features, which has a solution even if they are
    separable. A category, or a number with the mark of its gaps, is one feature of several
    columns, and pays for each as in the corrected AIC.

    Parameters
    ----------
    k : int, "auto" or "all", default 10
        How many features to keep. The subsets of different sizes need not be nested.
    memory : str or float, default "1GB"
        The budget for working memory. It must hold all samples of ``4 * k`` features.
    positive, reference, target, normalize, threads, progress
        As in `fastfs.rank`.
    cv
        As in `Filter`.

    Attributes
    ----------
    order_ : ndarray
        The positions of the features kept, in the order of a forward search among them.
    coef_, intercept_, positive_
        As in `Lasso`, for the model of the features kept.
    effects_ : dict
        The coefficients of gaps and of levels, by name. A level's is its difference from the
        commonest level.

    References
    ----------
    - Zhu, Wen, Zhu, Zhang and Wang (2020). A polynomial algorithm for best-subset selection
      problem. PNAS 117, 33117-33123.
    - Hurvich and Tsai (1989). Regression and time series model selection in small samples.
      Biometrika 76, 297-307.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 500))
    >>> X[:, 0] += 2 * (X[:, 3] + 2 * X[:, 7])  # The best alone, but needless beside those two.
    >>> fastfs.select.BestSubset(2).fit(X, X[:, 3] + 2 * X[:, 7]).order_
    array([7, 3])
    """

    k: FeatureCount = 10

    def first_picks(self, k: int) -> Array | None:
        return self.order_ if k >= len(self.order_) else None

    def details(self) -> Columns:
        if not self._gap_effects:
            return super().details()
        none = np.zeros(self.coef_.shape[:-1])
        effects = np.array([self._gap_effects.get(feature, none) for feature in self.order_])
        return super().details() | self._by_class("gap_effect", effects.T)

    def _fit(self, X: Data, y: "PerSample | None", **per_sample: Any) -> Self:
        super()._fit(X, y, **per_sample)
        model = f"logistic regression with C = {1 / RIDGE:g}" if self._classes else "least squares"
        self.notes_.append(f"The subset is the best that splicing found for {model}.")
        return self

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        k, resources = self._resolve_k(), resources.halved()
        problem = LinearProblem.of(data, resources)
        with blas_threads(1), closing(Search(problem, resources)) as search:
            fit, order, rank = search.best(k), search.order(), search.rank()
        if data.continuous and len(fit.coef) >= len(data.y) and k < self.n_features_in_:
            warn(
                f"Any {counted(k, 'feature')} fit {len(data.y):,} samples exactly, so some of "
                'these are arbitrary. Lower k, or use k="auto".'
            )
        elif rank < k < self.n_features_in_:
            warn(
                f"The features kept are constant or linearly dependent: {rank:,} would fit as well "
                f'as these {k:,}. Lower k, or use k="auto".'
            )
        free = problem.terms.shape[1]
        coef = np.zeros((len(problem.encoding.features), fit.coef.shape[1]))
        coef[problem.encoding.columns_of(fit.features)] = fit.coef[free:]
        self._keep_model(data, problem, fit.coef[0], coef)
        return np.append(order, np.delete(np.arange(self.n_features_in_), order)[: k - len(order)])

    def _path_lengths(self) -> Iterator[int]:
        return (50 * 2**step for step in count())  # Large subsets are dear.

    def _subsets(self, data: TrainingSet, ks: list[int], resources: Resources) -> list[Array]:
        problem = LinearProblem.of(data, resources := resources.halved())
        with blas_threads(1), closing(Search(problem, resources)) as search:
            return list(search.path(ks))

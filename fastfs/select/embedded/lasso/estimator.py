"""The lasso as a scikit-learn selector."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Columns, Covariates, Data, FeatureCount, PerSample
from fastfs.engine.blas import blas_threads
from fastfs.engine.resources import Resources
from fastfs.errors import counted, real_number, warn
from fastfs.learners.training_set import TrainingSet
from fastfs.select.base import Comparing
from fastfs.select.embedded.lasso.features import Standardised
from fastfs.select.embedded.lasso.loss import Loss
from fastfs.select.embedded.lasso.working_set import LassoPath
from fastfs.select.ties import best_first


@dataclass(eq=False, repr=False)
class Lasso(Comparing):
    """Keeps the features of an L1-penalised linear or logistic regression (Tibshirani).

    The model is linear for a continuous target, logistic for two classes and multinomial for
    more. Features are standardised, and a missing value counts as its feature's mean. Only a
    working set of features is in memory: the rest are scanned until none breaks the conditions
    for an optimum, so the solution is that of the whole lasso. Of identical features it keeps
    the first.

    Parameters
    ----------
    k : int or "all", default 10
        Keep the first `k` features to enter the model as the penalty falls.
    alpha : float, optional
        Keep the features that are active at this penalty instead; `k` is then ignored. It is the
        `alpha` of scikit-learn's `Lasso`, or 1 / (`C` × samples) of its `LogisticRegression`.
    memory : str or float, default "1GB"
        The budget for working memory. It must hold all samples of the features that are kept.
    positive, reference, target, normalize, threads, progress
        As in `fastfs.rank`.

    Attributes
    ----------
    order_ : ndarray
        The positions of the features kept: as they entered, or with `alpha`, largest coefficient
        first.
    coef_ : ndarray of shape (n_features,), or (n_classes, n_features) for three or more classes
        The coefficients of the standardised features at `alpha_`. A feature that entered may have
        gone back to zero. Of two classes, a positive coefficient favours `positive_`.
    intercept_ : float, or ndarray of shape (n_classes,)
        The intercept, with features and covariates at their means.
    alpha_ : float
        The penalty: `alpha`, or the one at which the next feature would enter.
    positive_ : class or None
        The positive one of two classes.

    References
    ----------
    - Tibshirani (1996). Regression shrinkage and selection via the lasso. J R Stat Soc B 58,
      267-288.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 500))
    >>> fastfs.select.Lasso(2).fit(X, X[:, 3] - 2 * X[:, 7]).order_
    array([7, 3])
    """

    k: FeatureCount = 10
    alpha: float | None = None

    def fit(
        self,
        X: Data,
        y: "PerSample | None" = None,
        sample_weight: "PerSample | None" = None,
        covariates: "Covariates | None" = None,
    ) -> Self:
        """Choose the features.

        Parameters
        ----------
        X, y
            As `data` and `y` in `fastfs.rank`, but `y` is paired with a DataFrame by position.
        sample_weight : array or str, optional
            A weight for each sample. Whole weights equal repeated samples.
        covariates : array, DataFrame, str or list of str, optional
            Kept in the model with no penalty, such as age or batch. The features chosen are then
            those that add to them.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight=sample_weight, covariates=covariates)

    def first_picks(self, k: int) -> Array | None:
        return self.order_[:k] if self.alpha is None else self.order_

    def details(self) -> Columns:
        kept = self.coef_[..., self.order_]
        if kept.ndim == 1:
            return {"coef": kept}
        return {f"coef_{name}": row for name, row in zip(self._classes, kept, strict=True)}

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        # The products are too small to share, and BLAS's threads would spin on our cores.
        with blas_threads(1):
            return self._solve(data, resources)

    def _solve(self, data: TrainingSet, resources: Resources) -> Array:
        alpha = None if self.alpha is None else real_number("alpha", self.alpha, 0)
        k = self._resolve_k() if alpha is None else 0
        weights = np.ones(len(data.y)) if data.weights is None else data.weights
        loss = Loss.of(data.y, len(data.classes), weights)
        scanning = resources.halved()
        features = Standardised(data.dataset, data.weights, scanning)
        fit = LassoPath(features, _unpenalised_columns(data.covariates, loss), loss, scanning)
        if alpha is None:
            order = fit.follow_path(k)
        else:
            fit.solve_at(alpha / loss.unit)

        terms, coef = fit.coef[0], fit.coef[fit.free :]
        active = np.flatnonzero(coef.any(1))
        if len(data.classes) > 2:  # A shift of all classes' coefficients changes no probability.
            coef[active] -= np.median(coef[active], axis=1, keepdims=True)
        intercept = (terms + features.offsets @ coef) * loss.unit + loss.centre
        many = len(data.classes) > 2
        self.coef_ = coef.T.copy() if many else coef[:, 0] * loss.unit
        self.intercept_ = intercept - intercept.mean() if many else float(intercept[0])
        self.alpha_ = fit.alpha * loss.unit if alpha is None else alpha
        self._classes = data.classes
        self.positive_ = data.classes[1] if len(data.classes) == 2 else None
        if alpha is not None:
            return np.asarray(active[best_first(np.abs(coef[active]).max(1))])
        return _pad_to_k(order, k, np.where(features.scale > 0, fit.gradient_sizes, np.nan))


def _unpenalised_columns(covariates: Array | None, loss: Loss) -> Array:
    """The intercept, and the covariates that vary, standardised."""
    intercept = np.ones_like(loss.weights)
    if covariates is None:
        return intercept
    varying = covariates[:, np.ptp(covariates, axis=0) > 0]
    centred = varying - loss.weights.T @ varying
    return np.hstack([intercept, centred / np.sqrt(loss.weights.T @ np.square(centred))])


def _pad_to_k(order: list[int], k: int, gradient_sizes: Array) -> Array:
    """The features that entered, then as many as `k` needs of those that came nearest."""
    if len(order) == k:
        return np.array(order, np.intp)
    if k < len(gradient_sizes):
        warn(
            f"Only {counted(len(order), 'feature')} entered the lasso: the others add nothing to "
            f"the fit. {k - len(order):,} more were added to reach k. Lower k to leave them out."
        )
    others = np.delete(np.arange(len(gradient_sizes)), order)
    return np.append(np.array(order, np.intp), others[best_first(gradient_sizes[others])])[:k]

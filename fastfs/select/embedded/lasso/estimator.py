"""The lasso as a scikit-learn selector."""

from dataclasses import dataclass

import numpy as np

from fastfs._utils.types import Array, Columns, FeatureCount
from fastfs.engine.blas import blas_threads
from fastfs.engine.resources import Resources
from fastfs.errors import counted, fraction, real_number, warn
from fastfs.learners.training_set import TrainingSet
from fastfs.select.embedded.lasso.groups import Groups
from fastfs.select.embedded.lasso.working_set import LassoPath
from fastfs.select.embedded.linear import LinearProblem, LinearSelector
from fastfs.select.ties import best_first


@dataclass(eq=False, repr=False)
class Lasso(LinearSelector):
    """Keeps the features of a linear or logistic regression with a lasso or elastic net penalty.

    The model is linear for a continuous target, logistic for two classes and multinomial for
    more. Features are standardised. A category enters or leaves as a whole, under a group penalty.
    A gap counts as its feature's mean, and a feature also enters if its being missing predicts the
    target. Only a working set of features is in memory: the rest are scanned until none breaks the
    conditions for an optimum, so the solution is that of the whole problem.

    Parameters
    ----------
    k : int, "auto" or "all", default 10
        Keep the first `k` features to enter the model as the penalty falls.
    alpha : float, optional
        Keep the features that are active at this penalty instead; `k` is then ignored. It is the
        `alpha` of scikit-learn's `ElasticNet`, or 1 / (`C` × samples) of its `LogisticRegression`.
    l1_ratio : float, default 1.0
        The lasso's share of the penalty, above 0, as in scikit-learn; the rest is a ridge. At 1,
        the first of identical features stands for all. Below it, correlated ones are kept together.
    cv : int, float, splitter or list of pairs, optional
        The folds that choose `k` if it is "auto".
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
        gone back to zero. Of two classes, a positive coefficient favours `positive_`. A category
        has the standard deviation of its effect, with the second level's sign if there are two.
    effects_ : dict
        What a level or a gap adds to the linear predictor, under a name such as "town=Leeds" or
        "age is missing", with a list for three or more classes. Those left out add nothing.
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
    - Zou and Hastie (2005). Regularization and variable selection via the elastic net. J R Stat
      Soc B 67, 301-320.
    - Yuan and Lin (2006). Model selection and estimation in regression with grouped variables.
      J R Stat Soc B 68, 49-67.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 500))
    >>> fastfs.select.Lasso(2).fit(X, X[:, 3] - 2 * X[:, 7]).order_
    array([7, 3])
    """

    k: FeatureCount = 10
    alpha: float | None = None
    l1_ratio: float = 1.0

    def first_picks(self, k: int) -> Array | None:
        return self.order_[:k] if self.alpha is None else self.order_

    def details(self) -> Columns:
        columns, by_gaps = super().details(), np.isin(self.order_, list(self._gap_effects))
        return columns | {"gaps_matter": by_gaps} if by_gaps.any() else columns

    @property
    def _chooses_k(self) -> bool:
        return self.alpha is None and super()._chooses_k

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        # The products are too small to share, and BLAS's threads would spin on our cores.
        with blas_threads(1):
            return self._solve(data, resources)

    def _solve(self, data: TrainingSet, resources: Resources) -> Array:
        alpha = None if self.alpha is None else real_number("alpha", self.alpha, 0)
        k = self._resolve_k() if alpha is None else 0
        l1_ratio = fraction("l1_ratio", self.l1_ratio)  # A pure ridge would keep every feature.
        problem = LinearProblem.of(data, scanning := resources.halved(), every_level=True)
        loss, columns, groups = problem.loss, problem.columns, Groups.of(problem.encoding)
        # The path's alpha is that of the L1 term alone, for a target in standard units.
        unit, ridge = loss.unit / l1_ratio, loss.unit * (1 - l1_ratio) / l1_ratio
        fit = LassoPath(columns, groups, problem.terms, loss, ridge, scanning)
        if alpha is None:
            order = fit.follow_path(k)
        else:
            fit.solve_at(alpha / unit)

        self.alpha_ = fit.alpha * unit if alpha is None else alpha
        coef = fit.coef[fit.free :]
        if len(data.classes) > 2 and not ridge:  # A shift of all classes changes no probability.
            lone = groups.starts[(groups.widths == 1) & coef[groups.starts].any(1)]
            coef[lone] -= np.median(coef[lone], axis=1, keepdims=True)
        self._keep_model(data, problem, fit.coef[0], coef)
        if alpha is None:
            sizes = fit.sizes.reshape(len(groups.starts), -1).max(1)
            varies = groups.norms(columns.scale) > 0
            return _pad_to_k(order, k, groups.largest(np.where(varies, sizes, np.nan)))
        strengths = groups.largest(groups.norms(coef).max(1))
        active = np.flatnonzero(strengths)
        return np.asarray(active[best_first(strengths[active])])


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

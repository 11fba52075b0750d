"""Stability selection by complementary pairs, with a bound on the expected false selections."""

from bisect import bisect
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import has_fit_parameter

from fastfs._utils.types import Array, Columns, Covariates, Data, FeatureCount, PerSample
from fastfs.data.dataset import Dataset
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, muted, real_number, whole_number
from fastfs.learners.estimators import Seed, resolve_seed
from fastfs.learners.training_set import TrainingSet
from fastfs.select.base import Selector, Supervised
from fastfs.select.foreign import picks_of
from fastfs.summaries.feature_moments import feature_moments


@dataclass(eq=False, repr=False)
class Stable(Supervised):
    """Keeps the features that a selector picks again and again from halves of the samples.

    The samples are split in two `n_pairs` times, within each class, and the selector is fitted to
    each half. The threshold on how often a feature is picked is the lowest at which Shah and
    Samworth's (2013) unimodal bound on the expected number of false selections is at most
    `false_selections`. If no threshold meets it, an error says what would.

    The bound counts only features that the selector picks no more often than average. That covers
    noise, but perhaps not a feature that is correlated with a real one: `Filter` picks it every
    time, while `Lasso` seldom does.

    Parameters
    ----------
    selector : estimator
        Any selector, of fastfs or scikit-learn. It should keep somewhat more features than you
        expect to be real, and far fewer than there are.
    false_selections : float, default 1.0
        The most false selections to expect, on average.
    k : int, "all" or "auto", default "all"
        Keep at most this many of the stable features.
    n_pairs : int, default 50
        How many times the samples are split. The selector is fitted twice as often.
    target : {"auto", "classes", "continuous"}, default "auto"
        What `y` holds. "auto" leaves it to a selector of fastfs.
    random_state : int, RandomState or Generator, optional
        Seeds the splits. None is the same as 0.
    memory : str or float, default "1GB"
        The budget for working memory. A selector of scikit-learn needs half of the data to fit.
    normalize, threads, progress
        As in `fastfs.rank`.
    cv
        As in `Filter`.

    Attributes
    ----------
    order_ : ndarray
        The positions of the features kept, most often picked first.
    frequency_ : ndarray of shape (n_features,)
        The share of the halves in which each feature was picked.
    threshold_ : float
        The least frequency that is kept.
    bound_ : float
        The expected false selections at that threshold.

    References
    ----------
    - Meinshausen and Bühlmann (2010). Stability selection. J R Stat Soc B 72, 417-473.
    - Shah and Samworth (2013). Variable selection with error control: another look at stability
      selection. J R Stat Soc B 75, 55-80.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(200, 300))
    >>> stable = fastfs.select.Stable(fastfs.select.Filter(k=5))
    >>> stable.fit(X, X[:, 3] + X[:, 7] > 0).order_
    array([3, 7])
    """

    selector: BaseEstimator
    false_selections: float = 1.0
    _: KW_ONLY
    k: FeatureCount = "all"
    n_pairs: int = 50
    random_state: Seed = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if hasattr(self.selector, "get_support"):
            tags.input_tags.sparse = get_tags(self.selector).input_tags.sparse
        return tags

    @property
    def _takes_categories(self) -> bool:  # type: ignore[override]
        return getattr(self.selector, "_takes_categories", True)

    @property
    def _nonlinear(self) -> bool:  # type: ignore[override]
        return getattr(self.selector, "_nonlinear", True)

    def fit(
        self,
        X: Data,
        y: "PerSample | None" = None,
        groups: "PerSample | None" = None,
        covariates: "Covariates | None" = None,
        event: "PerSample | None" = None,
    ) -> Self:
        """Choose the features.

        Parameters
        ----------
        X, y
            As `data` and `y` in `fastfs.rank`, but `y` is paired with a DataFrame by position.
        groups : array or str, optional
            Samples that share a group, such as a patient, stay in the same half. The bound needs
            this where samples are not independent.
        covariates : array, DataFrame, str or list of str, optional
            For a selector whose `fit` takes them, such as `Lasso`.
        event : array or str, optional
            For `Filter`: true where the event was seen, if `y` is a survival time.

        Returns
        -------
        self
        """
        if isinstance(self.selector, type) or not hasattr(self.selector, "fit_transform"):
            raise InputError(
                f"selector must be a selector, such as fastfs.select.Lasso(20), not "
                f"{self.selector!r}."
            )
        passed = {"covariates": covariates, "event": event}
        for name, values in passed.items():
            if values is not None and not self._takes(name):
                raise InputError(f"{type(self.selector).__name__} does not take {name}.")
        try:
            return self._fit(X, y, groups=groups, **passed)
        finally:
            self.__dict__.pop("_inner", None)

    def details(self) -> Columns:
        return {"frequency": self.frequency_[self.order_]}

    def _takes(self, argument: str) -> bool:
        if argument in ("groups", "sample_weight"):  # The bound does not hold for weighted samples.
            return argument == "groups"
        if isinstance(self.selector, Selector):
            return self.selector._takes(argument)
        return argument != "event" and bool(has_fit_parameter(self.selector, argument))

    def _training_set(self, dataset: Dataset, y: "PerSample | None", **options: Any) -> TrainingSet:
        self._inner = clone(self.selector)
        if not isinstance(self._inner, Selector):
            return super()._training_set(dataset, y, **options)
        if self.target != "auto" and hasattr(self._inner, "target"):
            self._inner.set_params(target=self.target)
        self._inner.n_features_in_ = self.n_features_in_
        return self._inner._training_set(dataset, y, **options)

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        allowed = real_number("false_selections", self.false_selections, 0)
        k, fits = self._resolve_k(), 2 * whole_number("n_pairs", self.n_pairs, 1)
        random = np.random.default_rng([resolve_seed(self.random_state), 0x57AB1E])
        split, counts = _splitter(data), np.zeros(self.n_features_in_, np.intp)
        halves = (half for _ in range(fits // 2) for half in split(random))
        for done, half in enumerate(tracked(halves, fits, "Resampling", resources.progress)):
            with muted() if done else nullcontext():  # Later fits would repeat the warnings.
                counts[self._picks(data.take(half), resources)] += 1

        # Constant features cannot be picked, and would flatter the bound if they counted.
        varying = (feature_moments(data.dataset, resources).squares[0] != 0) | (counts > 0)
        features, picked = max(int(varying.sum()), 1), counts.sum() / fits
        bounds = false_selection_bounds(picked, features, fits // 2)
        if bounds[-1] > allowed:  # An empty list would pass for data without a real feature.
            raise InputError(_cannot_be_met(allowed, picked, features, fits // 2))
        least = int((bounds <= allowed).argmax())
        self.frequency_, self.threshold_ = counts / fits, least / fits
        self.bound_ = float(bounds[least])
        order = np.argsort(-counts, kind="stable")
        return order[counts[order] >= least][:k]

    def _picks(self, half: TrainingSet, resources: Resources) -> Array:
        inner = self._inner
        if isinstance(inner, Selector):
            # Its own limits hold only where it sets them, and within ours.
            own = Resources.of(inner.threads or resources.threads, inner.memory)
            budget = resources.memory if inner.memory == "1GB" else own.memory
            own = Resources(min(own.threads, resources.threads), min(budget, resources.memory))
            inner.set_params(threads=own.threads, memory=own.memory, progress=False)
            return inner._selected(half, own)
        return picks_of(inner, half, resources)


def false_selection_bounds(picked: float, features: int, pairs: int) -> Array:
    """The bound if features are kept that at least 0, 1, ... 2 × `pairs` halves picked.

    It is Shah and Samworth's under unimodality where that applies, and else their worst case.
    """
    share, threshold = picked / features, np.arange(2 * pairs + 1) / (2 * pairs)
    step, lead = 1 / (2 * pairs), 2 * threshold - 1
    with np.errstate(divide="ignore"):
        worst = np.where(lead > 0, 1 / lead, np.inf)
        unimodal = np.where(
            threshold <= 3 / 4, 1 / (2 * (lead - step)), 4 * (1 - threshold + step) / (1 + 2 * step)
        )
    applies = (share <= 3**-0.5) & (np.arange(2 * pairs + 1) >= pairs + 2)
    applies &= threshold > 1 / 2 + min(share**2, step + 3 / 4 * share**2)
    factor = np.where(applies, np.minimum(unimodal, worst), worst)
    return np.multiply(factor, share * picked, out=factor, where=np.isfinite(factor))


def _cannot_be_met(allowed: float, picked: float, features: int, pairs: int) -> str:
    def best(count: float) -> float:
        return float(false_selection_bounds(count, features, pairs)[-1])

    most = bisect(range(1, features + 1), allowed, key=best)
    lower = f"Have the selector keep at most {most:,}, or raise" if most else "Raise"
    return (
        f"The bound of {allowed:g} false selections cannot be met: with "
        f"{picked:,.0f} of {features:,} features picked from each half, the best is "
        f"{best(picked):.3g}. {lower} false_selections."
    )


def _splitter(data: TrainingSet) -> Callable[[np.random.Generator], list[Array]]:
    """A function that deals the samples, or their groups, into two halves within each class."""
    units = np.arange(len(data.y)) if data.groups is None else data.groups
    _, first, unit_of = np.unique(units, return_index=True, return_inverse=True)
    by_class = not data.continuous and (data.y == data.y[first][unit_of]).all()
    strata = data.y[first] if by_class else np.zeros(len(first), np.intp)
    sizes, what = np.bincount(strata), "samples" if data.groups is None else "groups"
    if sizes.min() < 2 or len(first) < 4:
        rare = f"the class {data.classes[sizes.argmin()]!r} has" if by_class else "there are"
        raise InputError(
            f"Stable splits the {what} in two, and needs at least 4, with 2 in each class, but "
            f"{rare} {sizes.min()}."
        )

    def split(random: np.random.Generator) -> list[Array]:
        second = np.empty(len(first), bool)
        second[np.lexsort((random.random(len(first)), strata))] = np.arange(len(first)) % 2
        return [np.flatnonzero(second[unit_of]), np.flatnonzero(~second[unit_of])]

    return split

"""The head of a ranking, as a scikit-learn selector."""

from collections import deque
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from sklearn.utils import Tags

from fastfs._utils.types import (
    Array,
    Binning,
    Bins,
    Columns,
    Covariates,
    Data,
    FeatureCount,
    Label,
    PerSample,
    PValues,
)
from fastfs.data.categorical_features import categorical_mask, require_numbers
from fastfs.data.dataset import Dataset
from fastfs.design.design import Traits
from fastfs.design.marker_groups import label_lists
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, fraction, listing, unknown
from fastfs.learners.estimators import OnCluster
from fastfs.learners.training_set import TrainingSet
from fastfs.ranking.markers.procedure import markers
from fastfs.ranking.result import Ranking
from fastfs.ranking.score_selection import ScoreSelection, split_column
from fastfs.scores.statistic import Settings, Statistic
from fastfs.scores.table import STATISTICS
from fastfs.select.base import Comparing
from fastfs.select.information.association import association

_USUAL_K = 10
#: Scores that see only what a linear model can use.
_LINEAR = ("auto", "t", "welch", "f", "r", "moderated_t", "moderated_f", "snr", "cox")
_MULTICLASS = ("overall", "round_robin")


@dataclass(eq=False, repr=False)
class Filter(Comparing, OnCluster):
    """Keep the features that score best on their own.

    A feature is kept if it passes every rule given, and with no rule the best 10 are kept.
    Features without a score come last, and are kept only to make up `k` or `share`.

    Parameters
    ----------
    by : str or callable, default "auto"
        Any score of `fastfs.rank`, its ``_p`` column, or a function ``f(X, y)``. "auto" is t for
        two groups, f for more, r for a continuous target and cox for survival. On a table with
        categories it is the p-value of each column's association with the target.
    k : int, "all" or "auto", optional
        Keep at most so many. "auto" keeps the fewest whose cross-validated error is not
        clearly above the lowest, which may be none.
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
    cv : int, float, splitter or list of (train, test), optional
        The folds for ``k="auto"``: by default five, stratified and shuffled. For samples in time
        order, give a ``TimeSeriesSplit``.
    normalize, p_values, min_nonzero, bins, binning, positive, reference, target
        As in `fastfs.rank`.
    threads, memory, progress, client
        As in `fastfs.rank`.

    Attributes
    ----------
    order_ : ndarray
        The positions of the features kept, best first.
    k_ : int
        How many were kept.
    k_errors_ : DataFrame
        Under ``k="auto"``, the `error` and its `error_se` for each k that was tried, and the
        `tolerance` by which it may exceed the lowest.
    scores_, pvalues_ : ndarray of shape (n_features,)
        Each feature's strength, and its p-value or None. When selecting by class, they are known
        only for the features kept.
    picked_for_ : ndarray or None
        When selecting by class, the class of each feature kept.
    positive_ : object
        Of two groups, the one in which a positive score is higher.

    References
    ----------
    - Guyon and Elisseeff (2003). An introduction to variable and feature selection. JMLR 3,
      1157-1182.

    Examples
    --------
    >>> from fastfs.select import Filter
    >>> X = [[1, 5, 0], [2, 3, 1], [3, 4, 0], [6, 4, 1], [8, 6, 0]]
    >>> Filter("t", k=1).fit(X, [0, 0, 0, 1, 1]).order_
    array([0])
    """

    by: str | Callable[..., Any] = "auto"
    _: KW_ONLY
    k: FeatureCount | None = None
    share: float | None = None
    threshold: float | None = None
    fdr: float | None = None
    multiclass: Literal["overall", "round_robin"] = "overall"
    p_values: PValues = "calibrated"
    min_nonzero: int | None = None
    bins: Bins = "auto"
    binning: Binning = "quantile"

    _takes_categories = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = Traits.NOTHING not in self._supported() or self._chooses_k
        return tags

    def fit(
        self,
        X: Data,
        y: "PerSample | None" = None,
        sample_weight: "PerSample | None" = None,
        covariates: "Covariates | None" = None,
        event: "PerSample | None" = None,
        groups: "PerSample | None" = None,
    ) -> Self:
        """Choose the features.

        Parameters
        ----------
        X, y
            As `data` and `y` in `fastfs.rank`, but `y` is paired with a DataFrame by position.
            Lists of labels, or a table of 0 and 1, select for each label against the rest.
        sample_weight : array or str, optional
            As `weights` in `fastfs.rank`.
        covariates : array, DataFrame, str or list of str, optional
            What the score is adjusted for.
        event : array or str, optional
            True where the event was seen, if `y` is a survival time.
        groups : array or str, optional
            Samples that share a group, such as a patient, share their fold under ``k="auto"``.

        Returns
        -------
        self
        """
        return self._fit(
            X, y, sample_weight=sample_weight, covariates=covariates, event=event, groups=groups
        )

    @property
    def _nonlinear(self) -> bool:  # type: ignore[override]
        return callable(self.by) or split_column(self.by)[0] not in _LINEAR

    def details(self) -> Columns:
        return self._details

    def _supported(self) -> Traits:
        """The designs that the score `by` supports; empty for "auto" or a function."""
        known = STATISTICS.get(split_column(self.by)[0]) if isinstance(self.by, str) else None
        return Traits(0) if known is None else known.supports

    def _takes(self, argument: str) -> bool:
        if argument != "covariates":
            return super()._takes(argument)
        adjusts = self.by == "auto" or Traits.COVARIATES in self._supported()
        return adjusts and self.multiclass == "overall"

    def _training_set(self, dataset: Dataset, y: "PerSample | None", **options: Any) -> TrainingSet:
        if self.multiclass not in _MULTICLASS:
            raise unknown("multiclass", self.multiclass, _MULTICLASS)
        if not (isinstance(self.by, str) or callable(self.by)):
            raise InputError(
                f"by must name a score, not {self.by!r}. The number of features is a keyword, as "
                'in Filter("auc", k=20).'
            )
        choice = ScoreSelection.of(None, None if self.by == "auto" else self.by)
        count = dataset.shape[0]
        if Traits.NOTHING in self._supported() and not self._chooses_k:
            return TrainingSet.of(dataset, np.arange(count), target="continuous", **options)
        if (lists := label_lists(dataset, y)) is not None:
            options |= {"positive": self.positive, "reference": self.reference}
            options['k="auto"'] = self._chooses_k or None
            for name in (name for name, value in options.items() if value is not None):
                raise InputError(f"{name} does not go with several labels for each sample.")
            return TrainingSet(dataset, np.fromiter(lists[0], object), [], np.ones(count, bool))
        correlating = choice.correlating and self.multiclass == "overall"
        return super()._training_set(dataset, y, correlating=correlating, survival=True, **options)

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        in_turn, many = self.multiclass == "round_robin", len(data.classes) > 2
        if data.y.dtype == object:  # Lists of labels.
            require_numbers(data.dataset, "A target of several labels")
            self.positive_ = None
            return self._from_markers(data, self._choice("t"))
        if in_turn and data.continuous:
            raise InputError(
                'multiclass="round_robin" needs classes, but the target is continuous.'
            )
        if categorical_mask(data.dataset) is not None:
            return self._from_mixed_table(data, resources)
        usual = "r" if data.continuous else "f" if many and not in_turn else "t"
        self.positive_ = data.classes[1] if len(data.classes) == 2 and not in_turn else None
        choice, most = self._choice(usual if data.events is None else "cox"), self._max_features()
        if in_turn or (many and Traits.MANY not in choice.named[self._score].supports):
            return self._from_markers(data, choice)
        ranking = data.rank(choice, self._settings(), resources)
        statistic = ranking.statistics[self._score]
        self._check_rules(statistic)  # Only now is it known whether a function gives p-values.
        order = ranking.order[self._passes(ranking)[ranking.order]][:most]
        self.scores_ = ranking.strength()
        self.picked_for_: Array | None = None
        self.pvalues_ = ranking[f"{self._score}_p"] if statistic.has_p else None
        self._details = {column: ranking[column][order] for column in ranking.columns}
        return np.asarray(order)

    def _choice(self, usual: str) -> ScoreSelection:
        """The score, checked against the rules. Sets `by_`."""
        by = usual if self.by == "auto" else self.by
        choice = ScoreSelection.of([by if callable(by) else split_column(by)[0]], by)
        self.by_, self._score = choice.by, next(iter(choice.listed))
        self._check_rules(choice.named[self._score])
        return choice

    def _settings(self) -> Settings:
        return Settings(self.min_nonzero or 0, self.bins, self.binning, p_values=self.p_values)

    def _from_mixed_table(self, data: TrainingSet, resources: Resources) -> Array:
        if self.by not in ("auto", "mi", "mi_p"):
            require_numbers(data.dataset, f"by={self.by!r}", 'Use by="auto" or "mi".')
        for name, unusable in (
            ("multiclass", self.multiclass != "overall"),
            ("min_nonzero", self.min_nonzero),
            ("sample_weight", data.weights is not None),
            ("covariates", data.covariates is not None),
            ("A survival target", data.events is not None),
        ):
            if unusable:
                require_numbers(data.dataset, name)
        columns = association(data, self._settings(), resources)
        self.by_, self.pvalues_ = "association_p", columns["association_p"]
        self.scores_, self.positive_, self.picked_for_ = -columns["association_log10p"], None, None
        if self.by == "mi":
            self.by_, self.scores_ = "mi", columns["mi"]
        passes = np.ones(self.n_features_in_, bool)
        if self.fdr is not None:
            passes &= columns["association_q"] <= fraction("fdr", self.fdr)
        if (cutoff := self._threshold()) is not None:
            passes &= self.scores_ >= cutoff if self.by == "mi" else self.pvalues_ <= cutoff
        order = np.argsort(-self.scores_, kind="stable")
        order = order[passes[order]][: self._max_features()]
        self._details = {name: values[order] for name, values in columns.items()}
        return order

    def _from_markers(self, data: TrainingSet, choice: ScoreSelection) -> Array:
        if data.weights is not None or data.covariates is not None:
            raise InputError(
                "Selecting for each class in turn supports no sample_weight or covariates. Use "
                'by="f", which tests all classes at once.'
            )
        most, settings = self._max_features(), self._settings()
        options: dict[str, Any] = vars(settings) | self._run_options() | {"client": self.client}
        del options["intervals"]  # The one setting that is no argument.
        top = None if most is None else max(most, 1)
        scores: Any = choice.listed.values()
        found = markers(data.dataset, data.y, scores=scores, by=self.by_, top=top, **options)
        return self._by_class(list(found.values()), data.classes or list(found), most)

    def _max_features(self) -> int | None:
        limits = [] if self.k is None else [self._resolve_k()]
        if self.share is not None:
            limits.append(max(1, round(fraction("share", self.share) * self.n_features_in_)))
        return min(limits, default=None if self._has_cutoff() else _USUAL_K)

    def _has_cutoff(self) -> bool:
        return self.threshold is not None or self.fdr is not None

    def _threshold(self) -> float | None:
        if self.threshold is None:
            return None
        if not isinstance(self.threshold, Real) or np.isnan(self.threshold):
            raise InputError(f"threshold must be a number, not {self.threshold!r}.")
        return float(self.threshold)

    def _check_rules(self, statistic: Statistic) -> None:
        if self.fdr is not None and fraction("fdr", self.fdr) and not statistic.has_p:
            tests = listing((name for name, entry in STATISTICS.items() if entry.has_p), 30)
            raise InputError(
                f"fdr needs p-values, which {statistic.name!r} lacks. These have them: {tests}."
            )
        if (self._threshold() or 0) > 0.5 and self.by_ in ("auc", "roc_area"):
            raise InputError(
                "The threshold for auc is on roc_area, its distance from 0.5: 0.3 keeps an AUC of "
                "at least 0.8 or at most 0.2."
            )

    def _passes(self, ranking: Ranking) -> Array:
        passes = np.ones(len(ranking), bool)
        if self.fdr is not None:
            passes &= ranking[f"{self._score}_q"] <= self.fdr
        if (cutoff := self._threshold()) is not None:
            is_p = split_column(self.by_, ranking.statistics)[1]
            lowest_first = is_p or ranking.statistics[self._score].lowest_first
            passes &= ranking[self.by_] <= cutoff if lowest_first else ranking.strength() >= cutoff
        return passes

    def _by_class(self, rankings: list[Ranking], classes: list[Label], most: int | None) -> Array:
        """Select from the markers of all classes.

        An entry is one (class, feature) pair of the concatenated rankings.
        """
        features = np.concatenate(
            [np.arange(len(r)) if most is None else r.features for r in rankings]
        )
        merit = np.concatenate([ranking.merit for ranking in rankings])
        owners = np.arange(len(rankings)).repeat(len(rankings[0]))
        worthy = np.concatenate([self._passes(ranking) for ranking in rankings]) & (merit > 0)
        entries = np.lexsort((features, -merit))
        rest = entries[:0] if self._has_cutoff() else entries[~worthy[entries]]
        entries = entries[worthy[entries]]
        if self.multiclass == "round_robin":
            entries = _in_turn(
                [entries[owners[entries] == c] for c in range(len(classes))], features
            )
        entries = np.concatenate([entries, rest])
        entries = entries[np.sort(np.unique(features[entries], return_index=True)[1])][:most]

        order, self.picked_for_ = features[entries], np.array(classes, object)[owners[entries]]
        self._details = {"class": self.picked_for_}
        for column in rankings[0].columns:
            self._details[column] = np.concatenate([r[column] for r in rankings])[entries]
        self.scores_, p_values = np.full((2, self.n_features_in_), np.nan)
        self.scores_[order], p_column = merit[entries], f"{self._score}_p"
        p_values[order] = self._details.get(p_column, np.nan)
        self.pvalues_ = p_values if p_column in self._details else None
        return np.asarray(order)


def _in_turn(lists: list[Array], features: Array) -> Array:
    """From each list in turn, the next entry whose feature has not been taken."""
    queue, taken = deque(map(iter, lists)), {}
    while queue:
        entries = queue.popleft()
        for entry in entries:
            if features[entry] not in taken:
                taken[features[entry]] = entry
                queue.append(entries)
                break
    return np.array(list(taken.values()), np.intp)

"""What a learner is to predict, and how its predictions are scored."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier, is_regressor
from sklearn.utils.metaestimators import available_if

from fastfs._utils.types import Array, Block, PerSample
from fastfs.data.dataset import Dataset
from fastfs.errors import InputError, muted, unknown
from fastfs.learners.classifiers import with_equal_priors
from fastfs.learners.estimators import as_input_error
from fastfs.learners.folds import Scoring
from fastfs.learners.survival import concordance
from fastfs.learners.training_set import TrainingSet

#: Up to this many numbers such as 0.5 and 1.5 are classes to a classifier.
_MOST_FRACTIONAL_CLASSES = 20
#: A class is rare if another is over this many times its size.
_RARE = 2
#: Scorers that take the label 1 for the positive class unless they are told another.
_ONE_SIDED = {
    "f1": (metrics.f1_score, "predict"),
    "jaccard": (metrics.jaccard_score, "predict"),
    "precision": (metrics.precision_score, "predict"),
    "recall": (metrics.recall_score, "predict"),
    "average_precision": (metrics.average_precision_score, ("decision_function", "predict_proba")),
    "neg_brier_score": (metrics.brier_score_loss, "predict_proba"),
}


def training_set_for(
    estimator: BaseEstimator,
    dataset: Dataset,
    y: "PerSample | None",
    *,
    target: str = "auto",
    **options: Any,
) -> TrainingSet:
    """The labels as a continuous target for a regressor, and otherwise as classes."""
    if options.get("survival"):
        if is_classifier(estimator):
            raise InputError('A classifier cannot predict survival. Use estimator="cox".')
        return TrainingSet.of(dataset, y, **options)
    if is_regressor(estimator):
        if target == "classes":
            raise InputError('target="classes" does not fit the estimator, which is a regressor.')
        return TrainingSet.of(dataset, y, target="continuous", **options)
    data = TrainingSet.of(dataset, y, target=target, **options)
    if not data.continuous:
        return data
    count = len(np.unique(data.y))
    if target == "auto" and count <= min(len(data.y) / 2, _MOST_FRACTIONAL_CLASSES):
        with muted():
            return TrainingSet.of(dataset, y, target="classes", **options)
    raise InputError(
        f"The estimator is a classifier, but y is continuous, with {count:,} different numbers in "
        f"{len(data.y):,} samples. For a continuous target, use a regressor such as Ridge() "
        "(--estimator ridge)."
    )


def allowing_for_rare_classes(
    model: BaseEstimator, scoring: Scoring, data: TrainingSet, *, built_in: bool
) -> tuple[BaseEstimator, Scoring, list[str]]:
    """The model and the scoring to use, and a note if either was changed.

    Where a class is rare, accuracy is best served by never predicting it, whatever the features.
    """
    if data.continuous or not (scoring is None or (built_in and scoring == "balanced_accuracy")):
        return model, scoring, []
    sizes = np.bincount(data.y)
    least = sizes[sizes > 0].min()
    if sizes.max() <= _RARE * least:
        return model, scoring, []
    note = (
        f"The classes have from {least:,} to {sizes.max():,} samples, so each counts equally, in "
        'the score (balanced accuracy) and in the model\'s decisions. scoring="accuracy" counts '
        "each sample equally."
    )
    return with_equal_priors(model), "balanced_accuracy", [note]


def scorer_for(estimator: BaseEstimator, scoring: Scoring, data: TrainingSet) -> Any:
    """scikit-learn's scorer. One that singles out a class gets the positive class of `data`."""
    if scoring is not None and not callable(scoring):
        if not isinstance(scoring, str) or scoring not in metrics.get_scorer_names():
            raise unknown("scoring", scoring, metrics.get_scorer_names())
        if scoring in _ONE_SIDED and len(data.classes) == 2:
            metric, response = _ONE_SIDED[scoring]
            return metrics.make_scorer(
                metric,
                response_method=response,
                greater_is_better=not scoring.startswith("neg_"),
                pos_label=data.labels[data.y.argmax()],
            )
    with as_input_error():
        return metrics.check_scoring(estimator, scoring)


class HeldOut(NamedTuple):
    """A fitted model with its test samples: their values, and their rows in the data."""

    model: BaseEstimator
    values: Block
    rows: Array


def pooled_score(scorer: Callable[..., float], parts: Sequence[HeldOut], labels: Array) -> float:
    """`labels` are those of all samples."""
    model, values, rows = parts[0]
    if len(parts) > 1:
        rows = np.concatenate([part.rows for part in parts])
        model, values = _Pooled(parts), rows[:, None]
    return float(scorer(model, values, labels[rows]))


class _Pooled(ClassifierMixin, BaseEstimator):
    """Shows a scorer the held-out predictions of several folds as those of one model."""

    def __init__(self, parts: Sequence[HeldOut]) -> None:
        self.parts = parts

    @property
    def classes_(self) -> Array:
        return np.unique(np.concatenate([part.model.classes_ for part in self.parts]))

    def _all_have(self, method: str) -> bool:
        return all(hasattr(part.model, method) for part in self.parts)

    def predict(self, _: Array) -> Array:
        return np.concatenate([model.predict(values) for model, values, _ in self.parts])

    @available_if(lambda self: self._all_have("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, _: Array) -> Array:
        return np.concatenate([model.decision_function(values) for model, values, _ in self.parts])

    @available_if(lambda self: self._all_have("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, _: Array) -> Array:
        classes = self.classes_  # A fold may have had none of some class to train on.
        return np.vstack(
            [
                model.predict_proba(values) @ (model.classes_[:, None] == classes)
                for model, values, _ in self.parts
            ]
        )


class Metric:
    """`scoring` as an error, for which lower is better and a perfect model has 0."""

    def __init__(self, data: TrainingSet, model: BaseEstimator, scoring: Scoring) -> None:
        self._labels = data.labels
        if data.events is not None and not callable(scoring):
            if scoring not in (None, "concordance"):
                raise unknown("scoring for survival", scoring, ["concordance"])
            scoring = concordance
        scoring = "neg_mean_squared_error" if scoring is None and data.continuous else scoring
        self._scorer = _share_right if scoring is None else scorer_for(model, scoring, data)
        if scoring == "balanced_accuracy" and not data.continuous:
            self._scorer = _mean_recall
        name = getattr(scoring, "__name__", str(scoring))
        self._perfect = 0 if name.startswith("neg_") or "greater_is_better=False" in name else 1
        self.name = f"1 - {name}" if self._perfect else name.removeprefix("neg_")
        if scoring is None:
            self.name = "error rate"

    def error(self, parts: Sequence[HeldOut]) -> float:
        return self._perfect - pooled_score(self._scorer, parts, self._labels)


def _share_right(model: BaseEstimator, values: Block, labels: Array) -> float:
    return float(np.mean(model.predict(values) == labels))


def _mean_recall(model: BaseEstimator, values: Block, labels: Array) -> float:
    """scikit-learn's scorer takes longer to check the labels than a filter takes to select."""
    right = np.ravel(model.predict(values)) == labels
    return float(np.mean([right[labels == each].mean() for each in np.unique(labels)]))

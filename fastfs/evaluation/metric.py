"""The error of fitted models on the samples that they have not seen."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastfs._utils.types import Array
from fastfs.errors import unknown
from fastfs.learners.held_out import HeldOut, pooled_score
from fastfs.learners.scoring import scorer_for
from fastfs.learners.survival import concordance
from fastfs.learners.training_set import TrainingSet


class Metric:
    """`scoring` as an error, for which lower is better and a perfect model has 0."""

    def __init__(self, data: TrainingSet, model: Any, scoring: Any) -> None:
        self._labels = data.labels
        if data.events is not None and not callable(scoring):
            if scoring not in (None, "concordance"):
                raise unknown("scoring for survival", scoring, ["concordance"])
            scoring = concordance
        scoring = "neg_mean_squared_error" if scoring is None and data.continuous else scoring
        self._scorer = _share_right if scoring is None else scorer_for(model, scoring, data)
        name = getattr(scoring, "__name__", str(scoring))
        self._perfect = 0 if name.startswith("neg_") or "greater_is_better=False" in name else 1
        self.name = f"1 - {name}" if self._perfect else name.removeprefix("neg_")
        if scoring is None:
            self.name = "error rate"

    def error(self, parts: Sequence[HeldOut]) -> float:
        return self._perfect - pooled_score(self._scorer, parts, self._labels)


def _share_right(model: Any, values: Any, labels: Array) -> float:
    return float(np.mean(model.predict(values) == labels))

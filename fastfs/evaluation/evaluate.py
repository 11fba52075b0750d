"""An honest error for each number of features, from selecting inside every fold."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from fastfs.data.inputs import opened
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, muted, whole_number
from fastfs.evaluation.cross_validation import CrossValidation
from fastfs.evaluation.pipeline import SelectionPipeline
from fastfs.evaluation.result import Evaluation
from fastfs.learners.classifiers import as_estimator
from fastfs.learners.folds import make_folds
from fastfs.learners.scoring import training_set_for
from fastfs.select.base import resolve_k


def evaluate(
    data: Any,
    y: Any,
    selector: Any,
    estimator: Any = "centroid",
    *,
    ks: Any,
    k_param: str = "k",
    cv: Any = 10,
    groups: Any = None,
    scoring: Any = None,
    seed: int = 0,
    repeats: int = 1,
    tune: bool = True,
    positive: Any = None,
    reference: Any = None,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> Evaluation:
    """Cross-validate selecting `k` features and then fitting `estimator`, for each of `ks`.

    `selector` is any selector or pipeline, and `k_param` its parameter for the number of features.
    A pipeline that ends in a model needs no `estimator`. Folds are stratified, shuffled by `seed`,
    drawn `repeats` times, and keep `groups` whole. The error is the misclassification rate, or the
    mean squared error of a regressor; with `scoring`, it is 1 less that score, or the loss itself
    for one named "neg_...". `tune=False` skips the inner loop, which takes most of the time, and
    leaves `tuned_error` NaN. `threads` and `memory` hold for each fastfs step that sets none.
    """
    resources, has_model = Resources.of(threads, memory, progress), estimator != "centroid"
    pipeline = SelectionPipeline(
        selector, k_param, has_model, {"threads": threads, "memory": memory}
    )
    if pipeline.model is not None and has_model:
        raise InputError("The pipeline ends in a model, and estimator names another. Drop one.")
    model = as_estimator(estimator if pipeline.model is None else pipeline.model)
    seed, sizes = whole_number("seed", seed), _checked_ks(ks)
    seeds = range(seed, seed + whole_number("repeats", repeats, 1))
    if len(seeds) > 1 and not isinstance(cv, Real):
        raise InputError("repeats needs a number for cv. With a splitter, use a repeating one.")
    with opened(data, y, groups) as dataset:
        compared = {"positive": positive, "reference": reference}
        labelled = training_set_for(model, dataset, y, groups=groups, **compared)
        largest = resolve_k(max(sizes), dataset.shape[1]) if pipeline.counts_features else 0
        folds = [fold for each in seeds for fold in make_folds(labelled, cv, each)]
        validation = CrossValidation(labelled, pipeline, model, scoring, sizes, resources)
        biased = validation.selected_first(folds)
        errors, chosen, tuned = [], [], []
        with muted():
            for train, test in tracked(folds, len(folds), "Cross-validating", progress):
                found, features = validation.selected_inside(train, test)
                errors.append(found)
                chosen.append(features)
                tuned.append(found[validation.inner_choice(train, seed)] if tune else np.nan)
        traced = all(features is not None for fold in chosen for features in fold)
        by_k = list(map(list, zip(*chosen, strict=True))) if traced else None
        result = np.array(sizes), np.array(errors), biased, float(np.mean(tuned)), by_k
        notes = _notes(largest, min(len(train) for train, _ in folds))
        return Evaluation(*result, dataset.feature_names, validation.measure, notes)


def _checked_ks(ks: Any) -> list[int]:
    given = ks if isinstance(ks, Iterable) and not isinstance(ks, str) else [ks]
    sizes = [whole_number("Each of ks", k, 1) for k in given]
    if not sizes:
        raise InputError("ks is empty. List the numbers of features to try, such as [5, 20, 100].")
    return sizes


def _notes(k: int, samples: int) -> list[str]:
    if 2 * k <= samples:
        return []
    return [
        f"k = {k:,} is large for {samples:,} training samples. The best number of features is "
        f"usually near a tenth to a half of the samples, unless the estimator is regularised."
    ]

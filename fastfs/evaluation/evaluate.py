"""An honest error for each number of features, from selecting inside every fold."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from fastfs._utils.types import Covariates, Data, Label, PerSample, TargetKind
from fastfs.data.categorical_features import with_coded_categories
from fastfs.depth.scoring import as_scored
from fastfs.design.covariates import column_names
from fastfs.design.survival import is_survival_record
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, muted, recorded, whole_number
from fastfs.evaluation.cross_validation import CrossValidation
from fastfs.evaluation.pipeline import SelectionPipeline
from fastfs.evaluation.result import Evaluation
from fastfs.io.inputs import opened
from fastfs.learners.estimators import Seed, as_input_error, resolve_seed
from fastfs.learners.folds import Fold, InTimeOrder, Scoring, Splitting, make_folds
from fastfs.learners.models import as_estimator
from fastfs.learners.scoring import allowing_for_rare_classes, training_set_for
from fastfs.select.base import Selector, resolve_k


def evaluate(
    data: Data,
    y: "PerSample | None",
    selector: BaseEstimator,
    estimator: str | BaseEstimator = "centroid",
    *,
    ks: int | Iterable[int] | Literal["auto"],
    k_param: str = "k",
    cv: Splitting = 10,
    groups: "PerSample | None" = None,
    covariates: "Covariates | None" = None,
    event: "PerSample | None" = None,
    scoring: Scoring = None,
    random_state: Seed = None,
    repeats: int = 1,
    tune: bool = True,
    positive: Label | None = None,
    reference: Label | None = None,
    target: TargetKind = "auto",
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> Evaluation:
    """Estimate by nested cross-validation the error of selecting features and fitting a model.

    Features are selected anew inside every fold, for each of `ks`, and the error is set beside
    that of using no features at all.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Samples × features. The model gets a mixed table's categories as indicators and its
        numbers standardised, unless it is a pipeline that starts with an encoder. Gaps get the
        training mean, and an indicator if they go with the target, unless the model takes them.
    y : array or str
        The target, or the name of its column or annotation; None for the file's own label.
    selector : estimator
        Any selector or pipeline. A pipeline that ends in a model needs no `estimator`.
    estimator : estimator or str, default "centroid"
        Any of scikit-learn's, or "centroid", "lda", "naive_bayes", "knn", "svm", "logistic" or
        "ridge". For survival it is "cox", a Cox model with a ridge penalty, or any model that
        takes scikit-survival's records and predicts a risk.
    ks : int, list of int or "auto"
        The numbers of features to try. With "auto", a selector of fastfs chooses its own in each
        fold, as under ``k="auto"``; the result's one k is its choice from all samples.
    k_param : str, default "k"
        The selector's parameter for that number. `n_features_to_select` and `max_features` are
        detected automatically.
    cv : int, float, splitter or list of (train, test), default 10
        A number of stratified folds, the share of samples in one validation set, or the folds.
        If these run forward in time, as those of `TimeSeriesSplit` do, so do those that choose k.
    groups : array or str, optional
        Samples that share a group, such as a patient, share their fold.
    covariates : array, DataFrame, str or list of str, optional
        Known predictors, such as age or batch. Every model has them beside its features, the
        baseline has them alone, and a selector whose `fit` takes them gets them.
    event : array or str, optional
        True where the event was seen; `y` is then the survival time. The error is 1 less Harrell's
        concordance. A structured array of scikit-survival's also works as `y`.
    scoring : str or callable, optional
        A scorer of scikit-learn. The error is 1 less the score, or the loss itself for one named
        "neg_...". By default it is the share misclassified, or the mean squared error. If one
        class is over twice the size of another, it is the mean of the classes' shares
        misclassified, and the model decides as if all were equally common.
    random_state : int, RandomState or Generator, optional
        Seeds the folds. None is the same as 0.
    repeats : int, default 1
        How often the folds are drawn.
    tune : bool, default True
        Whether to run the inner loop that gives `tuned_error`. It takes most of the time.
    target : {"auto", "classes", "continuous"}, default "auto"
        What `y` holds. For a regressor it is continuous.
    threads : int, optional
        For each step of fastfs that sets none. By default, all cores.
    memory : str or float, default "1GB"
        The budget for each step of fastfs that sets none.
    positive, reference, progress
        As in `fastfs.rank`.

    Returns
    -------
    Evaluation
        The errors, the baseline, and the features that each fold chose.

    References
    ----------
    - Ambroise and McLachlan (2002). Selection bias in gene extraction on the basis of microarray
      gene-expression data. PNAS 99, 6562-6566.
    - Nadeau and Bengio (2003). Inference for the generalization error. Mach Learn 52, 239-281.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(80, 200))
    >>> y = np.arange(80) % 2 == 0
    >>> X[y, 7] += 10
    >>> result = fastfs.evaluate(X, y, fastfs.select.Filter(), ks=[1, 5], cv=4)
    >>> result.tuned_error, result.baseline_error
    (0.0, 0.5)
    """
    resources, has_model = Resources.of(threads, memory, progress), estimator != "centroid"
    pipeline = SelectionPipeline(
        selector, k_param, has_model, {"threads": threads, "memory": memory}
    )
    if pipeline.model is not None and has_model:
        raise InputError("The pipeline ends in a model, and estimator names another. Drop one.")
    survival = event is not None or is_survival_record(y)
    estimator = "cox" if survival and not has_model else estimator
    model = as_estimator(estimator if pipeline.model is None else pipeline.model)
    seed, sizes = resolve_seed(random_state), _checked_ks(ks, pipeline)
    seeds = range(seed, seed + whole_number("repeats", repeats, 1))
    if len(seeds) > 1 and not isinstance(cv, Real):
        raise InputError("repeats needs a number for cv. With a splitter, use a repeating one.")
    per_sample: dict[str, Any] = {"groups": groups, "covariates": covariates, "event": event}
    compared: dict[str, Any] = {"positive": positive, "reference": reference, "target": target}
    names = column_names(y, **per_sample) + pipeline.annotations
    table = data if isinstance(data, pd.DataFrame) else None
    with (
        recorded() as notes,
        opened(with_coded_categories(data, *names), *names, memory=resources.memory) as dataset,
    ):
        if isinstance(selector, Selector) and selector._normalization() == "auto":
            # On counts, the model would learn the depth. A pipeline prepares its own values.
            dataset = as_scored(dataset, dataset, "auto", resources)
        labelled = training_set_for(model, dataset, y, survival=survival, **per_sample, **compared)
        built_in = pipeline.model is None and isinstance(estimator, str)
        model, scoring, how = allowing_for_rare_classes(model, scoring, labelled, built_in=built_in)
        counts = sizes if pipeline.counts_features else None
        largest = resolve_k(max(counts), dataset.shape[1]) if counts else 0
        folds = [fold for each in seeds for fold in make_folds(labelled, cv, each)]
        pipeline.time_order = InTimeOrder.like(folds)
        validation = CrossValidation(labelled, table, pipeline, model, scoring, sizes, resources)
        pools = validation.pools(folds)
        with as_input_error():
            biased, sizes = validation.biased_errors(pools)
            baseline, baseline_errors = validation.baseline(pools)
            with muted():  # Each fold would repeat what the fit to all samples said.
                errors, tuned, chosen = validation.nested_cv_errors(pools, seed if tune else None)
    traced = all(features is not None for fold in chosen for features in fold)
    return Evaluation(
        ks=np.array(sizes),
        fold_errors=errors,
        biased_error=biased,
        tuned_error=float(tuned.mean()),
        chosen=list(map(list, zip(*chosen, strict=True))) if traced else None,
        names=dataset.feature_names,
        measure=validation.metric.name,
        notes=list(
            dict.fromkeys([*_notes(largest, folds, len(pools)), *how, *dataset.notes, *notes])
        ),
        baseline=baseline,
        baseline_fold_errors=baseline_errors,
        tuned_fold_errors=tuned,
        test_share=sum(len(test) for _, test in folds) / len(pools) / len(labelled.y),
    )


def _checked_ks(ks: int | Iterable[int] | str, pipeline: SelectionPipeline) -> list[int] | None:
    if isinstance(ks, str) and ks == "auto":
        if not isinstance(pipeline.core, Selector) or pipeline.k_name != "k":
            raise InputError('ks="auto" needs a selector of fastfs. List the numbers to try.')
        return None
    counts = ks if isinstance(ks, Iterable) and not isinstance(ks, str) else [ks]
    sizes = [whole_number("Each of ks", k, 1) for k in counts]
    if not sizes:
        raise InputError("ks is empty. List the numbers of features to try, such as [5, 20, 100].")
    return sizes


def _notes(k: int, folds: list[Fold], pools: int) -> list[str]:
    notes, samples = [], min(len(train) for train, _ in folds)
    if 2 * k > samples:
        notes.append(
            f"k = {k:,} is large for {samples:,} training samples. The best number of features is "
            "usually near a tenth to a half of the samples, unless the estimator is regularised."
        )
    if pools < len(folds):
        notes.append(
            f"Some folds lack a class or an event, so the predictions of the {len(folds):,} folds "
            f"were pooled into {pools:,} that can be scored."
        )
    return notes

"""Kohavi and John's strong and weak relevance, by tests of conditional independence."""

from collections.abc import Iterator
from itertools import combinations
from math import comb, prod

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from fastfs._utils.types import Array, Bins, Data, Label, PerSample, TargetKind
from fastfs.data.blocks import to_dense
from fastfs.data.categorical_features import categorical_mask, with_coded_categories
from fastfs.depth.scoring import Normalize, opened_for_scoring
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, fraction, whole_number
from fastfs.learners.training_set import TrainingSet
from fastfs.select.information.binned import BinRule
from fastfs.select.information.mutual import joint_codes, strata
from fastfs_kernels.select.independence import stratified_statistics

MOST_FEATURES = 12
_PERMUTATIONS = 200
_NO_INFORMATION = 1e-9


def relevance(
    data: Data,
    y: "PerSample | None" = None,
    *,
    bins: Bins = 3,
    alpha: float = 0.01,
    seed: int = 0,
    exact: bool | None = None,
    positive: Label | None = None,
    reference: Label | None = None,
    target: TargetKind = "auto",
    normalize: Normalize = "auto",
    progress: bool = False,
) -> pd.Series:
    """Label each of up to 12 features "strong", "weak" or "irrelevant" (Kohavi and John).

    A feature is strong if the target depends on it given all the others, weak if only given some of
    them (or none), and otherwise irrelevant. Where the samples are too few to tell weak from
    strong, the label is "relevant".

    Parameters
    ----------
    data, y
        As in `fastfs.rank`.
    bins : int or "auto"
        The number of bins for each feature, up to 255; "auto" is the cube root of the samples.
    alpha : float
        A bound on the chance of any false dependence.
    seed : int
        Seeds the random draws.
    exact : bool, optional
        Take the rows as the whole population, and test nothing. By default that is so for a
        complete truth table whose rows repeat. One whose rows do not could be noise, so say which.
    positive, reference, target, normalize, progress
        As in `fastfs.rank`.

    Returns
    -------
    Series
        The label of each feature, by name.

    References
    ----------
    - Kohavi and John (1997). Wrappers for feature subset selection. Artif Intell 97, 273-324.

    Examples
    --------
    >>> import fastfs
    >>> fastfs.relevance([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 1, 1], exact=True).tolist()
    ['strong', 'irrelevant']
    """
    rule, alpha = BinRule.of(bins), fraction("alpha", alpha)
    random = np.random.default_rng(whole_number("seed", seed))
    data, resources = with_coded_categories(data, y), Resources.of()
    with opened_for_scoring(data, y, normalize=normalize, resources=resources) as dataset:
        count = dataset.shape[1]
        if count > MOST_FEATURES:
            raise InputError(
                f"relevance tries every subset, so it takes at most {MOST_FEATURES} features, not "
                f"{count:,}. Narrow them down first, with fastfs.select.JMI for instance."
            )
        training = TrainingSet.of(dataset, y, positive=positive, reference=reference, target=target)
        values = to_dense(training.dataset.read())
        classes = rule.target_codes(training).astype(np.int64)
        names = None if dataset.given_feature_names is None else dataset.feature_names
    codes = rule.block(values, categorical_mask(dataset)).codes
    columns = list(codes.reshape(count, -1).astype(np.int64))
    if exact is None:
        exact = not training.continuous and _is_truth_table(values, columns, classes)
    # Where most combinations of bins hold one sample, a strong feature could not show it.
    thin = not exact and np.median(np.bincount(key := strata(columns, len(classes)))[key]) < 2

    labels = np.full(count, "irrelevant", dtype=object)
    for subset in tracked(_conditions(count), 2**count - 1, "Testing subsets", progress):
        is_all = len(subset) == count - 1
        # Half of alpha is for strong relevance. The rest is shared equally among subset sizes.
        level = alpha / (2 * count) / (1 if is_all else (count - 1) * comb(count - 1, len(subset)))
        open_features = [f for f in range(count) if f not in subset and labels[f] == "irrelevant"]
        if open_features:
            within = strata([columns[feature] for feature in subset], len(classes))
            order = np.argsort(within, kind="stable")
        for feature in open_features:
            rows = order[columns[feature][order] > 0]
            sample = columns[feature][rows], classes[rows], within[rows]
            if len(rows) and _dependent(*sample, None if exact else level, random):
                labels[feature] = "strong" if is_all else "relevant" if thin else "weak"
    return pd.Series(labels, index=names, name="relevance").rename_axis("feature")


def _conditions(count: int) -> Iterator[tuple[int, ...]]:
    """The sets to condition on: all features but one, and then the smallest first."""
    for size in (count - 1, *range(count - 1)):
        yield from combinations(range(count), size)


def _dependent(
    x: Array, y: Array, strata: Array, level: float | None, random: np.random.Generator
) -> bool:
    """Whether `x` and `y` depend on each other within the ascending `strata`.

    Chi-squared tables fail for small strata, each statistic in its own way. So Pearson's must be
    significant given its exact mean, and G given its mean and variance under permutations.
    """
    edges = np.flatnonzero(np.diff(strata, prepend=-1, append=-1))
    g, pearson, expected = stratified_statistics(x, y, edges)
    if level is None or g < _NO_INFORMATION:
        return g >= _NO_INFORMATION
    if chdtrc(expected, pearson) > level:
        return False
    shuffles = (np.argsort(strata + random.random(len(x))) for _ in range(_PERMUTATIONS))
    null = np.array([stratified_statistics(x[order], y, edges)[0] for order in shuffles])
    mean = max(null.mean(), 1.0)
    scale = max(null.var() / (2 * mean), 1.0)
    return bool(chdtrc(mean / scale, g / scale) <= level)


def _is_truth_table(values: Array, columns: list[Array], y: Array) -> bool:
    """Whether each combination of whole-number inputs occurs equally often, with one outcome."""
    if not (values == np.round(values.astype(np.float64))).all():
        return False
    if any(len(np.unique(raw)) > coded.max() for raw, coded in zip(values.T, columns, strict=True)):
        return False
    # A copy or a negation of an input is not a further input.
    inputs = {pd.factorize(column)[0].tobytes(): int(column.max()) for column in columns}
    repeats = np.unique(joint_codes(columns, len(y)), return_counts=True)[1]
    outcomes = len(np.unique(joint_codes([*columns, y], len(y))))
    complete = len(repeats) == outcomes == prod(inputs.values()) and np.ptp(repeats) == 0
    if complete and repeats[0] == 1:
        raise InputError(
            "The rows hold each combination of the features once. If they are a truth table, set "
            "exact=True. If the outcomes are noisy measurements, set exact=False."
        )
    return bool(complete)

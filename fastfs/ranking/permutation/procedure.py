"""`permutation_test`."""

from dataclasses import replace
from functools import partial

import numpy as np

from fastfs._utils.types import (
    Array,
    Binning,
    Bins,
    Cluster,
    Covariates,
    Data,
    Label,
    PerSample,
    TargetKind,
)
from fastfs.depth.scoring import Normalize, opened_for_scoring
from fastfs.design.arguments import DesignArguments
from fastfs.design.build import build_design
from fastfs.design.design import Design
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, recorded, whole_number
from fastfs.ranking.analysis import Analysis
from fastfs.ranking.permutation.counting import count_by_products, count_by_rescoring
from fastfs.ranking.permutation.permutations import LabelPermutations
from fastfs.ranking.permutation.products import ProductScorer, has_product_form
from fastfs.ranking.result import Ranking
from fastfs.ranking.scale_advice import advise_on_scale
from fastfs.ranking.score_selection import ScoreSelection
from fastfs.scores.statistic import Settings
from fastfs.stats.multiple_testing import adjust


def permutation_test(
    data: Data,
    y: "PerSample | None" = None,
    *,
    score: str | None = None,
    permutations: int = 10_000,
    seed: int = 0,
    positive: Label = None,
    reference: Label = None,
    target: TargetKind = "auto",
    covariates: "Covariates | None" = None,
    pairs: "PerSample | None" = None,
    normalize: Normalize = "auto",
    min_nonzero: int = 0,
    bins: Bins = "auto",
    binning: Binning = "quantile",
    trend: bool = False,
    threads: int | None = None,
    memory: str | int = "1GB",
    progress: bool = False,
    client: Cluster = None,
) -> Ranking:
    """Rank by one score, with p-values from shuffling the labels.

    Adds the columns `perm_p`, its Benjamini-Hochberg `perm_q`, and `maxt_p`, which controls the
    family-wise error rate (Westfall and Young's step-down maxT). Where the labels have no more
    distinct permutations than `permutations`, each is used once and the p-values are exact.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Samples × features.
    y : array-like or str, optional
        The label, as in `rank`.
    score : str, optional
        By default welch for two groups, t with `pairs`, f for more classes and r for a continuous
        target. Scores from class sums (t, welch, f, r, auc, chi2) are fast; with `pairs`, only t.
        Others, such as mi, read the data again for each permutation.
    permutations : int, default 10000
        How many shuffles. The smallest possible p-value is about one over this.
    seed : int, default 0
        Seeds the shuffles.
    positive, reference : optional
        Compare one class with the rest, or with one other.
    target : {"auto", "classes", "continuous"}, default "auto"
        How to read the label.
    covariates : None
        Refused: with covariates the labels cannot be shuffled freely.
    pairs : array-like or str, optional
        Identifies paired samples. Labels are then swapped within pairs.
    normalize, min_nonzero, bins, binning, trend : optional
        The scores' settings, as in `rank`.
    threads, memory, progress, client : optional
        As in `rank`.

    Returns
    -------
    Ranking

    References
    ----------
    - Westfall and Young (1993). Resampling-Based Multiple Testing. Wiley.
    - Phipson and Smyth (2010). Permutation p-values should never be zero. Stat Appl Genet Mol Biol
      9, article 39.

    Examples
    --------
    >>> import fastfs
    >>> X = [[1, 5], [2, 3], [3, 4], [6, 4], [8, 6], [9, 3]]
    >>> fastfs.permutation_test(X, [0, 0, 0, 1, 1, 1])["perm_p"].round(2)
    array([0.1, 1. ])
    """
    if covariates is not None:
        raise InputError(
            "Permutation tests do not support covariates. Use rank(..., covariates=...)."
        )
    choice = ScoreSelection.of(None if score is None else [score], None)
    whole_number("permutations", permutations, 1)
    whole_number("seed", seed)
    resources = Resources.of(threads, memory, progress, client)
    arguments = DesignArguments(y, positive, reference, target, pairs=pairs)
    with (
        recorded() as warned,
        opened_for_scoring(
            data, *arguments.annotations, normalize=normalize, resources=resources
        ) as dataset,
    ):
        design = build_design(
            dataset, arguments, correlating=choice.correlating, signed=choice.signed
        )
        if design.target.events is not None:
            raise InputError(
                "Permutation tests do not support survival times. Use rank(..., event=...)."
            )
        codes, paired = design.target.codes, pairs is not None
        if paired and design.partners is None:
            raise InputError("A permutation test with pairs needs two groups. Give positive.")
        if score is None:
            two_groups = "t" if paired else "welch"
            choice = ScoreSelection.of({0: "r", 2: two_groups}.get(len(design.target.groups), "f"))
        settings = Settings(min_nonzero, bins, binning, trend)
        analysis = Analysis.of(dataset, design, choice, settings, resources)
        advise_on_scale(analysis)
        ranking = replace(analysis, reports_unscored=False).run()
        labels = (
            codes[codes >= 0] if design.partners is None else np.ones(design.partners.shape[1], int)
        )
        shuffles = LabelPermutations(labels, permutations, seed, paired=paired)
        _add_p_values(ranking, analysis, shuffles)

    ranking.options.pop("p_values", None)  # Not a choice here.
    ranking.options.update(permutations=shuffles.count, exhaustive=shuffles.exhaustive)
    if shuffles.exhaustive:
        ranking.notes.append(f"All {shuffles.count:,} permutations of the labels were used.")
    else:
        ranking.options.update(seed=seed)
    ranking.add_notes(*warned)
    return ranking


def _add_p_values(ranking: Ranking, analysis: Analysis, shuffles: LabelPermutations) -> None:
    observed = ranking.strength()
    order = np.argsort(-observed, kind="stable")[: np.count_nonzero(observed == observed)][::-1]
    p = np.full((2, len(ranking)), np.nan)
    if len(order):
        counting = (shuffles, order, _thresholds(observed[order]), analysis.resources)
        statistic = ranking.statistics[ranking.by]
        if has_product_form(statistic, analysis.design):
            scorer = ProductScorer.of(statistic, analysis.design)
            counts = count_by_products(analysis.dataset, scorer, *counting)
        else:
            counts = count_by_rescoring(partial(_rescored, analysis), *counting)
        counts[1] = np.maximum.accumulate(counts[1, ::-1])[::-1]
        itself = not shuffles.exhaustive
        p[:, order] = (counts + itself) / (shuffles.count + itself)
    for name, values in (("perm_p", p[0]), ("perm_q", adjust(p[0])), ("maxt_p", p[1])):
        ranking.add_column(name, values)


def _thresholds(observed: Array) -> Array:
    """Just below each strength, so that an equal one counts however it was rounded."""
    slack = 1e-10 + 1e-14 * np.minimum(observed, 1e6) ** 2  # A large t has a small denominator.
    lowered: Array = observed * (1 - slack) - 1e-12
    return lowered


def _rescored(analysis: Analysis, permuted: Array, resources: Resources) -> Array:
    design = analysis.design
    if design.partners is None:
        codes = design.target.codes.copy()
        codes[codes >= 0] = permuted
        design = Design.of(analysis.dataset, design.target.with_codes(codes))
    else:
        design = design.with_swapped_pairs(permuted <= 0)
    analysis = replace(analysis, design=design, resources=resources)
    return analysis.finish(analysis.scan())[0].strength(analysis.choice.by)

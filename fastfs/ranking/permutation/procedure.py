"""`permutation_test`."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastfs.data.dataset import Dataset
from fastfs.data.inputs import opened
from fastfs.engine.request import Design
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, whole_number
from fastfs.ranking.cautions import Cautions
from fastfs.ranking.choice import Choice
from fastfs.ranking.design import settle_design
from fastfs.ranking.permutation.arrangements import Arrangements
from fastfs.ranking.permutation.counting import count_by_products, count_by_rescoring
from fastfs.ranking.permutation.products import Products, has_product_form
from fastfs.ranking.result import Ranking
from fastfs.ranking.scoring import Scoring
from fastfs.ranking.target import Target, settle_target
from fastfs.stats.multiple import adjust
from fastfs.types import Array


def permutation_test(
    data: Any,
    y: Any = None,
    *,
    score: str | None = None,
    permutations: int = 10_000,
    seed: int = 0,
    positive: Any = None,
    reference: Any = None,
    target: str = "auto",
    covariates: Any = None,
    pairs: Any = None,
    min_nonzero: int = 0,
    bins: int | str = "auto",
    binning: str = "quantile",
    trend: bool = False,
    threads: int | None = None,
    memory: str | int = "1GB",
    progress: bool = False,
    client: Any = None,
) -> Ranking:
    """Rank by one score, with p-values from shuffling the labels.

    Adds the columns `perm_p`, its Benjamini-Hochberg `perm_q`, and `maxt_p`, which holds the
    chance of any false discovery (Westfall and Young's step-down maxT). Where there are no more
    distinct arrangements than `permutations`, each is used once and the p-values are exact.

    `score` is by default welch for two groups, t with `pairs` (labels then swap within pairs),
    f for more classes and r for a continuous target. The other arguments are those of `rank`.
    """
    if covariates is not None:
        raise InputError("permutation_test cannot honour covariates: they bar shuffling the label.")
    choice = Choice.of(None if score is None else [score], None)
    whole_number("permutations", permutations, 1)
    whole_number("seed", seed)
    resources = Resources.of(threads, memory, progress, client)
    with opened(data, y, pairs) as dataset:
        compared = settle_target(
            dataset,
            y,
            kind=target,
            positive=positive,
            reference=reference,
            correlating=choice.correlating,
            signed=choice.signed,
        )
        compared, design = settle_design(dataset, compared, None, pairs)
        if design is not None and design.partners is None:
            raise InputError("A permutation test with pairs needs two groups. Give positive.")
        if score is None:
            two_groups = "welch" if design is None else "t"
            choice = Choice.of({0: "r", 2: two_groups}.get(len(compared.groups), "f"), None)
        choice = choice.settled(compared, design=design is not None)
        scoring = Scoring(choice, min_nonzero, bins, binning, trend)
        ranking = scoring.rank(dataset, compared, design, resources)
        labels = (
            compared.codes[compared.codes >= 0]
            if design is None
            else np.ones(len(design.rows), int)
        )
        arrangements = Arrangements(labels, permutations, seed, paired=design is not None)
        _add_p_values(ranking, dataset, scoring, design, arrangements, resources)

    ranking.options.update(permutations=arrangements.count, exhaustive=arrangements.exhaustive)
    if arrangements.exhaustive:
        ranking.notes.append(f"All {arrangements.count:,} arrangements of the labels were used.")
    else:
        ranking.options.update(seed=seed)
    cautions = Cautions(dataset, approximate=False)
    cautions.inspect(ranking)
    ranking.notes += cautions.issue()
    return ranking


def _add_p_values(
    ranking: Ranking,
    dataset: Dataset,
    scoring: Scoring,
    design: Design | None,
    arrangements: Arrangements,
    resources: Resources,
) -> None:
    observed = ranking.strength()
    order = ranking.order[: np.count_nonzero(observed == observed)][::-1]
    p = np.full((2, len(ranking)), np.nan)
    if len(order):
        counting = (arrangements, order, _thresholds(observed[order]), resources)
        if has_product_form(ranking.by, ranking.target, design):
            counts = count_by_products(dataset, _products(ranking, dataset, design), *counting)
        else:
            rescore = partial(_rescored, dataset, scoring, ranking.target, design)
            counts = count_by_rescoring(rescore, *counting)
        counts[1] = np.maximum.accumulate(counts[1, ::-1])[::-1]
        itself = not arrangements.exhaustive
        p[:, order] = (counts + itself) / (arrangements.count + itself)
    for name, values in (("perm_p", p[0]), ("perm_q", adjust(p[0])), ("maxt_p", p[1])):
        ranking.add_column(name, values)


def _thresholds(observed: Array) -> Array:
    """Just below each strength, so that an equal one counts however it was rounded."""
    slack = 1e-10 + 1e-14 * np.minimum(observed, 1e6) ** 2  # A large t has a small denominator.
    lowered: Array = observed * (1 - slack) - 1e-12
    return lowered


def _products(ranking: Ranking, dataset: Dataset, design: Design | None) -> Products:
    if design is None or design.partners is None:
        return Products(ranking.by, ranking.target, np.flatnonzero(ranking.target.codes >= 0), None)
    in_matrix = np.arange(dataset.shape[0]) if dataset.rows is None else dataset.rows
    samples, partners = np.searchsorted(in_matrix, (design.rows, design.partners))
    return Products(ranking.by, ranking.target, samples, partners)


def _rescored(
    dataset: Dataset,
    scoring: Scoring,
    target: Target,
    design: Design | None,
    arranged: Array,
    resources: Resources,
) -> Array:
    if design is None or design.partners is None:
        codes = target.codes.copy()
        codes[codes >= 0] = arranged
        target = target.with_codes(codes)
    else:
        both = np.array([design.rows, design.partners])
        rows, partners = np.where(arranged > 0, both, both[::-1])
        design = replace(design, rows=rows, partners=partners)
    return scoring.rank(dataset, target, design, resources).strength()

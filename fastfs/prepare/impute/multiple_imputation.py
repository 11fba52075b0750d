"""Multiple imputation: a ranking pooled over several draws of the missing values."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from scipy.linalg import orth
from scipy.special import stdtrit

from fastfs._utils.types import Array, Columns, Covariates, Data, Label, PerSample, TargetKind
from fastfs.data.dataset import Dataset
from fastfs.design.arguments import DesignArguments
from fastfs.design.build import build_design
from fastfs.design.design import Design
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted, listing, whole_number
from fastfs.io.inputs import opened
from fastfs.prepare.impute.em import EMFit
from fastfs.prepare.impute.noise import RowSeeds, generator, new_seed
from fastfs.prepare.impute.units import Units
from fastfs.prepare.location_scale import location_and_scale, warn_of_features
from fastfs.ranking.analysis import Analysis
from fastfs.ranking.diagnostics import diagnose
from fastfs.ranking.result import Ranking
from fastfs.ranking.score_selection import ScoreSelection
from fastfs.scores.statistic import Settings
from fastfs.stats.pooling import pool
from fastfs.stats.tails import Tail
from fastfs.summaries.feature_moments import feature_moments

#: The scores that are an estimate over its standard error, with the column that has their df.
_DF_OF = {"t": "_df", "welch": "_welch_df", "moderated_t": "_moderated_df", "r": "_df"}


def rank_imputed(
    data: Data,
    y: "PerSample | None" = None,
    *,
    imputations: int = 20,
    seed: int = 0,
    scores: str | Iterable[str] | None = None,
    by: str | None = None,
    positive: Label | None = None,
    reference: Label | None = None,
    target: TargetKind = "auto",
    covariates: "Covariates | None" = None,
    pairs: "PerSample | None" = None,
    min_nonzero: int = 0,
    trend: bool = False,
    factors: int | Literal["auto", "full"] = "auto",
    max_iter: int = 1000,
    threads: int | None = None,
    memory: str | int = "1GB",
    progress: bool = False,
) -> Ranking:
    """`fastfs.rank` on several imputations of the data, pooled by Rubin's rules.

    The Gaussian model of `Impute` is fitted with the label, covariates and pairs in its mean.
    Each imputation draws the parameters from their posterior, and then the missing values.

    Parameters
    ----------
    data, y
        As in `fastfs.rank`, with NaN for what is missing.
    imputations : int, default 20
        How many times the missing values are drawn.
    seed : int, default 0
        The seed of the draws.
    scores : str or list of str, optional
        Of t (the default), welch, moderated_t and r (the default for a continuous target).
    by : str, optional
        The score, or its `_p` column, that orders the result. By default the first.
    factors, max_iter
        As in `Impute`.
    positive, reference, target, covariates, pairs, min_nonzero, trend, threads, memory, progress
        As in `fastfs.rank`.

    Returns
    -------
    Ranking
        The first score also gives the columns `df`, `fmi` (the fraction of missing information)
        and, unless it is r, `mean_diff` with its 95% interval. `n` counts the measured values.

    References
    ----------
    - Rubin (1987). Multiple Imputation for Nonresponse in Surveys. Wiley.
    - Barnard and Rubin (1999). Small-sample degrees of freedom with multiple imputation. Biometrika
      86, 948-955.

    Examples
    --------
    >>> import numpy as np, fastfs
    >>> X = np.random.default_rng(0).normal(size=(30, 3))
    >>> X[:4, 0] = np.nan
    >>> fastfs.prepare.rank_imputed(X, np.arange(30) % 2, imputations=3)["n"]
    array([26, 30, 30])
    """
    choice, resources = ScoreSelection.of(scores, by), Resources.of(threads, memory, progress)
    imputations, random = whole_number("imputations", imputations, 2), generator(seed)
    whole_number("min_nonzero", min_nonzero)
    arguments = DesignArguments(y, positive, reference, target, covariates, pairs)
    with opened(data, *arguments.annotations, memory=resources.memory) as dataset:
        design = build_design(dataset, arguments, correlating=choice.correlating)
        compared, quiet = design.target, replace(resources, progress=False)
        analysis = Analysis.of(
            dataset, design, _poolable(choice, design), Settings(trend=trend), quiet
        )
        used = compared.codes >= 0
        view, codes = dataset.take_samples(used), compared.codes[used]
        n, usable = _measured(view, codes if compared.groups else None, min_nonzero, resources)

        results, terms = [], _design_matrix(design)
        draws = _draws(view, terms, random, quiet, imputations, factors=factors, max_iter=max_iter)
        for drawn in tracked(draws, imputations, "Imputing", progress):
            columns = replace(analysis, dataset=drawn).scan()
            for values in (v for v in columns.values() if v.dtype.kind == "f"):
                values[~usable] = np.nan
            single, _ = analysis.finish(columns)
            results.append(columns)
    pooled = replace(single, values={**_pooled(results, single.statistics), "n": n})
    note = f"Pooled over {counted(imputations, 'imputation')} by Rubin's rules."
    ranking = analysis.result(pooled, [note, *diagnose(single, dataset)], analysis.scope)
    ranking.options.pop("p_values")  # Not a choice here.
    ranking.options.update(min_nonzero=min_nonzero, imputations=imputations, seed=seed)
    return ranking


def _poolable(choice: ScoreSelection, design: Design) -> ScoreSelection:
    for name in choice.named:
        if name not in _DF_OF:
            raise InputError(
                f"Rubin's rules pool one estimate and its standard error, which the score {name!r} "
                f"does not have. Choose from {listing(_DF_OF)}."
            )
    return ScoreSelection.of(
        list(choice.named) or ("t" if design.target.groups else "r"), choice.by or None
    )


def _measured(
    view: Dataset, classes: Array | None, min_nonzero: int, resources: Resources
) -> tuple[Array, Array]:
    """How many values each feature has, and whether that is enough to score it."""
    found = feature_moments(view, resources, classes, find_zeros=True)
    n = found.count.sum(0)
    thin = (found.count == 0).any(0) | (n < 3)
    outcome = "That is too few to impute from, so their scores are NaN."
    warn_of_features(thin, view, "with under 3 values, or none in one group", outcome)
    return n, ~thin & (found.stored.sum(0) >= min_nonzero)


def _design_matrix(design: Design) -> Array:
    """Samples × terms: all that the analysis fits, so that imputing shrinks none of it."""
    target, model = design.target, design.model
    if model is None:
        label = target.codes if target.values is None else target.values
        used = label[target.codes >= 0]
        terms = np.column_stack([np.ones(len(used)), used - used.mean()])
    else:
        terms = model.matrix()[1]
    lengths = np.linalg.norm(terms, axis=0)
    return np.asarray(orth(terms / np.where(lengths > 0, lengths, 1), 1e-9) * np.sqrt(len(terms)))


def _draws(
    view: Dataset,
    terms: Array,
    random: np.random.Generator,
    resources: Resources,
    count: int,
    **model: Any,
) -> Iterator[Dataset]:
    mean, sd = location_and_scale(view, "sd", resources)
    fit = EMFit(
        view, Units(np.nan_to_num(mean), sd), terms, resources=resources, rough=True, **model
    )
    for _ in range(count):
        fit.redraw(random)
        yield fit.model.imputed(view, terms, RowSeeds(new_seed(random)), resources)


def _pooled(results: list[Columns], scores: Iterable[str]) -> Columns:
    columns: Columns = {}
    with np.errstate(all="ignore"):
        for score in scores:
            for name, values in _pooled_score(results, score).items():
                columns.setdefault(name, values)
    return columns


def _pooled_score(results: list[Columns], score: str) -> Columns:
    def stacked(column: str) -> Array:
        return np.array([result[column] for result in results])

    values, df = stacked(score), stacked(_DF_OF[score]).mean(0)
    df = np.where(df > 0, df, np.nan)
    if score == "r":  # Fisher's z is nearly normal, with a variance that does not depend on r.
        estimates, t = np.arctanh(values), stacked("_r_t").mean(0)
        variances = np.broadcast_to(1 / (df - 1), values.shape)
    else:
        estimates, t = stacked("mean_diff"), values.mean(0)
        variances = np.square(estimates / values)
    pooled = pool(estimates, variances, df)
    # A feature that the draws do not change keeps its ordinary test.
    drawn = pooled.between > 0
    t, df = np.where(drawn, pooled.t, t), np.where(drawn, pooled.df, df)
    tail = Tail.of_t(t, df)
    columns = {score: t, f"{score}_p": tail.p(), f"{score}_log10p": tail.log10p()}
    if score == "r":
        columns[score] = np.where(drawn, np.tanh(pooled.estimate), values[0])
    else:
        centre, margin = pooled.estimate, stdtrit(df, 0.975) * pooled.se
        columns |= {"mean_diff": centre, "mean_diff_low": centre - margin}
        columns["mean_diff_high"] = centre + margin
    return {**columns, "df": df, "fmi": np.where(drawn, pooled.fmi, 0 * df)}

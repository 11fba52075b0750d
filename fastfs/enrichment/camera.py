"""`gene_sets`: CAMERA, a competitive test that allows for the correlation of a set's genes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import ndtri_exp

from fastfs._utils.types import Array, Block, Data
from fastfs.counts.result import CountRanking
from fastfs.counts.statistic import Trend
from fastfs.data.blocks import to_dense
from fastfs.data.dataset import Dataset
from fastfs.design.design import Design, Traits
from fastfs.design.linear_model import LinearModel
from fastfs.design.residuals import model_of_samples, weighted_residuals
from fastfs.engine.blas import blas_threads
from fastfs.engine.maps import map_columns
from fastfs.engine.plan import Cost, even_slices
from fastfs.engine.resources import Resources
from fastfs.enrichment.members import Sets, membership, read_sets
from fastfs.errors import InputError, muted
from fastfs.plots.excerpt import needs_data, scored_values
from fastfs.ranking.analysis import Analysis
from fastfs.ranking.result import Ranking
from fastfs.ranking.score_selection import ScoreSelection
from fastfs.scores.statistic import Settings
from fastfs.stats.multiple_testing import adjust
from fastfs.stats.tails import Tail


def gene_sets(
    ranking: Ranking,
    data: Data | None,
    sets: Sets,
    *,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> pd.DataFrame:
    """Test whether the genes of each set went up or down more than the other genes did.

    This is limma's ``camera(inter.gene.cor = NA)``. It compares the genes' moderated t, and
    estimates each set's correlation from the residuals of the ranking's own design.

    Parameters
    ----------
    ranking : Ranking
        From `rank` or `differential_expression`, of one coefficient: two groups, a continuous
        label, a contrast, or a term of one column.
    data : array, sparse matrix, DataFrame, AnnData, path, Dataset or None
        What the ranking was made from. A result of pseudobulk has its own sums, and needs none.
    sets : path or mapping
        A GMT file, or each set's genes by its name. A gene stands for all features that have it as
        their name or symbol.
    threads, memory, progress
        As in `fastfs.rank`.

    Returns
    -------
    DataFrame
        A row for each set, best first, indexed by name. `size` counts its features that were
        tested, and `correlation` is their mean correlation. `direction` is "up" or "down", `p` is
        two-sided, and `q` is Benjamini-Hochberg's. A set with none of the features, or with all,
        has no test.

    References
    ----------
    - Wu and Smyth (2012). Camera: a competitive gene set test accounting for inter-gene
      correlation. Nucleic Acids Res 40, e133.

    Examples
    --------
    >>> import numpy as np, fastfs
    >>> values = np.random.default_rng(0).normal(size=(20, 500))
    >>> values[10:, :25] += 1
    >>> ranking = fastfs.rank(values, [0] * 10 + [1] * 10)
    >>> found = fastfs.gene_sets(ranking, values, {"a": range(100, 140), "b": range(25)})
    >>> found.loc[found["q"] < 0.05, "direction"].to_dict()
    {'b': 'up'}
    """
    resources = Resources.of(threads, memory, progress)
    design, listed = _design(ranking), read_sets(sets)
    if data is None and needs_data(ranking):
        raise InputError("Gene sets need the data that the ranking was made from.")
    members, model = membership(listed, ranking), model_of_samples(design)
    with muted(), scored_values(ranking, data, resources) as dataset, blas_threads(1):
        used = dataset.take_samples(design.target.codes >= 0)
        if isinstance(ranking, CountRanking):
            z, residuals = _of_counts(ranking, used, model)
        else:
            z, residuals = _rescored(ranking, design, dataset, resources), _Residuals(model)
        tested = np.flatnonzero(np.isfinite(z))
        if len(tested) < 3:
            raise InputError(f"Gene sets need at least 3 scored features, not {len(tested)}.")
        members = members[:, tested]
        squares = _summed_squares(used.take_features(tested), members, residuals, resources)
    samples = model.weights.sum() if design.repeats_rows else len(model.rows)
    table = _camera(z[tested], members, squares, samples - model.rank)
    return table.set_axis(pd.Index(list(listed), name="set")).sort_values("p", kind="stable")


def _design(ranking: Ranking) -> Design:
    if not isinstance(ranking, Ranking):
        raise InputError(
            "Gene sets need one result of rank or differential_expression, not a "
            f"{type(ranking).__name__}. Of several comparisons, pass each in turn."
        )
    design = ranking.design
    if design.grouping.comparisons or ranking.features is not None:
        raise InputError(
            "Gene sets need all genes of one fit, which markers does not keep, with or without "
            "top. Compare the class with rank(data, label, positive=...)."
        )
    if design.donors:
        raise InputError(
            "Gene sets cannot be tested with a random intercept. For an effect within donors, give "
            "them as covariates. For one between them, average or sum each donor's samples first."
        )
    if design.batches:
        raise InputError("Gene sets need a linear model. Rank with the batches as covariates.")
    if "imputations" in ranking.options:
        raise InputError("Gene sets are tested on the observed values. Rank without imputations.")
    joint = isinstance(ranking, CountRanking) and "moderated_t" not in ranking
    if joint or design.kind not in Traits.TWO | Traits.CONTINUOUS | Traits.COEFFICIENT:
        raise InputError(
            "Gene sets need one difference or slope for each gene, which this ranking lacks: "
            f"{design.target.describe()}. In place of an F test, choose two classes with positive "
            "and reference, or one contrast."
        )
    return design


@dataclass(frozen=True)
class _Residuals:
    """From a block of values to `[feature, observation]` of residuals, each row of length 1."""

    model: LinearModel
    #: For voom's weights: its trend, and log2 of each observation's library size in millions.
    trend: Trend | None = None
    offsets: Array | float = 0

    def __call__(self, block: Block, samples: slice, features: slice) -> Array:
        model, weights = self.model, self.model.weights[None]
        values = np.ascontiguousarray(to_dense(block)[model.rows].T, np.float64)
        if (missing := np.isnan(values)).any():
            values, weights = np.where(missing, 0, values), weights * ~missing
        found = weighted_residuals(model, values, weights)
        if self.trend is not None:
            fitted = values - found / np.sqrt(weights) + self.offsets
            weights = weights / np.interp(fitted, self.trend.knots, self.trend.levels) ** 4
            found = weighted_residuals(model, values, weights)
        # What is only rounding error has no direction.
        lengths = np.linalg.norm(found, axis=1, keepdims=True)
        varies = lengths > 1e-12 * np.abs(values).max(axis=1, keepdims=True)
        return np.asarray(found / np.where(varies, lengths, np.inf))


def _of_counts(
    ranking: CountRanking, used: Dataset, model: LinearModel
) -> tuple[Array, _Residuals]:
    libraries, columns = ranking.count_model, ranking.table.values
    if not np.array_equal(used.sample_names, libraries.sample_names):
        raise _other_data(used)
    t = columns["moderated_t"]
    if "_far" in columns:  # A threshold on the fold change has no place in a comparison of genes.
        t = np.copysign(columns["_near"] + columns["_far"], columns["mean_diff"]) / 2
    z = np.full(len(ranking.names), np.nan)
    z[ranking.kept] = _normal_scores(t, columns.get("_moderated_df", np.inf))
    return z, _Residuals(model, ranking.trend, np.log2((libraries.sizes + 1) / 1e6)[model.rows])


def _rescored(ranking: Ranking, design: Design, dataset: Dataset, resources: Resources) -> Array:
    """Normal scores of the moderated t, whichever scores the ranking has."""
    settings = Settings(ranking.options["min_nonzero"], trend=ranking.options.get("trend", False))
    choice = ScoreSelection.of(["moderated_t", "r"])
    again = Analysis.of(dataset, design.on(dataset), choice, settings, resources).run()
    own = [name for name in ("mean_diff", "r") if name in ranking and name not in ranking.added]
    if own and not np.allclose(again[own[0]], ranking[own[0]], 1e-5, 1e-5, equal_nan=True):
        raise _other_data(dataset)
    # Constant features, as genes that are never expressed, would make all others seem to spread.
    t = np.where(np.isnan(again["r"]), np.nan, again["moderated_t"])
    return _normal_scores(t, again.table.values["_moderated_df"])


def _other_data(dataset: Dataset) -> InputError:
    return InputError(
        f"Pass the data that the ranking was made from: {dataset.origin} has other values or "
        "samples, or has them in another order."
    )


def _normal_scores(t: Array, df: Array | float) -> Array:
    return np.asarray(np.copysign(ndtri_exp(Tail.of_t(t, df).log10p() * np.log(10) - np.log(2)), t))


def _summed_squares(
    dataset: Dataset, members: csr_array, residuals: _Residuals, resources: Resources
) -> Array:
    """For each set, the squared length of the sum of its features' residuals.

    A scan serves as many sets as have room for their sums, and reads only their features.
    """
    samples, terms = residuals.model.basis.shape
    cost = Cost(per_value=32 * (terms + 3), per_feature=48 * terms**2, densifies=True)
    squares, half = np.zeros(members.shape[0]), resources.halved()
    for some in even_slices(len(squares), max(half.memory // (16 * samples), 1)):
        if len(features := np.unique(members[some].indices)):
            own, sums = members[some][:, features].tocsc(), np.zeros((len(squares[some]), samples))
            view = dataset.take_features(features)
            for _, run, found in map_columns(view, residuals, half, cost, "Gene sets"):
                sums += own[:, run] @ found
            squares[some] = np.einsum("ij,ij->i", sums, sums)
    return squares


def _camera(z: Array, members: csr_array, squares: Array, df: float) -> pd.DataFrame:
    """A t-test of each set's scores against the others', with the variance of its mean inflated."""
    genes, size = len(z), np.diff(members.indptr).astype(np.int64)
    inside = np.where((size > 0) & (size < genes), size, np.nan)
    outside, inflation = genes - inside, squares / inside
    difference = members @ (z - z.mean()) * genes / (inside * outside)
    pooled = ((genes - 1) * z.var(ddof=1) - difference**2 * inside * outside / genes) / (genes - 2)
    t = difference / np.sqrt(pooled * (np.maximum(inflation, 1) / inside + 1 / outside))
    p = Tail.of_t(t, float(min(df, genes - 2))).p()
    correlation = (inflation - 1) / np.where(inside > 1, inside - 1, np.nan)
    direction = pd.Series(np.where(t < 0, "down", "up")).where(t == t)
    return pd.DataFrame(
        {"size": size, "correlation": correlation, "direction": direction, "p": p, "q": adjust(p)}
    )

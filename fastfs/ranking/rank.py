"""`rank`: score and order every feature, from one scan."""

from collections.abc import Iterable
from typing import Any, overload

from fastfs._utils.types import (
    Binning,
    Bins,
    Cluster,
    Contrasts,
    Covariates,
    Data,
    Label,
    PerSample,
    PValues,
    Score,
    TargetKind,
)
from fastfs.depth.scoring import Normalize, opened_for_scoring
from fastfs.design.arguments import DesignArguments
from fastfs.design.comparisons import Compare, comparisons
from fastfs.engine.resources import Resources
from fastfs.errors import recorded
from fastfs.ranking.analysis import Analysis
from fastfs.ranking.compared import rank_each
from fastfs.ranking.rankings import Rankings
from fastfs.ranking.result import Ranking
from fastfs.ranking.scale_advice import advise_on_scale
from fastfs.ranking.score_selection import ScoreSelection
from fastfs.scores.statistic import Settings


@overload
def rank(
    data: Data, y: "PerSample | None" = None, *, compare: None = None, **options: Any
) -> Ranking: ...


@overload
def rank(
    data: Data, y: "PerSample | None" = None, *, compare: Compare, **options: Any
) -> Rankings[Ranking]: ...


def rank(  # type: ignore[misc]
    data: Data,
    y: "PerSample | None" = None,
    *,
    scores: Score | Iterable[Score] | None = None,
    by: str | None = None,
    positive: Label = None,
    reference: Label = None,
    target: TargetKind = "auto",
    covariates: "Covariates | None" = None,
    pairs: "PerSample | None" = None,
    replicate: "Covariates | None" = None,
    batch: "Covariates | None" = None,
    contrast: Contrasts | None = None,
    compare: Compare | None = None,
    design: str | None = None,
    term: str | None = None,
    weights: "PerSample | None" = None,
    event: "PerSample | None" = None,
    normalize: Normalize = "auto",
    p_values: PValues = "calibrated",
    min_nonzero: int = 0,
    bins: Bins = "auto",
    binning: Binning = "quantile",
    trend: bool = False,
    threads: int | None = None,
    memory: str | int = "1GB",
    progress: bool = False,
    client: Cluster = None,
) -> Ranking | Rankings[Ranking]:
    """Score every feature against a label, and order them.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, AnnData, HDF5 dataset, path or Dataset
        Samples × features. It is never changed. NaN is a missing value. Of an AnnData whose X is
        scaled, `raw` is ranked.
    y : array-like, str or list of str, optional
        One value per sample, the name of a sample annotation, or several names, whose values are
        joined by "_". By default the label that the format carries. A Series or mapping is joined
        by name where the samples have names.
    scores : str, callable or list of those, optional
        By default t, r, mi and auc for two groups; f, mi and kruskal for more classes; r,
        spearman and mi for a continuous target; cox for survival. For the classes of a corpus,
        keyness leads them. A function is called as ``f(X, y)`` on blocks of whole features, and
        returns scores, or scores and p-values.
    by : str, optional
        The score, or its ``_p`` column, that orders the result. By default the first score.
    positive : optional
        The class to compare with the others. Positive scores mean higher in it.
    reference : optional
        The one class to compare it with.
    target : {"auto", "classes", "continuous"}
        How to read the label; "auto" tells from its values.
    covariates : str, list of str, DataFrame, mapping or array, optional
        What to adjust for. Numbers are slopes and anything else is a factor. ``"C(batch)"``
        makes a numbered column a factor.
    pairs : array-like or str, optional
        Identifies paired samples, as a patient id does.
    replicate : array-like or str, optional
        The donor of each sample. Where donors have several, each feature gets a random intercept,
        as in lmerTest. It serves t, f, r, mean_diff and the moderated tests.
    batch : array-like, str or list of str, optional
        Compare samples only within a batch, and pool the batches: `auc` and `kruskal` by van
        Elteren's test, `chi2` by the Cochran-Mantel-Haenszel test, and `keyness` of two groups.
        For tests of means, give the batches as `covariates`.
    contrast : str, mapping or list of those, optional
        A linear combination of the label's classes, such as ``"(a + b) / 2 - c"``, with odd names
        in backticks. A list is tested jointly, by F. All classes take part in the variance.
    compare : {"all", "reference"} or mapping, optional
        Several comparisons under one model: all pairs of classes, each class against `reference`,
        or a contrast for each name. Scores that take no contrast compare the two classes alone.
    design : str, optional
        A formula over the sample annotations, such as ``"~ C(batch) + genotype * treatment"``.
    term : str, optional
        The term of `design` to test: by t if it has one column, else by F. By default the last.
    weights : array-like or str, optional
        A weight for each sample. Whole numbers count as repeated samples. Otherwise they are
        precisions, as in R's ``lm``.
    event : array-like or str, optional
        True or 1 where the event was seen, or a test such as ``"status == 2"``; `y` is then the
        survival time. A structured array of scikit-survival's also works as `y`.
    normalize : {"auto", "none"}, default "auto"
        Sequencing counts, from a source that says so, are scored as logarithms: of counts per
        10,000 for cells, and of TMM counts per million for bulk samples. "none" leaves them raw.
    p_values : {"calibrated", "textbook"}, default "calibrated"
        Calibrated p-values also hold for sparse, tied or skewed features and for few samples.
        The textbook's are those of SciPy and R.
    min_nonzero : int
        Features with fewer non-zero values get NaN and do not count as tests.
    bins : int or "auto"
        The number of bins for mi; "auto" is the cube root of the samples.
    binning : {"quantile", "width"}
        Whether the bins hold equal counts or have equal widths.
    trend : bool
        Whether the moderated tests' prior variance follows each feature's mean.
    threads : int, optional
        By default one per core. The result does not depend on it.
    memory : str or int
        The budget for working memory, beyond the data in memory and the result.
    progress : bool
        Whether long scans show a bar.
    client : dask.distributed.Client, optional
        A cluster to run on.

    Returns
    -------
    Ranking or Rankings
        A column for each score, with its p-values and q-values. With `compare`, a mapping of
        such rankings. These, and the moderated t, also give the standard error and 95% interval of
        `mean_diff`, and `mean_positive` and `mean_reference`.

    References
    ----------
    - Welch (1947). The generalization of Student's problem when several different population
      variances are involved. Biometrika 34, 28-35.
    - Mann and Whitney (1947). On a test of whether one of two random variables is stochastically
      larger than the other. Ann Math Stat 18, 50-60.
    - Kruskal and Wallis (1952). Use of ranks in one-criterion variance analysis. JASA 47, 583-621.
    - van Elteren (1960). On the combination of independent two-sample tests of Wilcoxon. Bull Int
      Stat Inst 37, 351-361.
    - Mantel and Haenszel (1959). Statistical aspects of the analysis of data from retrospective
      studies of disease. J Natl Cancer Inst 22, 719-748.
    - Cox (1972). Regression models and life-tables. J R Stat Soc B 34, 187-220.
    - Golub et al. (1999). Molecular classification of cancer. Science 286, 531-537.
    - Dunning (1993). Accurate methods for the statistics of surprise and coincidence. Comput
      Linguist 19, 61-74.
    - Monroe, Colaresi and Quinn (2008). Fightin' words. Polit Anal 16, 372-403.
    - Forman (2003). An extensive empirical study of feature selection metrics for text
      classification. JMLR 3, 1289-1305.
    - Smyth (2004). Linear models and empirical Bayes methods for assessing differential expression
      in microarray experiments. Stat Appl Genet Mol Biol 3, article 3.
    - Kuznetsova, Brockhoff and Christensen (2017). lmerTest package: tests in linear mixed effects
      models. J Stat Softw 82(13).
    - Benjamini and Hochberg (1995). Controlling the false discovery rate. J R Stat Soc B 57,
      289-300.

    Examples
    --------
    >>> import fastfs
    >>> ranking = fastfs.rank([[1, 5], [2, 3], [3, 4], [6, 4], [8, 6]], [0, 0, 0, 1, 1], scores="t")
    >>> ranking["t"].round(2)
    array([4.74, 0.95])
    """
    choice = ScoreSelection.of(scores, by)
    resources = Resources.of(threads, memory, progress, client)
    estimates = compare is not None or "moderated_t" in choice.named
    settings = Settings(min_nonzero, bins, binning, trend, p_values, estimates)
    arguments = DesignArguments(
        y, positive, reference, target, covariates, pairs, contrast, design, term, weights, event,
        replicate, batch,
    )  # fmt: skip
    with (
        recorded() as warned,
        opened_for_scoring(
            data, *arguments.annotations, normalize=normalize, resources=resources
        ) as dataset,
    ):
        if compare is not None:
            each = comparisons(dataset, arguments, compare)
            return rank_each(dataset, each, choice, settings, resources, warned)
        analysis = Analysis.of(dataset, arguments, choice, settings, resources)
        advise_on_scale(analysis)
        ranking = (analysis.with_estimates() if estimates else analysis).run()
    ranking.add_notes(*warned)
    return ranking

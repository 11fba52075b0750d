"""`differential_expression`: from raw counts to moderated tests."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, overload

import numpy as np

from fastfs._utils.types import (
    Array,
    Cluster,
    Contrasts,
    Covariates,
    Data,
    Label,
    PerSample,
    TargetKind,
)
from fastfs.counts.libraries import CountOptions, require_counts, too_shallow_for_voom
from fastfs.counts.means import LogCpmMeans
from fastfs.counts.negative_binomial import LikelihoodRatio, ThresholdWald, Wald
from fastfs.counts.normalised import refuse_normalised
from fastfs.counts.pseudobulk import Study, pseudobulk, with_fixed_donors
from fastfs.counts.result import CountRanking
from fastfs.counts.statistic import CountTest
from fastfs.counts.voom import Treat, VoomF, VoomT
from fastfs.data.categories import Categories
from fastfs.data.dataset import Dataset
from fastfs.data.scale import OWN_SIZES
from fastfs.design.arguments import DesignArguments
from fastfs.design.build import build_design
from fastfs.design.comparisons import Compare, comparisons
from fastfs.design.design import Design
from fastfs.design.target import Target
from fastfs.engine.blas import blas_threads
from fastfs.engine.resources import Resources
from fastfs.errors import (
    InputError,
    counted,
    muted,
    real_number,
    recorded,
    unknown,
    warn,
    whole_number,
)
from fastfs.io.inputs import opened
from fastfs.prepare.aggregation import key_names
from fastfs.prepare.normalize.library_sizes import Normalization, user_sizes
from fastfs.ranking.analysis import Analysis
from fastfs.ranking.audit.procedure import audit_counts, share_audit
from fastfs.ranking.rankings import Rankings, name_of
from fastfs.ranking.score_selection import ScoreSelection
from fastfs.scores.statistic import Scope

#: Each method's library sizes, and its tests: of one coefficient, of its size, and of several.
METHODS: dict[str, tuple[str, type[CountTest], type[CountTest], type[CountTest]]] = {
    "voom": ("tmm", VoomT, Treat, VoomF),
    "deseq2": ("median-ratio", Wald, ThresholdWald, LikelihoodRatio),
}
#: A ranking's value of `within` and its comparison, as far as it has them.
_Key = tuple[Label, ...]


@overload
def differential_expression(
    counts: Data,
    y: "PerSample | None" = None,
    *,
    within: None = None,
    compare: None = None,
    **options: Any,
) -> CountRanking: ...


@overload
def differential_expression(
    counts: Data,
    y: "PerSample | None" = None,
    *,
    within: Any = None,
    compare: Compare | None = None,
    **options: Any,
) -> Rankings[CountRanking]: ...


def differential_expression(  # type: ignore[misc]
    counts: Data,
    y: "PerSample | None" = None,
    *,
    positive: Label = None,
    reference: Label = None,
    target: TargetKind = "auto",
    contrast: Contrasts | None = None,
    compare: Compare | None = None,
    covariates: "Covariates | None" = None,
    pairs: "PerSample | None" = None,
    design: str | None = None,
    term: str | None = None,
    replicate: "PerSample | None" = None,
    within: "PerSample | None" = None,
    min_cells: int = 1,
    method: Literal["voom", "deseq2"] | None = None,
    normalize: "Normalization | PerSample | None" = None,
    min_count: float = 10,
    min_total_count: float = 15,
    lfc: float = 0,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
    client: Cluster = None,
) -> CountRanking | Rankings[CountRanking]:
    """Test every gene of an RNA-seq count table: by limma-voom, or by DESeq2's model.

    Genes are filtered as by edgeR's `filterByExpr`. voom's numbers are those of `calcNormFactors`,
    and `voom`, `lmFit` and `eBayes` of limma 3.54. The other method follows DESeq2 1.38 closely.

    Parameters
    ----------
    counts : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Raw counts, samples × genes. Fractional counts from salmon or RSEM are fine. FPKM, TPM,
        CPM and logarithms are refused.
    y : str, list of str or array, optional
        The label: a sample annotation, several whose values are joined by "_", or one value per
        sample.
    positive, reference : optional
        The classes to compare. Other classes stay in the fit, and inform the variances.
    target : {"auto", "classes", "continuous"}, default "auto"
        How to read the label.
    contrast : str, mapping or list, optional
        A linear combination of the classes, such as "(a + b) / 2 - c". A list is tested by F.
    compare : {"all", "reference"} or mapping, optional
        Several comparisons from one fit: all pairs of classes, each class against `reference`, or
        a contrast for each name.
    covariates : str, list of str, DataFrame, mapping or array, optional
        What to adjust for. Text, and whole numbers that repeat like batches, are factors.
        "C(name)" asks for a factor, and "I(name)" for a slope.
    pairs : str or array, optional
        What paired samples share, such as a patient.
    design, term : str, optional
        A formula over the sample annotations, and the term to test; by default its last.
    replicate : str, list of str or array, optional
        The donor of each sample or cell. Those that share a donor and every term of the model are
        summed first, which is pseudobulk. Donors that still have several get a random intercept.
    within : str or array, optional
        Test separately for each value of this annotation, such as each cell type. Values with
        fewer than two samples in a compared class are skipped, with a warning.
    min_cells : int, default 1
        With `replicate`, leave out the sums of fewer cells than this.
    method : {"voom", "deseq2"}, optional
        By default voom, unless the counts are too low and uneven for it. Under "deseq2",
        `moderated_t` is the Wald statistic, and `moderated_f` the likelihood ratio over its df.
    normalize : {"tmm", "median-ratio", "upper-quartile", "none"} or array, optional
        How library sizes are corrected for composition, or your own effective sizes. By default
        "tmm" for voom, and "median-ratio" for "deseq2".
    min_count, min_total_count : float, default 10 and 15
        A gene is tested if it has `min_count` reads, at the median depth, in as many samples as
        the smallest group has, and `min_total_count` reads in all.
    lfc : float, default 0
        Test that the log2 fold change exceeds this in size, as limma's `treat` does.
    threads : int, optional
        By default one per core. The result does not depend on it.
    memory : str or float, default "1GB"
        The budget for working memory, beyond the data in memory and the sums of `replicate`.
    progress : bool, default False
        Whether long scans show a bar.
    client : dask.distributed.Client, optional
        A cluster to run on.

    Returns
    -------
    CountRanking or Rankings
        A `Ranking` with `moderated_t` or `moderated_f`, its `_p` and `_q`, `mean_diff` (the log2
        fold change) with `mean_diff_se` and its 95% interval, and `mean`, `mean_positive` and
        `mean_reference` (of log2 counts per million). Genes that fail the filter are NaN in its
        columns, and stay out of `order` and the tables.
        With `compare` or `within`, a mapping of such rankings.

    References
    ----------
    - Chen, Lun and Smyth (2016). From reads to genes to pathways. F1000Research 5, 1438.
    - Robinson and Oshlack (2010). A scaling normalization method for differential expression
      analysis of RNA-seq data. Genome Biol 11, R25.
    - Law, Chen, Shi and Smyth (2014). voom: precision weights unlock linear model analysis tools
      for RNA-seq read counts. Genome Biol 15, R29.
    - Love, Huber and Anders (2014). Moderated estimation of fold change and dispersion for RNA-seq
      data with DESeq2. Genome Biol 15, 550.
    - Smyth (2004). Linear models and empirical Bayes methods for assessing differential expression
      in microarray experiments. Stat Appl Genet Mol Biol 3, article 3.
    - McCarthy and Smyth (2009). Testing significance relative to a fold-change threshold is a
      TREAT. Bioinformatics 25, 765-771.
    - Squair et al. (2021). Confronting false discoveries in single-cell differential expression.
      Nat Commun 12, 5692.

    Examples
    --------
    >>> import numpy as np, fastfs
    >>> means = np.tile(np.linspace(50, 500, 300), (6, 1))
    >>> means[3:, 7] *= 8
    >>> counts = np.random.default_rng(0).poisson(means)
    >>> ranking = fastfs.differential_expression(counts, [0, 0, 0, 1, 1, 1])
    >>> ranking.top(1)["mean_diff"].round().to_dict()
    {'7': 3.0}
    """
    asked = CountOptions(
        _at_least_zero("min_count", min_count),
        _at_least_zero("min_total_count", min_total_count),
        _at_least_zero("lfc", lfc),
        method=method or "",
    )
    if method not in (None, *METHODS):
        raise unknown("method", method, METHODS)
    resources = Resources.of(threads, memory, progress, client)
    if whole_number("min_cells", min_cells, 1) > 1 and replicate is None:
        raise InputError("min_cells applies to the sums that replicate= (--replicate) makes.")
    arguments = DesignArguments(
        y=y, positive=positive, reference=reference, target=target, covariates=covariates,
        pairs=pairs, contrast=contrast, design=design, term=term,
    )  # fmt: skip
    named = (*arguments.annotations, *key_names(replicate), within)
    with recorded(), opened(counts, *named, memory=resources.memory) as dataset:
        _calls(dataset, arguments, compare)  # Refuses bad ones before anything is read.
        require_counts(dataset)
        refuse_normalised(dataset, resources)
        if normalize is None and OWN_SIZES in dataset.annotation_names:
            normalize = OWN_SIZES
        sizes = "" if normalize is None else user_sizes(normalize, dataset)
        study = Study(dataset, arguments, str(normalize) if sizes is None else sizes)
        if replicate is not None or within is not None:
            study = pseudobulk(study, replicate, within, min_cells, resources)
        calls = _calls(study.dataset, study.arguments, compare)
        if within is not None:
            return _each_within(study, calls, asked, resources)
        designs = {key: _design(study.dataset, each, asked) for key, each in calls.items()}
        found = _tested(study, designs, asked, resources)
        return found[()] if compare is None else Rankings(found)


def _calls(
    dataset: Dataset, arguments: DesignArguments, compare: Compare | None
) -> dict[_Key, DesignArguments]:
    if compare is None:
        return {(): arguments}
    return {(name,): each for name, each in comparisons(dataset, arguments, compare).items()}


def _design(dataset: Dataset, arguments: DesignArguments, asked: CountOptions) -> Design:
    design = build_design(dataset, arguments, keep_classes=True, absorb_classes=True)
    if design.model is None:
        raise InputError("For survival, take log-CPM with transform, and then use rank.")
    if asked.lfc and design.kind not in VoomT.supports:
        raise InputError(
            "lfc needs one fold change to test, but this design tests several at once. Choose "
            "one with positive and reference, or with a contrast."
        )
    return design


def _at_least_zero(name: str, value: float) -> float:
    if real_number(name, value) < 0:
        raise InputError(f"{name} must be at least 0, not {value!r}.")
    return float(value)


def _tested(
    study: Study, designs: Mapping[_Key, Design], asked: CountOptions, resources: Resources
) -> dict[_Key, CountRanking]:
    """The designs are hypotheses about one model, so they share the passes before the scan."""
    scope = Scope(study.dataset, next(iter(designs.values())), resources)
    why = "" if asked.method else too_shallow_for_voom(scope, asked.min_count)
    method = asked.method or ("deseq2" if why else "voom")
    if method == "deseq2":
        designs = {key: with_fixed_donors(design, why) for key, design in designs.items()}
        scope = replace(scope, design=next(iter(designs.values())))
    sizes, one, threshold, several = METHODS[method]
    normalize = study.normalize if len(study.normalize) else sizes
    asked = replace(asked, method=method, normalize=normalize, replicate=", ".join(study.donors))
    tests = [
        (threshold if asked.lfc else one if design.kind in one.supports else several)(asked)
        for design in designs.values()
    ]
    found = {}
    with blas_threads(1):
        first, scope = tests[0].before(scope)
        for (key, design), test in zip(designs.items(), tests, strict=True):
            by = test.name + "_p" * bool(asked.lfc)
            choice = ScoreSelection({test.name: test.after_passes_of(first)}, by)
            shares = design.target.shares
            means = () if shares is None else (LogCpmMeans(shares, first.libraries.sizes),)
            analysis = Analysis(study.dataset, design, choice, test.settings, resources, means)
            ranking = analysis.run_on(replace(scope, design=design))
            ranking.notes += [why] * bool(why)
            found[key] = CountRanking(ranking, study.dataset if study.donors else None)
    audited = next(iter(found.values()))
    audit_counts(audited, study.dataset, first.libraries.sizes, resources, bool(study.donors))
    share_audit(*found.values())
    return found


def _each_within(
    study: Study, calls: Mapping[_Key, DesignArguments], asked: CountOptions, resources: Resources
) -> Rankings[CountRanking]:
    """Test each value of `within`. Bad arguments raise; a subset that cannot be fit is skipped."""
    assert study.within is not None
    unpaired = {
        key: replace(arguments, pairs=None, replicate=None) for key, arguments in calls.items()
    }
    wholes = {key: _design(study.dataset, arguments, asked) for key, arguments in unpaired.items()}
    parts = Categories.of(study.dataset.annotation(study.within), study.within)
    rankings: dict[_Key, CountRanking] = {}
    unit, why = "donor" if study.donors else "sample", "no donor with min_cells cells."
    skipped = {(value, *key): why for value in study.emptied for key in calls}
    for code, value in enumerate(parts.levels):
        part, designs = study.of_samples(inside := parts.codes == code), {}
        for key, arguments in calls.items():
            try:
                _require_two_each(wholes[key].target, inside, unit)
                with muted():
                    designs[value, *key] = _design(part.dataset, arguments, asked)
            except InputError as error:
                skipped[value, *key] = str(error)
        try:
            tested = _tested(part, designs, asked, resources) if designs else {}
            for key, ranking in tested.items():
                rankings[key], ranking.inside = ranking, inside
        except InputError as error:
            skipped |= dict.fromkeys(designs, str(error))
    reasons = " ".join(f"{str(name_of(key))!r}: {why}" for key, why in list(skipped.items())[:8])
    reasons += " The rest are in `skipped`." * (len(skipped) > 8)
    if not rankings:
        raise InputError(f"No value of {study.within} can be tested. {reasons}")
    whole = next(iter(wholes.values()))
    notes = [*study.dataset.notes, *whole.notes]
    if skipped:
        values = counted(len(skipped) + len(rankings), "value" if () in calls else "comparison")
        notes.append(
            f"Skipped {len(skipped):,} of {values} of {study.within}. "
            f"Each needs at least two {unit}s in every class. {reasons}"
        )
        warn(notes[-1])
    return Rankings(rankings, notes, study.within, skipped)


def _require_two_each(target: Target, inside: Array, unit: str) -> None:
    shares, codes = target.shares, target.codes[inside]
    compared = np.arange(len(target.groups)) if shares is None else shares.nonzero()[1]
    sizes = np.bincount(codes[codes >= 0], minlength=len(target.groups))[compared]
    if sizes.min(initial=2) < 2:
        thinnest = target.groups[compared[sizes.argmin()]]
        raise InputError(f"{counted(sizes.min(), unit)} in {str(thinnest)!r}.")

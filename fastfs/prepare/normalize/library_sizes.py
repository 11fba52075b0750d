"""`library_sizes`, and the sizes that a user gives."""

from typing import Literal, get_args

import numpy as np

from fastfs._utils.types import Array, Cluster, Data, PerSample
from fastfs.data.categories import as_numbers
from fastfs.data.dataset import Dataset
from fastfs.data.names import fold_case
from fastfs.data.per_sample import per_sample
from fastfs.depth.sizes import effective_sizes, only_genes, sample_totals
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, unknown
from fastfs.io.inputs import opened

Normalization = Literal["tmm", "median-ratio", "upper-quartile", "none"]
NORMALIZATIONS = get_args(Normalization)


def library_sizes(
    data: Data,
    normalize: "Normalization | PerSample" = "tmm",
    *,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
    client: Cluster = None,
) -> Array:
    """The effective library size of each sample: its total count times a normalisation factor.

    When a few abundant genes rise, they take reads from all others. The factors correct for that,
    assuming that most genes do not change. Their geometric mean is 1.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Raw counts, samples × genes. A missing value counts as zero.
    normalize : {"tmm", "median-ratio", "upper-quartile", "none"} or array, default "tmm"
        edgeR's trimmed mean of M-values, DESeq2's median of ratios, the upper quartile of the
        genes that were seen, or the plain totals. Your own sizes are checked and returned.
    threads, memory, progress, client
        As in `fastfs.rank`.

    Returns
    -------
    ndarray of shape (samples,)
        Sizes in reads, over the genes that `data` holds: filter the genes first.

    References
    ----------
    - Robinson and Oshlack (2010). A scaling normalization method for differential expression
      analysis of RNA-seq data. Genome Biol 11, R25.
    - Anders and Huber (2010). Differential expression analysis for sequence count data. Genome Biol
      11, R106.
    - Bullard, Purdom, Hansen and Dudoit (2010). Evaluation of statistical methods for normalization
      and differential expression in mRNA-Seq experiments. BMC Bioinformatics 11, 94.

    Examples
    --------
    >>> import fastfs
    >>> counts = [[10, 20, 30, 40], [10, 20, 30, 340]]
    >>> fastfs.prepare.library_sizes(counts, "none")
    array([100., 400.])
    >>> fastfs.prepare.library_sizes(counts, "median-ratio").round()
    array([200., 200.])
    """
    resources = Resources.of(threads, memory, progress, client)
    with opened(data, memory=resources.memory) as dataset:
        return sizes_of(dataset, normalize, resources)


def sizes_of(dataset: Dataset, normalize: PerSample, resources: Resources) -> Array:
    if (sizes := user_sizes(normalize, dataset)) is not None:
        return sizes
    genes = only_genes(dataset)
    return effective_sizes(genes, sample_totals(genes, resources), str(normalize), resources)


def user_sizes(normalize: PerSample, dataset: Dataset) -> Array | None:
    """The sizes that `normalize` gives or names as an annotation; None if it names a method."""
    if isinstance(normalize, str):
        if normalize in NORMALIZATIONS:
            return None
        if fold_case(normalize) not in map(fold_case, dataset.annotation_names):
            raise unknown("normalisation", normalize, NORMALIZATIONS)
    sizes = as_numbers(per_sample(normalize, dataset, "normalize"))
    if sizes is None or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise InputError("Library sizes in normalize must be a positive number for each sample.")
    return sizes

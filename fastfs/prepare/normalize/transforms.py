"""`transform`: logarithms and normalisation between samples, as lazy views."""

from typing import Literal, get_args

import numpy as np

from fastfs._utils.types import Cluster, Data, PerSample
from fastfs.data.dataset import Dataset
from fastfs.depth.sizes import is_bulk, tmm_sizes, with_totals
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, real_number, unknown
from fastfs.io.inputs import as_dataset
from fastfs.prepare.diagnostics import FEWEST_FEATURES, check_not_logged, require_logarithms
from fastfs.prepare.normalize.library_sizes import Normalization, sizes_of
from fastfs.prepare.normalize.logarithms import logarithms
from fastfs.prepare.normalize.quantile_median import median_centred, quantile_normalized

Transform = Literal["log2", "log1p", "log-cpm", "logit", "quantile", "median"]
TRANSFORMS = get_args(Transform)
#: The transforms that each option goes with.
APPLIES_TO = {
    "prior_count": ("log2", "log-cpm", "logit"),
    "normalize": ("log-cpm", "log1p"),
    "total": ("log1p",),
}


def transform(
    data: Data,
    method: Transform,
    *,
    prior_count: float | None = None,
    normalize: "Normalization | PerSample | None" = None,
    total: float | None = None,
    undefined: Literal["error", "missing"] = "error",
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
    client: Cluster = None,
) -> Dataset:
    """Take logarithms, or normalise between samples. The values are computed when they are read.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Samples × features.
    method : {"log2", "log1p", "log-cpm", "logit", "quantile", "median"}
        - "log2": log2(x).
        - "log1p": ln(1 + x).
        - "log-cpm": log2(1 + 1e6 x / L), where L is the sample's library size.
        - "logit": log2(x / (1 - x)), the M-values of methylation beta values.
        - "quantile": every sample gets the same distribution, as by limma's `normalizeQuantiles`.
        - "median": every sample is shifted to the mean of the medians. It is for logarithms.

        Where values are missing below a detection limit, the last two compare each sample with
        the others on the features that it has.
    prior_count : float, optional
        Added to x before "log2", and to x and 1 - x in "logit". With "log-cpm" it gives edgeR's
        definition: log2(1e6 (x + p) / (L + 2 p)), where p = prior_count L / mean(L).
    normalize : {"tmm", "median-ratio", "upper-quartile", "none"} or array, optional
        How `library_sizes` gets L, or your own sizes. By default "log-cpm" takes "tmm" for bulk
        samples of 100 genes or more. Otherwise it takes each sample's total, including the
        features that `filter_expression` took out.
    total : float, optional
        Before "log1p", scale each sample to this total, as scanpy's `normalize_total` does.
    undefined : {"error", "missing"}, default "error"
        What happens when a value has no logarithm: raise an error on reading, or give NaN.
    threads, memory, progress, client
        As in `fastfs.rank`.

    Returns
    -------
    Dataset
        In float64, with its `scale` recorded. Sparse data stays sparse where zero maps to zero.

    References
    ----------
    - Bolstad, Irizarry, Åstrand and Speed (2003). A comparison of normalization methods for high
      density oligonucleotide array data based on variance and bias. Bioinformatics 19, 185-193.
    - Du et al. (2010). Comparison of Beta-value and M-value methods for quantifying methylation
      levels by microarray analysis. BMC Bioinformatics 11, 587.

    Examples
    --------
    >>> import fastfs
    >>> fastfs.prepare.transform([[1, 4], [2, 8]], "log2").read()
    array([[0., 2.],
           [1., 3.]])
    >>> fastfs.prepare.transform([[1, 3], [20, 60]], "log1p", total=100).read().round(2)
    array([[3.26, 4.33],
           [3.26, 4.33]])
    """
    _check_options(method, undefined, prior_count=prior_count, normalize=normalize, total=total)
    resources = Resources.of(threads, memory, progress, client)
    dataset, strict = as_dataset(data, memory=resources.memory), undefined == "error"
    if method == "quantile":
        return quantile_normalized(dataset, resources)
    if method == "median":
        require_logarithms(dataset, "Median normalisation")
        return median_centred(dataset, resources)
    if method != "logit":
        dataset = check_not_logged(dataset, method)
    if method in ("log2", "logit"):
        return logarithms(dataset, method, offset=prior_count or 0.0, strict=strict)
    if method == "log1p" and total is None:
        return logarithms(dataset, method, strict=strict)

    if normalize is None and method == "log-cpm":
        dataset, sizes = with_totals(dataset, resources)
        if dataset.shape[1] >= FEWEST_FEATURES and is_bulk(dataset, resources):
            dataset = dataset.with_library_sizes(tmm_sizes(dataset, resources))
            dataset, sizes = with_totals(dataset, resources)
            dataset.notes += ("The library sizes were corrected for composition by TMM.",)
    else:
        sizes = sizes_of(dataset, "none" if normalize is None else normalize, resources)
        dataset, sizes = with_totals(dataset.with_scale(None).with_library_sizes(sizes), resources)
    prior = (prior_count or 0) / sizes.mean()
    offset, less = 1e6 * prior or 1.0, np.log2(1 + 2 * prior)
    scaling = sizes, total or 1e6
    return logarithms(dataset, method, scaling=scaling, offset=offset, less=less, strict=strict)


def _check_options(method: str, undefined: str, **options: object) -> None:
    if method not in TRANSFORMS:
        raise unknown("transform", method, TRANSFORMS)
    if undefined not in ("error", "missing"):
        raise unknown("choice for undefined", undefined, ("error", "missing"))
    options = {name: value for name, value in options.items() if value is not None}
    for name, value in options.items():
        if name != "normalize":
            real_number(name, value, above=0)
        if method not in APPLIES_TO[name]:
            raise InputError(f"Use {name} with {' or '.join(APPLIES_TO[name])}, not with {method}.")
    if method == "log1p" and "normalize" in options and "total" not in options:
        raise InputError("With log1p, normalize needs a total to scale to, such as total=1e4.")

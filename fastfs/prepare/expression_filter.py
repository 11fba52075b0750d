"""The filter on expression."""

from functools import partial

import numpy as np

from fastfs._utils.types import Array, Block, Cluster, Data
from fastfs.data.blocks import is_sparse
from fastfs.data.dataset import Dataset
from fastfs.data.entries import axis_sums, per_entry, values_of
from fastfs.depth.sizes import COUNTING, only_genes, sample_totals, sum_counts, with_totals
from fastfs.engine.maps import map_tiles
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted, real_number, whole_number
from fastfs.io.inputs import as_dataset


def filter_expression(
    data: Data,
    *,
    min_value: float | None = None,
    min_cpm: float | None = None,
    min_samples: int = 1,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
    client: Cluster = None,
) -> Dataset:
    """A view of the features that are expressed in at least `min_samples` samples.

    A value is expressed if it is at least `min_value`, and at least `min_cpm` counts per million
    of its sample's total. With neither, any value above zero is. A missing value never is.
    The labels play no part, so the p-values of the features that remain stay valid.

    Parameters
    ----------
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Samples × features.
    min_value : float, optional
        The least value that counts as expressed.
    min_cpm : float, optional
        The least count per million that does.
    min_samples : int, default 1
        In how many samples. The size of the smallest group is the usual choice.
    threads, memory, progress, client
        As in `fastfs.rank`.

    Returns
    -------
    Dataset
        The features that pass. Its `library_sizes` are the totals from before the filter.

    References
    ----------
    - Bourgon, Gentleman and Huber (2010). Independent filtering increases detection power for
      high-throughput experiments. PNAS 107, 9546-9551.

    Examples
    --------
    >>> import fastfs
    >>> fastfs.prepare.filter_expression([[0, 5, 1], [0, 7, 0]], min_samples=2).read()
    array([[5],
           [7]])
    """
    resources = Resources.of(threads, memory, progress, client)
    min_samples = whole_number("min_samples", min_samples, 1)
    dataset = as_dataset(data, memory=resources.memory)
    if min_samples > dataset.shape[0]:
        raise InputError(
            f"min_samples is {min_samples:,}, but the data has only "
            f"{counted(dataset.shape[0], 'sample')}."
        )
    least = np.full(dataset.shape[0], -np.inf)
    if min_value is not None:
        least[:] = real_number("min_value", min_value)
    if min_cpm is not None:
        cpm = real_number("min_cpm", min_cpm, above=0)
        dataset, sizes = with_totals(dataset, resources)
        least = np.maximum(least, sizes * cpm / 1e6)
    if min_value is None and min_cpm is None:
        least[:] = np.finfo(np.float64).smallest_subnormal

    expressed, sums = np.zeros(dataset.shape[1]), np.zeros((2, dataset.shape[0]))
    tiles = map_tiles(dataset, partial(_tally, least), resources, COUNTING, "Filtering", _merged)
    for samples, features, (found, part) in tiles:
        expressed[features] += found
        sums[:, samples] += part
    kept = np.flatnonzero(expressed >= min_samples)
    if not len(kept):
        raise InputError(
            f"No feature of {dataset.origin} passes the expression filter: none is expressed in "
            f"more than {counted(int(expressed.max()), 'sample')}. Lower min_value, min_cpm or "
            "min_samples."
        )
    if dataset.library_sizes is None and not sums[1].any():
        genes = only_genes(dataset)
        sizes = sums[0] if genes is dataset else sample_totals(genes, resources)
        dataset = dataset.with_library_sizes(sizes)
    view = dataset.take_features(kept)
    view.all_features = dataset.all_features  # TMM is better without the genes that failed.
    return view


def _tally(least: Array, block: Block, samples: slice, features: slice) -> tuple[Array, Array]:
    return count_at_least(least[samples], block), sum_counts(block, samples, features)


def _merged(upper: tuple[Array, Array], lower: tuple[Array, Array]) -> tuple[Array, Array]:
    return upper[0] + lower[0], np.append(upper[1], lower[1], axis=1)


def count_at_least(least: Array, block: Block) -> Array:
    """For each feature, how many samples reach their own limit."""
    limits = per_entry(least, block, 0)
    found = axis_sums(values_of(block) >= limits, block, 1)
    if is_sparse(block) and (least <= 0).any():  # Zeros that are not stored pass too.
        found += (least <= 0).sum() - axis_sums(limits <= 0, block, 1)
    return found

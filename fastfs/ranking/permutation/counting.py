"""Counting the arrangements that match or beat each feature, for its own p and for maxT.

Step-down maxT needs the features from weakest to strongest. The data is therefore read once,
put aside by feature, and fetched back in that order.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastfs.data.dataset import Dataset
from fastfs.engine import spill
from fastfs.engine.blas import blas_threads
from fastfs.engine.maps import map_columns
from fastfs.engine.plan import Cost, even_slices, threads_within
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.engine.threads import in_threads
from fastfs.ranking.permutation.arrangements import Arrangements
from fastfs.ranking.permutation.products import Products
from fastfs.types import Array
from fastfs_kernels.permutations import tally

_TITLE = "Permuting"
#: Feature × arrangement × class cells worked out at a time, to stay in cache.
_STEP_CELLS = 1 << 17
#: Values in one batch of features, which bounds the time that Ctrl-C waits for a task.
_BATCH_VALUES = 1 << 20


def count_by_products(
    dataset: Dataset,
    products: Products,
    arrangements: Arrangements,
    order: Array,
    thresholds: Array,
    resources: Resources,
) -> Array:
    """`[own or any weaker, feature in order]`: how many arrangements reach the threshold."""
    height, classes = len(products.samples), max(2, len(products.target.groups))
    step_cells = min(_STEP_CELLS, resources.memory // 2048)
    step = max(1, step_cells // (arrangements.block_size * classes))
    task_bytes = 8 * arrangements.block_size * classes * (height + 16 * step)
    resources.require(4 * task_bytes, "hold a block of permutations")
    threads = threads_within(resources.memory / 4, task_bytes, resources.threads)
    batch_size = max(1, min(_BATCH_VALUES, resources.memory // 128) // height)
    batches = even_slices(len(order), batch_size)
    counts = np.zeros((2, len(order)), np.int64)
    highest = [np.full(arrangements.block_size, -np.inf) for _ in arrangements.blocks]

    def count_block(values: Array, limits: Array, number: int) -> Array:
        weights = products.weights(arrangements.block(number))
        found = np.empty((2, len(values)), np.int64)
        for start in range(0, len(values), step):
            some = slice(start, start + step)
            strengths = products.strengths(values[some], weights)
            tally(strengths, limits[some], highest[number], found[0, some], found[1, some])
        return found

    on_disk = 8 * height * dataset.shape[1] > resources.memory / 4
    with spill.store(on_disk=on_disk) as store, blas_threads(1):
        fetch = _put_aside(dataset, products, store, resources.halved())
        results = (
            (batch, found)
            for batch in batches
            for found in in_threads(
                partial(count_block, fetch(order[batch]), thresholds[batch]),
                arrangements.blocks,
                threads,
            )
        )
        tasks = len(batches) * len(arrangements.blocks)
        for batch, found in tracked(results, tasks, _TITLE, resources.progress):
            counts[:, batch] += found
    return counts


def count_by_rescoring(
    strengths_under: Callable[[Array, Resources], Array],
    arrangements: Arrangements,
    order: Array,
    thresholds: Array,
    resources: Resources,
) -> Array:
    """The same counts for any score at all, from a scan for each arrangement."""
    counts, found = np.zeros((2, 2, len(order)), np.int64)
    every = (arranged for number in arrangements.blocks for arranged in arrangements.block(number))
    for arranged in tracked(every, arrangements.count, _TITLE, resources.progress):
        strengths = strengths_under(arranged, replace(resources, progress=False))[order]
        tally(strengths.reshape(-1, 1), thresholds, np.full(1, -np.inf), found[0], found[1])
        counts += found
    return np.asarray(counts)


def _put_aside(
    dataset: Dataset, products: Products, store: spill.Store, resources: Resources
) -> Callable[[Array], Array]:
    """Store every prepared feature, and return a function that fetches some."""
    height = len(products.samples)
    places: list[tuple[Any, int]] = []
    cost = Cost(per_value=64, densifies=True)
    for _, _, values in map_columns(dataset, products.prepare, resources, cost):
        ticket = store.put(values.ravel())
        places += [(ticket, start) for start in range(0, values.size, height)]

    def fetch(features: Array) -> Array:
        values = np.empty((len(features), height))
        for feature, row in zip(features.tolist(), values, strict=True):
            ticket, start = places[feature]
            store.fetch(ticket, start, row)
        return values

    return fetch

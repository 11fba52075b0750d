"""A table with categories and gaps as groups of numeric columns, one group for each feature."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import to_dense
from fastfs.data.categorical_features import MOST_LEVELS, categorical_mask, feature_levels
from fastfs.data.dataset import Dataset
from fastfs.data.entries import axis_sums, per_entry, values_of, with_values
from fastfs.data.matrix import in_memory
from fastfs.data.views import Mapped, select_features
from fastfs.engine.loading import load_in_blocks, loaded_bytes
from fastfs.engine.maps import map_tiles
from fastfs.engine.plan import Cost
from fastfs.engine.resources import Resources
from fastfs.summaries.feature_moments import FeatureMoments, feature_moments

#: What a column holds, if it is not the indicator of a level.
NUMBER, MISSING = -1, MOST_LEVELS


@dataclass(frozen=True)
class Encoding:
    """The columns that a model gets, learnt from training samples. None has a missing value.

    A number has one column. If it has gaps, they hold its mean, and a second column marks them.
    A category has an indicator for each level that occurs, and being missing is one more level.
    Every feature has a column, be it constant, and those of a feature are adjacent.
    """

    #: The feature of each column, ascending.
    features: Array
    #: For each column, `NUMBER`, `MISSING`, or the code of the level that it marks.
    kinds: Array
    #: For each column, what stands in a gap.
    fill: Array
    #: Whether the training samples were numbers without a gap, and so need no encoding.
    plain: bool

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        resources: Resources,
        weights: Array | None = None,
        *,
        moments: FeatureMoments | None = None,
        every_level: bool = False,
    ) -> Self:
        """Learn the columns. With the dataset's `moments`, complete numbers are not read at all.

        A category's commonest level has no column, so that a group is of full rank beside an
        intercept, and a level unseen in training counts as that one. `every_level` gives it a
        column too, unless there are only two.
        """
        moments = moments or feature_moments(dataset, resources)
        samples, count = dataset.shape
        mask, fill = categorical_mask(dataset), np.nan_to_num(moments.mean[0])
        is_category = np.zeros(count, bool) if mask is None else mask
        has_gaps = ~is_category & (moments.count[0] < samples) & (moments.count[0] > 0)
        if weights is not None and has_gaps.any():
            incomplete = dataset.take_features(has_gaps)
            fill[has_gaps] = weighted_moments(incomplete, weights, fill[has_gaps], resources)[0]
        features = [np.flatnonzero(~is_category), np.flatnonzero(has_gaps)]
        kinds = [np.full(len(features[0]), NUMBER), np.full(len(features[1]), MISSING)]
        if mask is not None:
            sizes = _level_sizes(dataset.take_features(mask), weights, resources)
            marked = sizes > 0
            levels = marked.sum(axis=1)
            dropped = levels == 2 if every_level else levels > 1
            marked[dropped, sizes.argmax(axis=1)[dropped]] = False
            features.append(np.flatnonzero(mask)[marked.nonzero()[0]])
            kinds.append(marked.nonzero()[1])
        order = np.argsort(np.concatenate(features), kind="stable")
        feature, kind = np.concatenate(features)[order], np.concatenate(kinds)[order]
        plain = mask is None and bool((moments.count[0] == samples).all())
        return cls(feature, kind, np.where(kind == NUMBER, fill[feature], kind == MISSING), plain)

    @property
    def starts(self) -> Array:
        """The columns of feature j are `starts[j]:starts[j + 1]`."""
        return np.append(0, np.bincount(self.features).cumsum())

    def columns_of(self, features: Array | list[int]) -> Array:
        """The columns of some features, ascending."""
        return np.flatnonzero(np.isin(self.features, features))

    def names(self, dataset: Dataset) -> list[str]:
        """Such as "age", "age is missing" and "town=Leeds"."""
        names, levels = dataset.feature_names, feature_levels(dataset)

        def suffix(feature: int, kind: int) -> str:
            if kind in (NUMBER, MISSING):
                return "" if kind == NUMBER else " is missing"
            return f"={(levels[feature] or [])[kind]}"

        return [names[f] + suffix(f, k) for f, k in zip(self.features, self.kinds, strict=True)]

    def applied(self, dataset: Dataset, resources: Resources) -> Dataset:
        """The columns of the training samples, or of others whose levels have the same codes.

        Sparse data stays sparse, and data on disk stays there. If the encoding is `plain`, this
        is `dataset` itself: `block` also fills the gaps that only other samples have.
        """
        if self.plain:
            return dataset
        source = select_features(dataset.matrix, self.features)
        keeps_zeros = not (self.kinds == 0).any()
        view = Dataset(Mapped(source, self._encoded, keeps_zeros=keeps_zeros, copies=3))
        view.rows, view.origin = dataset.rows, dataset.origin
        if dataset.matrix.resident and 4 * loaded_bytes(view.matrix) <= resources.memory:
            return Dataset(in_memory(load_in_blocks(view, resources)), origin=dataset.origin)
        return view

    def block(self, values: Block) -> Block:
        """The columns of some samples that are in memory."""
        return self._encoded(values[:, self.features], slice(None), slice(None))

    def _encoded(self, block: Block, rows: slice, columns: slice) -> Block:
        """`block` has a feature's values once for each of its columns."""
        values = values_of(block)
        kinds, fill = (per_entry(each[columns], block, 1) for each in (self.kinds, self.fill))
        known = np.where(kinds == NUMBER, values, (values == kinds) & (kinds != MISSING))
        return with_values(block, np.where(np.isnan(values), fill, known))


def weighted_moments(
    dataset: Dataset, weights: Array, centre: Array, resources: Resources
) -> tuple[Array, Array]:
    """Each feature's mean and variance, summed around a `centre` so that no digits are lost.

    Unlike the engine's `WeightedMoments` it needs no whole features, and so no copy of CSR.
    """

    def sums(block: Block, rows: slice, columns: slice) -> Array:
        values = values_of(block) - per_entry(centre[columns], block, 1)
        share, known = per_entry(weights[rows], block, 0), ~np.isnan(values)
        values[~known] = 0
        found = np.array([axis_sums(share * known * values**n, block, 1) for n in range(3)])
        if dataset.matrix.sparse:
            stored = axis_sums(np.ones(len(values)), block, 1)
            zeros = (weights[rows].sum() - axis_sums(share, block, 1)) * (stored < block.shape[0])
            found += [zeros * (-centre[columns]) ** n for n in range(3)]
        return found

    total = np.zeros((3, len(centre)))
    for _, columns, part in map_tiles(dataset, sums, resources, Cost(64, per_feature=64)):
        total[:, columns] += part
    shift, square = total[1:] / np.where(total[0] > 0, total[0], np.inf)
    return centre + shift, square - shift**2


def _level_sizes(dataset: Dataset, weights: Array | None, resources: Resources) -> Array:
    """Features × codes: the samples of each level, with the missing ones under `MISSING`."""

    def count(block: Block, rows: slice, columns: slice) -> list[Array]:
        codes = np.nan_to_num(to_dense(block), nan=MISSING).astype(np.uint8)
        share = None if weights is None else weights[rows]
        return [np.bincount(column, share, MISSING + 1) for column in codes.T]

    sizes = np.zeros((dataset.shape[1], MISSING + 1))
    cost = Cost(24, per_feature=2 * sizes[0].nbytes)
    for _, columns, part in map_tiles(dataset, count, resources, cost):
        sizes[columns] += part
    return sizes

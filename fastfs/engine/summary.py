"""`Summary`: all that the scores need to know about a run of features."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from fastfs.data.blocks import frozen
from fastfs.engine.fit import Fit, fit_design, fit_moments
from fastfs.engine.moments import block_moments
from fastfs.engine.order import block_order
from fastfs.engine.request import Members, Need, Request
from fastfs.types import Array, Block, Columns
from fastfs_kernels.moments import COUNT, merge_tables, pool_the_rest


@dataclass
class Summary:
    """Arrays have classes on the first axis and features on the last. What is not needed is None.

    With two groups, class 1 is the positive one.
    """

    #: Which classes the arrays hold. A part of the rows may lack some.
    labels: Array
    moments: Array | None = None
    #: How many values there are, and how many are not zero.
    presence: tuple[Array, Array] | None = None
    order: Columns = field(default_factory=dict)
    #: A fit that stands in for the moments.
    given_fit: Fit | None = None

    @classmethod
    def of(cls, block: Block, members: Members, request: Request) -> Self:
        summary = cls(members.labels)
        if Need.MOMENTS in request.needs and request.design is not None:
            summary.given_fit = fit_design(block, request.design)
        elif Need.MOMENTS in request.needs:
            rows = members.first_row + members.rows
            target = None if request.levels is None else request.target[rows]
            summary.moments = block_moments(block, members, target)
        if Need.PRESENCE in request.needs:
            from fastfs.engine.presence import block_presence

            summary.presence = block_presence(block, members)
        if request.needs & Need.ORDER:
            summary.order = (
                _contrast_order(block, request)
                if request.contrasts
                else block_order(block, request)
            )
        return summary

    @cached_property
    def counts(self) -> Array:
        """The number of values in each class."""
        if self.presence is not None:
            return self.presence[0]
        counts: Array = self.order["counts"] if self.moments is None else self.moments[:, COUNT]
        return counts

    @cached_property
    def n(self) -> Array:
        n: Array = self.fit.n if self.has_fit else self.counts.sum(axis=0)
        return n

    @property
    def has_fit(self) -> bool:
        return self.moments is not None or self.given_fit is not None

    @cached_property
    def fit(self) -> Fit:
        if self.moments is None:
            assert self.given_fit is not None
            return self.given_fit
        return fit_moments(self.moments)

    def blank(self, classes: int) -> Self:
        """A summary of no rows, for `add` to gather parts in."""

        def zeros(like: Array) -> Array:
            return np.zeros((classes, *like.shape[1:]), like.dtype)

        moments = None if self.moments is None else zeros(self.moments)
        presence = self.presence and (zeros(self.presence[0]), zeros(self.presence[1]))
        return type(self)(np.arange(classes), moments, presence)

    def add(self, part: "Summary") -> None:
        """Merge in the summary of other rows."""
        if self.moments is not None and part.moments is not None:
            merge_tables(self.moments, frozen(part.labels, np.int64), part.moments)
        for ours, theirs in zip(self.presence or (), part.presence or (), strict=True):
            first, last = part.labels[[0, -1]]
            rows = slice(first, last + 1) if last - first < len(theirs) else part.labels
            ours[rows] += theirs

    def of_features(self, run: slice) -> Self:
        """The mergeable summaries of some features, side by side in memory."""
        moments = None if self.moments is None else self.moments[:, :, run].copy()
        presence = self.presence and (self.presence[0][:, run], self.presence[1][:, run])
        return type(self)(self.labels, moments, presence)

    def contrasted(self, request: Request) -> Self:
        """The two-group summaries of the request's contrasts, one after another as features."""
        count, against_last = request.contrasts, request.against_last
        result = type(self)(np.arange(2), order=self.order)
        if self.presence is not None:
            counts, nonzero = (_contrast_sums(table, request) for table in self.presence)
            result.presence = counts, nonzero
        if self.moments is not None:
            others = np.zeros_like(self.moments[:count])
            if against_last:
                others[:] = self.moments[-1]
            else:
                pool_the_rest(self.moments, others)
            result.moments = np.stack([np.hstack(list(t)) for t in (others, self.moments[:count])])
        return result


def _contrast_sums(table: Array, request: Request) -> Array:
    """`[class, feature]` of something additive, as `[other or own, contrast × feature]`."""
    own = table[: request.contrasts]
    others = table[-1] if request.against_last else table.sum(axis=0, dtype=table.dtype) - own
    return np.stack(np.broadcast_arrays(others, own)).reshape(2, -1)


def _contrast_order(block: Block, request: Request) -> Columns:
    needs = request.needs & Need.ORDER
    if needs == Need.RANKS and not request.against_last:  # Every contrast has the same ranks.
        order = block_order(block, request)
        sums = {name: _contrast_sums(order[name], request) for name in ("counts", "rank_sums")}
        return {**sums, "rank_squares": np.tile(order["rank_squares"], request.contrasts)}
    parts = [block_order(block, request.contrast(c, needs)) for c in range(request.contrasts)]
    return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}

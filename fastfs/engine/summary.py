"""`Summary`: one kind of thing that a scan gathers about each feature.

The engine knows summaries by these methods alone. What one gathers from a block is its *part*,
whose arrays have features on the last axis.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, Self, TypeAlias, TypeVar

from fastfs._utils.types import Array, Block
from fastfs.data.matrix import Matrix
from fastfs.engine.band import Band
from fastfs.engine.grouping import Grouping, Members
from fastfs.engine.plan import Cost

Part = TypeVar("Part")
Added = TypeVar("Added", contravariant=True)
Gathered = TypeVar("Gathered", covariant=True)
#: The part of each summary of a scan, by the summary's `key`.
Parts: TypeAlias = dict[Hashable, Any]


@dataclass(frozen=True, eq=False)
class Summary(ABC, Generic[Part]):
    """Per-feature quantities that need whole columns.

    Its blocks are dense or CSC, with all rows. It must pickle, for Dask.
    """

    grouping: Grouping

    @property
    def key(self) -> Hashable:
        """Summaries with one key are `joined`, and gathered once."""
        return type(self)

    def joined(self, other: Self) -> Self:
        """One summary that serves the needs of both."""
        return self

    def within(self, rows: Array, grouping: Grouping) -> Self:
        """The summary of blocks that have only some rows."""
        return replace(self, grouping=grouping)

    @abstractmethod
    def cost(self, matrix: Matrix) -> Cost:
        """The memory that `of_block` needs, its part included."""

    @abstractmethod
    def of_block(self, block: Block, members: Members) -> Part:
        """Summarise the rows of a block that are `members`. It runs on any thread."""

    def band_bytes(self) -> float | None:
        """The memory that `of_band` needs for each feature. None if it cannot work from runs."""
        return None

    def of_band(self, band: Band) -> Callable[[slice], Part]:
        """Summarise CSR from the runs of equal values in its rows: the part of any features."""
        raise NotImplementedError

    def compared(self, part: Part) -> Part:
        """The two-group parts of the grouping's `comparisons`, one after another as features.

        By default `of_block` has made them already.
        """
        return part


#: Summaries with parts of any kinds.
Summaries: TypeAlias = Sequence[Summary[Any]]


class Total(Protocol[Added, Gathered]):
    """Gathers the parts of different rows."""

    def add(self, part: Added, labels: Array) -> None:
        """Merge in a part that holds the classes `labels`."""

    def of_features(self, run: slice) -> Gathered:
        """The part of some features."""


Totals: TypeAlias = dict[Hashable, Total[object, object]]


class MergeableSummary(Summary[Part]):
    """A summary that can be computed on any tile (dense, CSR or CSC) and merged across rows.

    Its parts are `Total`s too.
    """

    #: Whether `of_block` may copy a sparse block, which then has to fit the budget.
    copies_sparse = False

    @abstractmethod
    def total(self, like: Part, *, whole_classes: bool = False) -> Total[Part, object]:
        """A total of no rows. With `whole_classes`, each class will be added once, in order."""

    @abstractmethod
    def classwise_bytes(self) -> tuple[float, float]:
        """Bytes for each feature when classes go one by one: in the total, and in each thread."""


def shared(summaries: Iterable[Summary[Any]]) -> Summaries:
    """The fewest summaries that give all of these."""
    by_key: dict[Hashable, Summary[Any]] = {}
    for summary in summaries:
        known = by_key.get(summary.key)
        by_key[summary.key] = summary if known is None else known.joined(summary)
    return list(by_key.values())

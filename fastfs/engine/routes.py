"""The tables that say which code a scan runs.

A scan takes the first route of a table whose facts all hold. What a route `needs` makes it right,
and where it `pays` makes it quick, so every route that has its needs gives the same result. A route
may find on the way that the values or the budget do not suit it. It then leaves its work to the
next. Each choice is logged at debug level.
"""

import logging
from collections.abc import Iterator, Mapping
from enum import Flag, auto
from typing import NamedTuple

from fastfs.data.matrix import Matrix
from fastfs.engine.resources import Resources

_LOG = logging.getLogger("fastfs")


class Fact(Flag):
    """What may be true of the layout, the summaries or the values."""

    DENSE = auto()
    CSR, NOT_CSR = auto(), auto()
    IN_MEMORY = auto()
    #: Reading one feature reads its neighbours too: CSR, or a file's chunks or rows.
    INTERLEAVED = auto()
    #: The scan runs on this machine's threads, or else on Dask.
    LOCAL, CLUSTER = auto(), auto()

    #: Every summary can be gathered from some rows at a time, as moments and presence can.
    MERGEABLE = auto()
    #: Every summary can be gathered from the runs of equal values in CSR's rows.
    FROM_RUNS = auto()
    #: At most a few thousand classes.
    FEW_CLASSES = auto()
    #: The sums of a tile's features, for all classes, fit the budget.
    TILES_FIT = auto()
    #: Whole features that are stored together are too many for the budget, or for one task.
    WIDE_GRAIN = auto()

    #: Only ranks and quantile bins are wanted, by class.
    STRIP_SCORES = auto()
    #: The block has enough features to fill half of a strip.
    FILLS_STRIP = auto()
    #: A sample of the values has few levels.
    HEAVY_TIES = auto()
    #: Each comparison wants only ranks, and those of all samples.
    SAME_RANKS = auto()
    #: No class is in two of the groups that are compared.
    DISJOINT = auto()
    #: The comparisons cannot go by strips, or would sort a value too many times.
    SLOW_APART = auto()


class Route(NamedTuple):
    name: str
    needs: Fact = Fact(0)
    pays: Fact = Fact(0)


TABLES = {
    # `summarise`: which parts of the matrix the summaries see.
    "summaries": (
        Route("classes", Fact.CSR | Fact.IN_MEMORY | Fact.LOCAL | Fact.MERGEABLE, Fact.FEW_CLASSES),
        Route("tiles", Fact.MERGEABLE, Fact.TILES_FIT),
        Route("bands", Fact.CSR | Fact.LOCAL | Fact.FROM_RUNS),
        Route("columns"),
    ),
    # `scan_columns`: how whole features are read.
    "columns": (
        Route("cluster", Fact.CLUSTER),
        Route("regrouping", Fact.CSR),
        Route("regrouping", Fact.INTERLEAVED, Fact.WIDE_GRAIN),
        Route("panels", Fact.NOT_CSR),
    ),
    # `summaries.order`: how a block is ranked for many comparisons...
    "comparisons": (
        Route("shared ranks", Fact.SAME_RANKS),
        Route("one sort", Fact.DISJOINT, Fact.SLOW_APART),
        Route("a sort each"),
    ),
    # ...and for one.
    "ranks": (
        Route("counting", Fact.DENSE | Fact.STRIP_SCORES | Fact.HEAVY_TIES, Fact.FILLS_STRIP),
        Route("strips", Fact.DENSE | Fact.STRIP_SCORES, Fact.FILLS_STRIP),
        Route("runs"),
    ),
}


def layout_facts(matrix: Matrix, resources: Resources) -> dict[Fact, bool]:
    csr = matrix.sparse and matrix.by_rows
    return {
        Fact.DENSE: not matrix.sparse,
        Fact.CSR: csr,
        Fact.NOT_CSR: not csr,
        Fact.IN_MEMORY: matrix.resident,
        Fact.INTERLEAVED: is_interleaved(matrix),
        Fact.LOCAL: resources.client is None,
        Fact.CLUSTER: resources.client is not None,
    }


def is_interleaved(matrix: Matrix) -> bool:
    return matrix.by_rows if matrix.sparse else max(matrix.grain) > 1


def choose(table: str, facts: Mapping[Fact, bool], logged: set[str] | None = None) -> Iterator[str]:
    """The names of the routes to try, in turn. Those already in `logged` are not logged again."""
    logged = set() if logged is None else logged
    for name, needs, pays in TABLES[table]:
        if all(facts[fact] for fact in needs | pays):
            if name not in logged:
                logged.add(name)
                _LOG.debug("Route for %s: %s", table, name)
            yield name

"""Streaming logarithms: log2, log1p and log counts per million."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfs.data.cells import places, spread, values_of, with_values
from fastfs.data.dataset import Dataset
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, real_number, unknown
from fastfs.prepare.expression import library_sizes
from fastfs.prepare.views import left_open, mapped, per_matrix_row
from fastfs.types import Array, Block

TRANSFORMS = ("log2", "log1p", "log-cpm")


def transform(
    data: Any,
    method: str,
    *,
    prior_count: float | None = None,
    undefined: str = "error",
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> Dataset:
    """A lazy `Dataset` of logarithms, in float64.

    - "log2": log2(x), or log2(x + prior_count).
    - "log1p": ln(1 + x).
    - "log-cpm": log2(1 + 1e6 x / L), where L is the sample's total over all features, including
      those that `filter_expression` took out. With `prior_count`, it is edgeR's definition:
      log2(1e6 (x + p) / (L + 2 p)), where p = prior_count L / mean(L).

    Sparse data stays sparse where zero maps to zero. A value that has no logarithm is an error
    when it is read, or becomes missing under `undefined="missing"`.
    """
    if method not in TRANSFORMS:
        raise unknown("transform", method, TRANSFORMS)
    if undefined not in ("error", "missing"):
        raise unknown("choice for undefined", undefined, ("error", "missing"))
    if prior_count is not None:
        prior_count = real_number("prior_count", prior_count, above=0)
        if method == "log1p":
            raise InputError("log1p adds 1 by definition. Use prior_count with log2 or log-cpm.")
    resources = Resources.of(threads, memory, progress)
    dataset = left_open(data)

    checked = np.full(dataset.shape[0], undefined == "error")
    log = _Logarithm(method, per_matrix_row(checked, dataset, False), _names_of(dataset))
    if method == "log2":
        log.offset = prior_count or 0.0
    elif method == "log-cpm":
        sizes = library_sizes(dataset, resources)
        log.factors = per_matrix_row(1e6 / sizes, dataset, 1.0)
        if prior_count:
            log.offset = 1e6 * prior_count / sizes.mean()
            log.less = np.log2(1 + 2 * prior_count / sizes.mean())
    return mapped(dataset, log, keeps_zeros=log.offset == 1 and not log.less)


def _names_of(dataset: Dataset) -> tuple[Any, Any]:
    """The names of the matrix's rows and columns, without spelling out those that are positions."""
    given = (dataset.given_sample_names, dataset.given_feature_names)
    samples, features = (
        range(length) if names is None else np.asarray(names, object)
        for names, length in zip(given, dataset.matrix.shape, strict=True)
    )
    return samples, features


@dataclass
class _Logarithm:
    """log(factor × x + offset) - less, on one block."""

    method: str
    #: The rows in which a value without a logarithm is an error.
    checked: Array
    names: tuple[Any, Any]
    factors: Array | None = None
    offset: float = 1.0
    less: float = 0.0

    def __call__(self, block: Block, rows: slice, columns: slice) -> Block:
        values = values_of(block).astype(np.float64)
        if self.factors is not None:
            values *= spread(self.factors[rows], block, 0)
        undefined = values <= -self.offset
        if undefined.any():
            self._refuse(undefined & spread(self.checked[rows], block, 0), block, rows, columns)
            values[undefined] = np.nan
        if self.method == "log1p":
            return with_values(block, np.log1p(values, out=values))
        values += self.offset
        np.log2(values, out=values)
        values -= self.less
        return with_values(block, values)

    def _refuse(self, wrong: Array, block: Block, rows: slice, columns: slice) -> None:
        if not wrong.any():
            return
        row, column = (int(found[0]) for found in places(wrong, block))
        value = float(values_of(block)[wrong][0])
        remedy = (
            "For counts use log1p or log-cpm, or add a prior_count"
            if value == 0
            else "If the values are logarithms already, use them as they are"
        )
        raise InputError(
            f"Cannot take {self.method} of {value:g}, in sample "
            f"{str(self.names[0][rows.start + row])!r} and feature "
            f"{str(self.names[1][columns.start + column])!r}. {remedy}. To treat such values as "
            'missing, set undefined="missing" (--undefined missing).'
        )

"""Lazy logarithms: log2, log1p, log counts per million and the logit."""

import math
from dataclasses import dataclass

import numpy as np

from fastfs._utils.types import Array, Block, Names
from fastfs.data.dataset import Dataset
from fastfs.data.entries import entry_positions, per_entry, values_of, with_values
from fastfs.data.scale import Scale
from fastfs.errors import InputError
from fastfs.prepare.views import mapped, per_matrix_row


def logarithms(
    dataset: Dataset,
    method: str,
    *,
    scaling: tuple[Array, float] | None = None,
    offset: float = 1.0,
    less: float = 0.0,
    strict: bool = True,
) -> Dataset:
    """A view of log(x + offset) - less. `scaling` first takes each sample from its size to a total.

    A value without a logarithm is an error if `strict`, and otherwise missing.
    """
    checked = per_matrix_row(np.full(dataset.shape[0], strict), dataset, False)
    if scaling is not None:
        scaling = per_matrix_row(scaling[0], dataset, 1.0), scaling[1]
    log = _Logarithm(method, checked, _names_of(dataset), scaling, offset, less)
    view = mapped(dataset, log, keeps_zeros=offset == 1 and not less and method != "logit")
    base = math.e if method == "log1p" else 2
    return view.with_scale(Scale("log", base, 0.0 if method == "logit" else float(offset)))


def _names_of(dataset: Dataset) -> tuple[Names, Names]:
    """The names of the matrix's rows and columns, without spelling out those that are positions."""
    both = (dataset.given_sample_names, dataset.given_feature_names)
    samples, features = (
        range(length) if names is None else np.asarray(names, object)
        for names, length in zip(both, dataset.matrix.shape, strict=True)
    )
    return samples, features


@dataclass
class _Logarithm:
    """log(x / size × total + offset) - less on one block, or the logit with that offset."""

    method: str
    #: The rows in which a value without a logarithm is an error.
    checked: Array
    names: tuple[Names, Names]
    scaling: tuple[Array, float] | None
    offset: float
    less: float

    def __call__(self, block: Block, rows: slice, columns: slice) -> Block:
        values = values_of(block).astype(np.float64)
        if self.scaling is not None:  # Dividing first makes equal shares tie exactly.
            values /= per_entry(self.scaling[0][rows], block, 0)
            values *= self.scaling[1]
        undefined = values <= -self.offset
        if self.method == "logit":
            undefined |= values >= 1 + self.offset
        if undefined.any():
            self._refuse(undefined & per_entry(self.checked[rows], block, 0), block, rows, columns)
            values[undefined] = np.nan
        if self.method == "log1p":
            return with_values(block, np.log1p(values, out=values))
        values += self.offset
        if self.method == "logit":
            values /= 1 + 2 * self.offset - values
        np.log2(values, out=values)
        values -= self.less
        return with_values(block, values)

    def _refuse(self, wrong: Array, block: Block, rows: slice, columns: slice) -> None:
        if not wrong.any():
            return
        row, column = (int(found[0]) for found in entry_positions(wrong, block))
        value = float(values_of(block)[wrong][0])
        remedy = (
            "For counts use log1p or log-cpm, or add a prior_count"
            if value == 0
            else "If the values are logarithms already, use them as they are"
        )
        if self.method == "logit":
            remedy = (
                "The logit needs values strictly between 0 and 1. To allow 0 and 1, set a "
                "prior_count such as 0.001"
            )
        raise InputError(
            f"Cannot take {self.method} of {value:g}, in sample "
            f"{str(self.names[0][rows.start + row])!r} and feature "
            f"{str(self.names[1][columns.start + column])!r}. {remedy}. To treat such values as "
            'missing, set undefined="missing" (--undefined missing).'
        )

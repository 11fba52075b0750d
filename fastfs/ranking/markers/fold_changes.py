"""The columns of a table of cells' markers, and the filters on them."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.data.blocks import to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.scale import Scale, guess_scale, sample_values
from fastfs.design.design import Design
from fastfs.engine.loading import load_in_blocks
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, real_number
from fastfs.scores.statistic import Statistic
from fastfs.summaries.amounts import Amounts, AmountTable

#: A plain matrix with at least this share of zeros is taken for cells.
_SPARSE = 0.1
#: The samples that the base of a logarithm is judged from, and the lowest values of each.
_SAMPLES, _LOWEST = 16, 5
_BASES = (math.e, 2.0, 10.0)
_NO_FOLD_CHANGE = (
    "There is no log2fc: the values are scaled, or logarithms of an unknown base. Give the counts, "
    'uns["log1p"] with the base, or a Dataset.with_scale(Scale("log", base)).'
)


class FoldChange(Statistic):
    """The share of each group that is not zero and, if the scale allows, the ratio of means."""

    name, title = "log2fc", "log2 fold change"

    def __init__(self, scale: Scale | None, count: float = 1, ratio: bool = True) -> None:
        """`count` is the amount that stands for one. No `ratio` is wanted beside keyness's."""
        super().__init__()
        self.count, self.ratio = count, ratio
        self.scale = scale = scale or Scale("log")  # Of an unknown base: nothing is assumed.
        self.unit, self.shift = math.log(scale.base or 1), 1 - scale.offset
        self.known = scale.kind in ("counts", "linear") or scale.base is not None
        self.keeps_zeros = scale.kind != "scaled" and not self.shift

    def summary(self, design: Design) -> Amounts:
        return Amounts(design.grouping, self.unit)

    def columns(self, part: AmountTable) -> Columns:
        other, own = part.nonzero / part.counts
        shares = {"nonzero_positive": own, "nonzero_reference": other} if self.keeps_zeros else {}
        if not (self.known and self.ratio):
            return shares
        # Seurat adds 1 to each sum, so a gene that no cell has is "higher" in the smaller group.
        # Adding the same to both means agrees with that for groups of one size.
        added = 2 * self.count / (part.counts[0] + part.counts[1]) + self.shift
        other, own = part.sums / part.counts + added
        return {"log2fc": np.log2(own / other), **shares}

    def describe(self) -> list[str]:
        taken = f"the values, taken for {self.scale}, with the logarithm undone"
        said = f"log2fc compares the means of {taken if self.unit else 'the values as they are'}."
        return [said if self.known else _NO_FOLD_CHANGE] * self.ratio


def like_cells(dataset: Dataset, memory: int) -> bool:
    """Whether the values are log(1 + x), or amounts from an AnnData or with many zeros."""
    if dataset.scale is not None and dataset.scale.kind == "log" and dataset.scale.offset == 1:
        return True
    values = sample_values(dataset.matrix, dataset.rows, memory)
    sparse = np.count_nonzero(values) <= (1 - _SPARSE) * values.size
    return bool((values >= 0).all() and (sparse or dataset.source is not None))


def scale_of_cells(dataset: Dataset, resources: Resources) -> tuple[Scale | None, float]:
    """`likely_scale`, with the base of a logarithm where the values of a few cells prove it.

    Also the amount that stands for one count. A whole one would drown shares that add up to 1.
    """
    scale = dataset.scale
    if scale is None:
        values = sample_values(dataset.matrix, dataset.rows, resources.memory)
        flags = np.isin(values, (0, 1)).all() and values.any()
        scale = Scale("linear", guessed=True) if flags else guess_scale(values)
    if scale is None or scale.kind != "log" or scale.base is not None:
        return scale, 1
    few = dataset.take_samples(slice(0, _SAMPLES))
    block = load_in_blocks(few, replace(resources, progress=False, client=None))
    rows = (to_dense(block[n : n + 1]).astype(np.float64) for n in range(block.shape[0]))
    with np.errstate(all="ignore"):
        evidence = [_evidence(row[row > 0]) for row in rows if (row > 0).sum() > 1]
        if len(evidence) < 3:
            return scale, 1
        uneven, totals = np.array(evidence).swapaxes(0, 1)
        # Cells are whole counts over a size, or were scaled to one total, or both.
        spread = np.median(np.abs(totals / np.median(totals, axis=0) - 1), axis=0)
        for errors, most in ((np.sort(uneven, axis=0)[len(uneven) // 2], 0.03), (spread, 1e-3)):
            best, second = np.argsort(errors)[:2]
            if errors[best] < min(most, errors[second] / 4):
                found = [*(replace(scale, base=base) for base in _BASES), Scale("linear")]
                shares = np.median(totals[:, best]) < 1.001
                return replace(found[int(best)], guessed=True), 1e-4 if shares else 1
    return scale, 1


def _evidence(values: Array) -> tuple[list[float], list[float]]:
    """For each base, and for none: how unlike counts a cell's lowest values are, and its total."""
    amounts = [np.expm1(values * math.log(base)) for base in _BASES]
    gaps = [np.diff(np.unique(each)[:_LOWEST], prepend=0) for each in amounts]
    steps = [each / each.min() for each in gaps]
    uneven = [np.abs(each - each.round()).max() if len(each) > 1 else np.inf for each in steps]
    # Rounded logarithms are evenly spaced too, so that is no evidence of none.
    return [*uneven, np.inf], [each.sum() for each in (*amounts, values)]


@dataclass(frozen=True)
class Filters:
    """Which features are listed."""

    min_share: float | None = None
    min_log2fc: float | None = None

    def __post_init__(self) -> None:
        for name, value in self.given.items():
            most = 1 if name == "min_share" else math.inf
            if not 0 <= real_number(name, value) <= most:
                bounds = "from 0 to 1" if most == 1 else "0 or more, whatever the direction"
                raise InputError(f"{name} must be {bounds}, not {value!r}.")

    @property
    def given(self) -> dict[str, float]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def check(self, changes: FoldChange) -> None:
        if self.min_log2fc is not None and changes.ratio and not changes.known:
            raise InputError(f"min_log2fc cannot be applied. {_NO_FOLD_CHANGE}")
        if self.min_share is not None and not changes.keeps_zeros:
            raise InputError("min_share counts zeros, which these values lost to their scaling.")

    def passed(self, columns: Columns, direction: str) -> Array:
        passed = np.ones(columns["n"].shape, bool)
        if self.min_share is not None:
            shares = np.fmax(columns["nonzero_positive"], columns["nonzero_reference"])
            passed &= shares >= self.min_share
        if self.min_log2fc is not None:
            turn = {"up": np.positive, "down": np.negative, "both": np.abs}[direction]
            change = columns["log2fc" if "log2fc" in columns else "log_ratio"]
            passed &= turn(change) >= self.min_log2fc
        return passed

    def describe(self) -> list[str]:
        limits = " and ".join(f"{name}={value:g}" for name, value in self.given.items())
        return [f"Only features that pass {limits} are listed. All were tested."] * bool(limits)

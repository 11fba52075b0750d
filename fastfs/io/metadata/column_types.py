"""Columns of text as sample annotations: numbers where they are numbers, else tidy labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from fastfs._utils.types import Array, Frame
from fastfs.errors import listing, warn
from fastfs.io.tables.headings import is_id_heading, symbol_heading, zero_padded
from fastfs.io.tables.numerals import MISSING, find_notation, parse_numbers
from fastfs.io.tables.table import Table

#: In AA, Aa and aa the letter case is the meaning.
_GENOTYPE = re.compile(r"((\w)/?\2 ?)+")


def annotation_frame(
    columns: Iterable[tuple[str, Collection[str]]], origin: str, delimiter: str = "\t"
) -> Frame:
    """A DataFrame of named columns of cells. Columns of ids stay as they are written."""
    named = list(columns)
    typed = (
        np.array([None if cell in MISSING else cell for cell in cells], object)
        if is_id_heading(name)
        else _typed(cells, f"{name!r} of {origin}", delimiter)
        for name, cells in named
    )
    return pd.DataFrame(dict(enumerate(typed))).set_axis([name for name, _ in named], axis=1)


def feature_frame(
    table: Table, rows: Array, columns: Sequence[int], *, symbol: bool = True
) -> Frame:
    """Columns that describe the features, as numbers or as they are written."""
    headings, worded = table.headings, set(table.worded)
    text = [c for c in columns if c in worded or is_id_heading(headings[c])]
    found = dict(zip(text, table.text(rows, text).T, strict=True))
    for cells in found.values():
        cells[[cell in MISSING for cell in cells]] = None
    numeric = [column for column in columns if column not in found]
    found |= dict(zip(numeric, table.numbers(rows, numeric).T, strict=True))
    frame = pd.DataFrame({headings[column]: found[column] for column in columns})
    return with_symbol(frame) if symbol else frame


def with_symbol(features: Frame) -> Frame:
    """Feature annotations with a copy of the gene symbols, if they have any, as "symbol"."""
    found = symbol_heading(list(map(str, features.columns)))
    if found is None or "symbol" in features.columns:
        return features
    symbols = features.iloc[:, found]
    return features.assign(symbol=symbols.mask(symbols.isin(["---", "-", ""])))


def _typed(cells: Collection[str], what: str, delimiter: str) -> Array:
    counts = Counter(cells)
    distinct = list(counts)
    encoded = pa.array([cell.encode(errors="replace") for cell in distinct], pa.string())
    numbers, words = parse_numbers(encoded, find_notation(distinct, delimiter))
    strays = [distinct[place] for place in words]
    measured = numbers[np.isfinite(numbers)]
    exact = np.abs(measured).max(initial=0) < 2**53  # Longer runs of digits are ids.
    # "None" beside 1 and 2 is a third dose, not a missing one.
    worded = any(cell.lower() == "none" for cell in counts) and len(measured) <= 5
    if not strays and not worded and exact and not any(map(zero_padded, counts)):
        value_of = dict(zip(counts, numbers, strict=True))
        values = np.array([value_of[cell] for cell in cells])
        whole = len(measured) == len(numbers) and (measured % 1 == 0).all()
        return values.astype(np.int64) if whole else values
    if strays and len(measured) > max(5, 2 * len(strays)):
        warn(f"The column {what} is read as categories, not numbers: it has {listing(strays, 3)}.")
    spelling = _one_spelling(counts, what)
    return np.array([spelling.get(cell) for cell in cells], object)


def _one_spelling(counts: Counter[str], what: str) -> dict[str, str]:
    """Map each label to its commonest spelling, where they differ only as typing does."""
    alike = defaultdict(list)
    for label, _ in counts.most_common():
        if label not in MISSING:
            alike[" ".join(normalize("NFKC", label).casefold().split()).rstrip(".")].append(label)
    spelling: dict[str, str] = {}
    for folded, labels in alike.items():
        apart = len(alike) == 1 or _GENOTYPE.fullmatch(folded)
        spelling |= {label: label if apart else labels[0] for label in labels}
        if len(labels) > 1 and not _GENOTYPE.fullmatch(folded):
            verdict = "kept apart" if apart else f"all read as {labels[0]!r}"
            warn(
                f"In the column {what}, {listing(labels, 4)} differ only in letter case, "
                f"spacing or the like. They are {verdict}; if that is wrong, respell them."
            )
    return spelling

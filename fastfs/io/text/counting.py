"""Counting the terms of a stream of documents, in two passes.

The first numbers the terms as they come, and keeps only those numbers. Once the vocabulary is whole
it is sorted, and the second pass turns the numbers into the rows of a sparse matrix.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from math import ceil
from typing import Any

import numpy as np

from fastfs._utils.threads import in_threads
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import compressed
from fastfs.data.matrix import CompressedMatrix
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, whole_number
from fastfs.io.text.spool import Spool
from fastfs.io.text.terms import TermBatch, TermIndex
from fastfs_kernels.order.radix import radix_sorted
from fastfs_kernels.text.tokens import cell_keys, count_runs, tally_documents

#: Characters in a batch. Small ones come first, while most terms are new and one thread adds them.
_FIRST_BATCH, _LARGEST_BATCH = 1 << 16, 1 << 20
#: A document that is longer than a batch, and than this, is split in pieces.
_SHORTEST_PIECE = 1 << 16
#: Bytes that a thread holds for each character of a batch, and each term that a word starts.
_BYTES_PER_CHARACTER = 40
#: Counts, their columns in order, and where each row ends.
_Rows = tuple[Array, Array, Array]


@dataclass
class Counts:
    """The three arrays of CSR. The two long ones are in memory, or else spools."""

    values: Array | Spool
    columns: Array | Spool
    offsets: Array
    n_terms: int

    def matrix(self, origin: str) -> CompressedMatrix:
        shape = (len(self.offsets) - 1, self.n_terms)
        matrix = CompressedMatrix(
            self.values, self.columns, self.offsets, shape, by_rows=True, origin=origin
        )
        matrix.on_disk = False  # No other process can open a spool.
        return matrix

    def load(self) -> Block:
        columns = self.columns[:].astype(np.int32 if self.offsets[-1] < 2**31 else int, copy=False)
        shape = (len(self.offsets) - 1, self.n_terms)
        return compressed(self.values[:], columns, self.offsets, shape, by_rows=True)

    def close(self) -> None:
        for array in (self.values, self.columns):
            if isinstance(array, Spool):
                array.close()


def count_terms(
    documents: Iterable[str], numbering: TermIndex, min_df: float, resources: Resources, origin: str
) -> tuple[Counts, Array]:
    """Documents × terms, and the terms that are in enough documents, sorted."""
    if not (isinstance(min_df, float) and 0 < min_df <= 1):
        whole_number("min_df", min_df, 1)
    stream = _Stream(resources)
    for batch in stream.split(documents, numbering):
        numbering.number_unknown(batch)
        stream.append(batch)
    if not (n_terms := numbering.vocabulary.count):
        lacking = numbering.lacking if stream.rows else "documents"
        raise InputError(f"The matrix is empty: there are no {lacking} in {origin}.")
    least = ceil(round(min_df * stream.rows, 9)) if isinstance(min_df, float) else min_df
    kept = np.arange(n_terms, dtype=np.int32)
    if least > 1:
        frequencies = stream.document_frequencies(n_terms)
        kept = kept[frequencies >= least]
        if not len(kept):
            raise InputError(
                f"min_df leaves no words: none is in {least:,} documents of {origin}. "
                f"The commonest is in {frequencies.max():,}."
            )
    kept, terms = numbering.vocabulary.sorted(kept)
    columns = np.full(n_terms, -1, np.int32)
    columns[kept] = np.arange(len(kept), dtype=np.int32)
    return stream.counts(columns, len(terms)), terms


def count_known_terms(
    documents: Iterable[str], numbering: TermIndex, resources: Resources
) -> Counts:
    """Documents × the terms that `numbering` knows already."""
    stream = _Stream(resources)
    for batch in stream.split(documents, numbering):
        stream.append(batch)
    columns = np.arange(numbering.vocabulary.count + 1, dtype=np.int32)
    columns[-1] = -1
    return stream.counts(columns, len(columns) - 1)


class _Stream:
    """The term numbers of every document. A quarter of the budget holds them, and then the disk."""

    def __init__(self, resources: Resources) -> None:
        self.rows = self._terms = 0
        self._resources = resources
        self._batches: deque[tuple[Array | slice, Array]] = deque()
        self._spool: Any = None
        #: For each batch, whether its document goes on in the next.
        self._unfinished: list[bool] = []

    def split(self, documents: Iterable[str], numbering: TermIndex) -> Iterator[TermBatch]:
        resources = self._resources
        threads = resources.threads if numbering.threaded else 1
        budget = resources.memory // (4 * threads * _BYTES_PER_CHARACTER * numbering.terms_per_word)
        largest = min(budget, _LARGEST_BATCH)
        size = max(largest, _SHORTEST_PIECE)

        def split(batch: list[str] | str) -> Iterable[TermBatch]:
            if not isinstance(batch, str):
                return [numbering.split(batch)]
            # Pieces are split one by one as they are asked for, in the calling thread.
            end = TermBatch(np.empty(0, np.int32), np.zeros(2, np.int64))
            return chain(numbering.split_long(batch, size), [end])

        batches = self._batched(documents, largest, size)
        found = chain.from_iterable(in_threads(split, batches, threads))
        return tracked(found, None, "Reading documents", resources.progress)

    def _batched(
        self, documents: Iterable[str], largest: int, longest: int
    ) -> Iterator[list[str] | str]:
        """Lists of documents. One of more than `longest` characters comes by itself."""
        batch: list[str] = []
        budget = min(_FIRST_BATCH, largest)
        for document in documents:
            if len(document) > longest:
                if batch:
                    yield batch
                yield document
                batch = []
                continue
            batch.append(document)
            budget -= len(document) + 16  # Even an empty one costs something.
            if budget <= 0:
                yield batch
                batch, budget = [], min(_FIRST_BATCH + self._terms, largest)
        if batch:
            yield batch

    def append(self, batch: TermBatch) -> None:
        self.rows += len(batch.ends) - 1 - batch.unfinished
        self._unfinished.append(batch.unfinished)
        self._terms += len(batch.numbers)
        if 4 * self._terms <= self._resources.memory // 4:
            self._batches.append((batch.numbers, batch.ends))
            return
        if self._spool is None:
            self._spool = Spool()
        self._batches.append((self._spool.append(batch.numbers), batch.ends))

    def _numbers(self, kept: Array | slice) -> Array:
        return self._spool[kept] if isinstance(kept, slice) else kept

    def document_frequencies(self, terms: int) -> Array:
        tallies, first = np.zeros((terms, 2), np.int32), 0
        for (numbers, ends), unfinished in zip(self._batches, self._unfinished, strict=True):
            tally_documents(self._numbers(numbers), ends, first, tallies)
            first += len(ends) - 1 - unfinished
        return tallies[:, 0]

    def counts(self, columns: Array, n_terms: int) -> Counts:
        """Use up the stream. Each term goes to its column, or nowhere if that is -1."""

        def count(batch: tuple[Array | slice, Array]) -> _Rows:
            return _count_rows(self._numbers(batch[0]), batch[1], columns, n_terms.bit_length())

        resources, total = self._resources, len(self._batches)
        batches = (self._batches.popleft() for _ in range(total))
        counted = tracked(
            in_threads(count, batches, resources.threads),
            total,
            "Counting words",
            resources.progress,
        )
        capacity = min(self._terms, resources.memory // 2 // 8)
        arrays: list[Any] = [np.empty(capacity, np.int32), np.empty(capacity, np.int32)]
        offsets, stored = [np.zeros(1, np.int64)], 0
        for *parts, ends in _whole_rows(zip(counted, self._unfinished, strict=True), n_terms):
            stop = stored + len(parts[0])
            for place, part in enumerate(parts):
                if stop <= capacity:
                    arrays[place][stored:stop] = part
                    continue
                if stored <= capacity:
                    in_memory, arrays[place] = arrays[place][:stored], Spool()
                    arrays[place].append(in_memory)
                    del in_memory
                arrays[place].append(part)
            offsets.append(ends + stored)
            stored = stop
        if stored <= capacity:
            for array in arrays:
                array.resize(stored, refcheck=False)
        return Counts(arrays[0], arrays[1], np.concatenate(offsets), n_terms)


def _whole_rows(counted: Iterable[tuple[_Rows, bool]], n_terms: int) -> Iterator[_Rows]:
    """Add up the pieces of each long document. An empty batch ends them."""
    sums = None
    for (counts, columns, ends), unfinished in counted:
        if unfinished:
            sums = np.zeros(n_terms, np.int32) if sums is None else sums
            sums[columns] += counts
        elif sums is None:
            yield counts, columns, ends
        else:
            present = np.flatnonzero(sums).astype(np.int32)
            yield sums[present], present, np.array([len(present)])
            sums = None


def _count_rows(numbers: Array, ends: Array, columns: Array, bits: int) -> _Rows:
    """A column takes `bits`."""
    key_bits = len(ends).bit_length() + bits
    keys = np.empty(len(numbers), np.int32 if key_bits < 32 else np.int64)
    keys = radix_sorted(keys[: cell_keys(numbers, ends, columns, bits, keys)], 0, key_bits)
    found, counts = np.empty((2, len(keys)), np.int32)
    row_ends = np.zeros(len(ends) - 1, np.int64)
    cells = count_runs(keys, bits, found, counts, row_ends)
    return counts[:cells], found[:cells], np.maximum.accumulate(row_ends)

"""Cutting UTF-8 text into words, characters and n-grams, and counting them in each document.

A table describes each code point: its UTF-8 bytes once lowercased, in the low half, and the flags
below. Zero means that it has not been looked up yet.
"""

import numpy as np
from numpy import uint64 as u64

from fastfs_kernels.jit import Array, Integer, inline, kernel

#: Ends each document. UTF-8 has no such byte.
END = 0xFF
#: A letter starts or continues a word, and a mark only continues one.
KNOWN, LETTER, MARK = 1 << 32, 1 << 33, 1 << 34
#: Lowercasing or composing it depends on its neighbours, or changes its length.
CONTEXTUAL = 1 << 35
#: The table is filled in pages of 2 ** PAGE_BITS code points.
PAGE_BITS = 7
_SPACE, _ONE, _TWO = u64(32), u64(1), u64(2)


@inline
def _decode(text: Array, at: Integer) -> tuple[Integer, Integer]:
    """The code point of two or more bytes that starts here, and their number."""
    lead = np.int64(text[at])
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    point = lead & (0x7F >> size)
    for step in range(1, size):
        point = point << 6 | np.int64(text[at + u64(step)]) & 0x3F
    return u64(point), u64(size)


@kernel
def flag_contextual(text: Array, table: Array, contextual: Array, absent: Array) -> None:
    """Flag the documents that have a contextual character, and the pages that the table lacks."""
    at, document = u64(0), 0
    while at < u64(len(text)):
        size = _ONE
        if text[at] == END:
            document += 1
        elif text[at] >= 0x80:
            point, size = _decode(text, at)
            if table[point] == 0:
                absent[point >> u64(PAGE_BITS)] = True
            elif table[point] & CONTEXTUAL:
                contextual[document] = True
        at += size


@kernel
def split_words(text: Array, table: Array, out: Array, starts: Array, ends: Array) -> None:
    """Copy the words of two or more characters to `out`, lowercased, each with a space after it.

    Word i is at `starts[i]`, and document d has the words from `ends[d]` to `ends[d + 1]`.
    """
    at = written = start = length = words = u64(0)
    document = starts[0] = ends[0] = 0
    while at < u64(len(text)):
        byte = text[at]
        if byte < 0x80:
            entry = table[byte]
        elif byte == END:
            entry = table[_SPACE]
            document += 1
            ends[document] = words + u64(length >= _TWO)
        else:
            point, size = _decode(text, at)
            entry = table[point]
            if entry & LETTER or (length and entry & MARK):
                for step in range(np.int64(size)):
                    out[written + u64(step)] = entry >> 8 * step & 0xFF
                at, written, length = at + size, written + size, length + _ONE
                continue
            entry = table[_SPACE]
            at += size - _ONE
        # Arithmetic in place of branches: where a word ends cannot be predicted.
        out[written] = entry & 0xFF
        letter = u64(entry >> 33 & 1)
        finished = (letter ^ _ONE) & u64(length >= _TWO)
        written = written + _ONE if letter | finished else start
        start = start if letter else written
        length = (length + _ONE) * letter
        words += finished
        starts[words] = start
        at += _ONE


@kernel
def split_characters(
    text: Array, is_space: Array, by_word: bool, out: Array, starts: Array, runs: Array, ends: Array
) -> None:
    """Copy the characters to `out`, with one space in place of two or more of white space.

    Character i is at `starts[i]`, run r has those from `runs[r]` to `runs[r + 1]`, and document d
    has the runs from `ends[d]` to `ends[d + 1]`. A run is a document, or `by_word` a word with a
    space on each side.
    """
    at = written = count = u64(0)
    run = document = starts[0] = runs[0] = ends[0] = 0
    after_space = by_word
    while at < u64(len(text)):
        point, size, end = u64(text[at]), _ONE, text[at] == END
        if point >= u64(0x80) and not end:
            point, size = _decode(text, at)
        space = bool(end or (point < u64(len(is_space)) and is_space[point]))
        if by_word and space != after_space:
            out[written], written, count = _SPACE, written + _ONE, count + _ONE
            starts[count] = written
        if not space or not (by_word or end or after_space):
            for step in range(np.int64(size)):
                out[written + u64(step)] = text[at + u64(step)]
            written, count = written + size, count + _ONE
            starts[count] = written
        elif not (by_word or end):
            written = u64(starts[count - _ONE]) + _ONE
            out[written - _ONE], starts[count] = _SPACE, written
        if (space and not after_space) if by_word else end:
            run += 1
            runs[run] = count
        if end:
            document += 1
            ends[document] = run
        at, after_space = at + size, by_word if end else space


@kernel
def ngram_spans(
    starts: Array, runs: Array, shortest: Array, longest: int, gap: int, spans: Array, ends: Array
) -> None:
    """The start and the length of each n-gram, run by run. Each run has its own `shortest`.

    The units are words or characters, with `gap` bytes after each.
    """
    count = u64(0)
    ends[0] = 0
    for run in range(len(runs) - 1):
        first, last = runs[run], runs[run + 1]
        for size in range(shortest[run], min(longest, last - first) + 1):
            for unit in range(first, last - size + 1):
                start = starts[u64(unit)]
                spans[count, 0] = start
                spans[count, 1] = starts[u64(unit + size)] - start - gap
                count += _ONE
        ends[run + 1] = count


@kernel
def tally_documents(terms: Array, ends: Array, first: int, tallies: Array) -> None:
    """Count each term's documents in `tallies[:, 0]`. Column 1 holds the last that was counted."""
    for row in range(len(ends) - 1):
        document = first + row + 1
        for at in range(ends[row], ends[row + 1]):
            term = u64(terms[u64(at)])
            tallies[term, 0] += tallies[term, 1] != document
            tallies[term, 1] = document


@kernel
def cell_keys(terms: Array, ends: Array, columns: Array, bits: int, keys: Array) -> int:
    """Pack the row and the column of each term, but for those of column -1. Returns how many."""
    count = u64(0)
    for row in range(len(ends) - 1):
        for at in range(ends[row], ends[row + 1]):
            column = np.int64(columns[terms[u64(at)]])
            keys[count] = row << bits | column
            count += u64(column >= 0)
    return int(count)


@kernel
def count_runs(keys: Array, bits: int, columns: Array, counts: Array, ends: Array) -> int:
    """Turn sorted `cell_keys` into CSR. The ends of empty rows stay 0. Returns the cells."""
    cells, run, previous = u64(0), 0, -1
    for key in keys:
        same = key == previous
        cells += u64(not same)
        run = run * same + 1
        columns[cells - _ONE], counts[cells - _ONE] = key & ((1 << bits) - 1), run
        ends[u64(key >> bits)] = cells
        previous = key
    return int(cells)

"""An open-addressed hash table that numbers byte strings.

`records` holds each term as 64-bit words: its number and length, then its bytes, padded with zeros
to at least two words. A slot holds the top half of a term's hash and the place of its record.
`octets[i]` is the eight bytes of the text from byte i on, and a span is a start and a length.

One thread may add terms while others look up those that were there before: they pass over any
record from `used` on, and nothing before that ever changes.
"""

import numpy as np
from numpy import uint64 as u64

from fastfs_kernels.jit import Array, Integer, inline, kernel

_ODD, _OTHER_ODD = u64(0x9E3779B97F4A7C15), u64(0xD6E8FEB86659FD93)
_HALF, _LOW, _ONE = u64(32), u64(0xFFFFFFFF), u64(1)
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], u64)


@inline
def _word(octets: Array, start: Integer, length: Integer, index: int) -> Integer:
    return octets[u64(start + 8 * index)] & _FIRST_BYTES[u64(max(min(length - 8 * index, 8), 0))]


@inline
def _find(
    octets: Array, start: Integer, length: Integer, slots: Array, records: Array, used: int
) -> tuple[Integer, Integer, Integer]:
    """A term's number or -1, the slot where it is or belongs, and its hash."""
    first, second = _word(octets, start, length, 0), _word(octets, start, length, 1)
    mixed = first * _ODD + second * _OTHER_ODD
    for index in range(2, (length + 7) >> 3):
        mixed = (mixed ^ mixed >> _HALF) * _ODD + _word(octets, start, length, index)
    tag = (mixed ^ mixed >> _HALF) * _ODD >> _HALF
    slot = tag * u64(len(slots)) >> _HALF
    while slots[slot]:
        entry = slots[slot]
        place = entry & _LOW
        if entry >> _HALF == tag and place < u64(used):
            head = records[place]
            differs = head & _LOW ^ u64(length)
            differs |= records[place + _ONE] ^ first | records[place + u64(2)] ^ second
            if not differs:
                for index in range(2, (length + 7) >> 3):
                    differs |= records[place + u64(index + 1)] ^ _word(octets, start, length, index)
                if not differs:
                    return np.int64(head >> _HALF), slot, tag
        slot = slot + _ONE & u64(len(slots) - 1)
    return np.int64(-1), slot, tag


@kernel
def look_up(
    octets: Array, spans: Array, slots: Array, records: Array, used: int, numbers: Array
) -> None:
    """The number of each span's term, or -1."""
    for at in range(len(spans)):
        numbers[at] = _find(octets, spans[at, 0], spans[at, 1], slots, records, used)[0]


@kernel
def add_terms(
    octets: Array, spans: Array, slots: Array, records: Array, used: int, count: int, numbers: Array
) -> tuple[int, int]:
    """As `look_up`, but new terms are numbered from `count`. Returns `used` and `count` after."""
    for at in range(len(spans)):
        start, length = spans[at, 0], spans[at, 1]
        number, slot, tag = _find(octets, start, length, slots, records, used)
        if number < 0:
            number, words = count, max(2, (length + 7) >> 3)
            records[used] = u64(number << 32 | length)
            for index in range(words):
                records[used + 1 + index] = _word(octets, start, length, index)
            slots[slot] = tag << _HALF | u64(used)
            used, count = used + 1 + words, count + 1
        numbers[at] = number
    return used, count


@kernel
def rehash(old: Array, slots: Array) -> None:
    """Move the entries to a larger, empty table."""
    for entry in old:
        if entry:
            slot = (entry >> _HALF) * u64(len(slots)) >> _HALF
            while slots[slot]:
                slot = slot + _ONE & u64(len(slots) - 1)
            slots[slot] = entry


@kernel
def write_terms(record_bytes: Array, places: Array, lengths: Array, gap: Array, out: Array) -> None:
    """Write out the terms at these places, each with `gap` after it."""
    written = u64(0)
    for at in range(len(places)):
        for step in range(lengths[at]):
            out[written] = record_bytes[u64(8 * places[at] + 8 + step)]
            written += _ONE
        for byte in gap:
            out[written] = byte
            written += _ONE

"""Turning columns into rows, eight by eight in registers."""

from fastfs_kernels.jit import Array, inline, kernel
from fastfs_kernels.lanes import LANES, Lanes, interleave, load, store


@inline
def _shuffle(rows: tuple[Lanes, ...]) -> tuple[Lanes, ...]:
    """A perfect shuffle of 64 values. Three of them transpose."""
    a, b = interleave(rows[0], rows[4])
    c, d = interleave(rows[1], rows[5])
    e, f = interleave(rows[2], rows[6])
    g, h = interleave(rows[3], rows[7])
    return a, b, c, d, e, f, g, h


@kernel
def transpose(flat: Array, stride: int, height: int, width: int, out: Array) -> None:
    """Copy the columns at `flat[j * stride:]` to the flat C-order `out`. Both sides are >= 8."""
    for strip in range(0, width, LANES):
        column = min(strip, width - LANES)  # The last square may overlap its neighbour.
        for band in range(0, height, LANES):
            row = min(band, height - LANES)
            at = column * stride + row
            square = (
                load(flat, at),
                load(flat, at + stride),
                load(flat, at + 2 * stride),
                load(flat, at + 3 * stride),
                load(flat, at + 4 * stride),
                load(flat, at + 5 * stride),
                load(flat, at + 6 * stride),
                load(flat, at + 7 * stride),
            )
            lines = _shuffle(_shuffle(_shuffle(square)))
            for line in range(LANES):
                store(out, (row + line) * width + column, lines[line])

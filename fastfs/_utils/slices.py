"""Arithmetic on slices that have a start and a stop."""

from itertools import pairwise


def length_of(span: slice) -> int:
    return int(span.stop - span.start)


def shifted(span: slice, by: int) -> slice:
    return slice(span.start + by, span.stop + by)


def cut_at_multiples(span: slice, step: int) -> list[slice]:
    edges = [span.start, *range((span.start // step + 1) * step, span.stop, step), span.stop]
    return [slice(start, stop) for start, stop in pairwise(edges)]

"""Amounts of memory, as people write them."""

import re
from numbers import Real

from fastfs.errors import InputError

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*([kmgt]?)(i?)b?\s*")
_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


def parse_size(size: str | float) -> int:
    """Bytes from a number, or from text such as "512MB" (decimal) or "2GiB" (binary)."""
    if not isinstance(size, str) and isinstance(size, Real) and 0 < float(size) < float("inf"):
        return int(size)
    match = _SIZE.fullmatch(str(size).lower())
    if not match or not float(match[1]):
        raise InputError(f'memory must be a size such as "512MB" or "2GB", not {size!r}.')
    return int(float(match[1]) * (1024 if match[3] else 1000) ** _UNITS[match[2]])

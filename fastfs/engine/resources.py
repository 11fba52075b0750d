"""What a scan may use: memory, threads or a cluster, and the user's attention."""

import os
import re
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

from fastfs.errors import InputError, whole_number

_UNITS = {"": 0, "k": 1, "m": 2, "g": 3, "t": 4}


@dataclass(frozen=True)
class Resources:
    threads: int
    #: Bytes of working memory, shared by all threads.
    memory: int
    progress: bool = False
    client: Any = None
    #: The user's budget is this many times `memory`; the caller holds the rest.
    shares: int = 1

    @classmethod
    def of(
        cls,
        threads: int | None = None,
        memory: str | float = "1GB",
        progress: bool = False,
        client: Any = None,
    ) -> Self:
        """Check the options as the user gave them."""
        count = _usable_cores() if threads is None else whole_number("threads", threads, 1)
        if client is not None and not hasattr(client, "submit"):
            raise InputError(f"client must be a dask.distributed.Client, not {client!r}.")
        return cls(count, parse_size(memory), progress, client)

    def halved(self) -> Self:
        return replace(self, memory=self.memory // 2, shares=2 * self.shares)

    def require(self, needed: float, purpose: str) -> None:
        """Refuse a budget below what the smallest possible step needs."""
        if needed > self.memory:
            kilobytes = -(-int(needed + 1) * self.shares // 1000)
            enough = f"{kilobytes}KB" if kilobytes < 10_000 else f"{-(-kilobytes // 1000)}MB"
            raise InputError(
                f"The memory budget is too small to {purpose}. The smallest that would do is "
                f'memory="{enough}".'
            )


def parse_size(size: str | float) -> int:
    """Bytes from a number, or from text such as "512MB" (decimal) or "2GiB" (binary)."""
    if isinstance(size, Real) and 0 < float(size) < float("inf"):
        return int(size)
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([kmgt]?)(i?)b?\s*", str(size).lower())
    if not match or not float(match[1]):
        raise InputError(f'memory must be a size such as "512MB" or "2GB", not {size!r}.')
    return int(float(match[1]) * (1024 if match[3] else 1000) ** _UNITS[match[2]])


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1

"""What a scan may use: memory, threads or a cluster, and the user's attention."""

import os
from dataclasses import dataclass, replace
from typing import Any, Self

from fastfs.errors import InputError, whole_number
from fastfs.sizes import parse_size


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


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1

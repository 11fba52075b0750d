"""What a scan may use: memory, threads or a cluster, and a progress bar."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from fastfs._utils.sizes import parse_size
from fastfs._utils.types import Cluster
from fastfs.errors import InputError, whole_number


@dataclass(frozen=True)
class Resources:
    threads: int
    #: Bytes of working memory, shared by all threads.
    memory: int
    progress: bool = False
    client: Cluster = None
    #: The user's budget is this many times `memory`; the caller holds the rest.
    shares: int = 1

    @classmethod
    def of(
        cls,
        threads: int | None = None,
        memory: str | float = "1GB",
        progress: bool = False,
        client: Cluster = None,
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
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, cpu_quota(Path("/sys/fs/cgroup"))))


@cache
def cpu_quota(cgroup: Path) -> float:
    """How many cores a container may keep busy. joblib knows too, but is slow to import."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # Without a quota, it is "max" or -1.
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
            if quota > 0:
                return quota / period
    return math.inf

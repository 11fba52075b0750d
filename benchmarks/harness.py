"""Timing fastfs beside a peer, and printing the ratios."""

import os
import platform
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

THREADS = 2
_FEWEST_TURNS, _TURN_SECONDS = 4, 0.5
#: The budget for a job that is bound by memory, which other guests of a host slow for seconds.
LONG = 4.0


@dataclass
class Row:
    job: str
    seconds: float
    peer: str
    #: None where the peer is not installed.
    peer_seconds: float | None
    #: The least ratio that the project keeps.
    floor: float | None = None


def best_time(call, budget=2.0, warm=True):
    """The shortest of as many runs as fit in `budget` seconds, after one to warm up."""
    if warm:
        call()
    times = []
    while not times or (sum(times) < budget and len(times) < 300):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def best_times(*calls, budget=2.0):
    """`best_time` of each, taking turns, so that a busy spell of the host slows no side alone.

    A call may be None, and so is its time.
    """
    turns = max(_FEWEST_TURNS, round(budget / _TURN_SECONDS))
    rounds = [
        [call and best_time(call, budget / turns, warm=False) for call in calls]
        for _ in range(turns)
    ]
    return [call and min(times) for call, *times in zip(calls, *rounds, strict=True)]


def hardware():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.split(":")[1].strip() for line in lines if line.startswith("model name")]
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "numba", "scikit-learn"))
    return (
        f"{models[0] if models else platform.machine()}, {os.cpu_count()} cores, {THREADS} threads "
        f"each; Python {platform.python_version()}, {packages}"
    )


def duration(seconds):
    return f"{seconds * 1000:.3g} ms" if seconds < 1 else f"{seconds:,.2f} s"


def times(ratio):
    if ratio is None:
        return ""
    return f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.{2 + (ratio >= 10)}g}×"


def print_rows(rows):
    """Print a Markdown table, each row as soon as it is measured."""
    print(hardware(), end="\n\n")
    print("| Job | fastfs | Peer | Peer's time | Ratio | Floor |")
    print("|---|--:|---|--:|--:|--:|", flush=True)
    for row in rows:
        ratio = row.peer_seconds and row.peer_seconds / row.seconds
        short = " (below the floor)" if ratio and row.floor and ratio < row.floor else ""
        cells = (
            row.job,
            duration(row.seconds),
            row.peer,
            duration(row.peer_seconds) if row.peer_seconds else "not installed",
            times(ratio) + short,
            times(row.floor),
        )
        print(f"| {' | '.join(cells)} |", flush=True)

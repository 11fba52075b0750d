"""Progress bars on standard error."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")

#: Work that ends sooner than this shows no bar.
_PATIENCE_SECONDS = 0.3


def tracked(items: Iterable[Item], total: int | None, title: str, show: bool) -> Iterator[Item]:
    """Pass items through, with a bar and the time remaining once they take a while."""
    remaining, done = iter(items), 0
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for item in remaining:
        yield item
        del item  # It may be a large block, and the next one is already being made.
        done += 1
        if show and done != total and time.monotonic() > deadline:
            break
    else:
        return

    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bars:
        bar = bars.add_task(title, total=total, completed=done)
        for item in remaining:
            yield item
            del item
            bars.advance(bar)

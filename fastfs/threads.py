"""Running tasks on a pool of threads that lives for one call, and so survives a fork."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

Task = TypeVar("Task")
Result = TypeVar("Result")

# glibc keeps freed memory only up to about the largest block that it has seen freed. Allocating and
# freeing 16 MB once raises that threshold (M_MMAP_THRESHOLD), so tasks reuse their buffers; page
# faults otherwise double a short scan.
np.empty(1 << 24, np.uint8)


def in_threads(
    function: Callable[[Task], Result], tasks: Iterable[Task], threads: int
) -> Iterator[Result]:
    """Yield results in the order of the tasks, with at most two per thread under way.

    The calling thread is one of the `threads`. Ctrl-C or an error waits only for the tasks that
    are running, so keep tasks short.
    """
    if threads == 1 or (isinstance(tasks, Sized) and len(tasks) <= 1):
        yield from map(function, tasks)
        return
    pool = ThreadPoolExecutor(threads - 1, thread_name_prefix="fastfs")
    pending: deque[tuple[Task, Future[Result]]] = deque()

    def next_result() -> Result:
        for place in range(len(pending)):  # Rather than wait, take over a task not yet begun.
            if pending[0][1].done():
                break
            task, future = pending[place]
            if future.cancel():
                pending[place] = task, Future()
                pending[place][1].set_result(function(task))
        return pending.popleft()[1].result()

    try:
        for task in tasks:
            if len(pending) == 2 * threads:
                yield next_result()
            pending.append((task, pool.submit(function, task)))
        while pending:
            yield next_result()
    finally:
        pool.shutdown(cancel_futures=True)

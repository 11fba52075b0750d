"""Running tasks on a pool of threads that lives for one call, and so survives a fork."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


def in_threads(
    function: Callable[[Task], Result], tasks: Sequence[Task], threads: int
) -> Iterator[Result]:
    """Yield results in the order of the tasks, with at most two per thread under way.

    Ctrl-C or an error waits only for the tasks that are running, so keep tasks short.
    """
    if threads == 1 or len(tasks) <= 1:
        yield from map(function, tasks)
        return
    pool = ThreadPoolExecutor(threads, thread_name_prefix="fastfs")
    pending: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            if len(pending) == 2 * threads:
                yield pending.popleft().result()
            pending.append(pool.submit(function, task))
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)

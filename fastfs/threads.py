"""Running tasks on a pool of threads that one caller has to itself."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

Task = TypeVar("Task")
Result = TypeVar("Result")

# glibc keeps freed memory only up to about the largest block that it has seen freed. Allocating and
# freeing 16 MB once raises that threshold (M_MMAP_THRESHOLD), so tasks reuse their buffers; page
# faults otherwise double a short scan.
np.empty(1 << 24, np.uint8)

#: The last pool that finished its work, and its size. Starting a thread takes as long as scanning a
#: million values. A pool that drops out of here ends its threads.
_idle: deque[tuple[int, ThreadPoolExecutor]] = deque(maxlen=1)


def _end_idle_threads() -> None:
    with suppress(IndexError):
        _idle.pop()[1].shutdown()


if hasattr(os, "register_at_fork"):  # A child has none of its parent's threads.
    os.register_at_fork(before=_end_idle_threads, after_in_child=_idle.clear)


@contextmanager
def _borrowed_pool(size: int) -> Iterator[ThreadPoolExecutor]:
    try:
        its_size, pool = _idle.pop()
    except IndexError:
        its_size = 0
    if its_size != size:
        pool = ThreadPoolExecutor(size, thread_name_prefix="fastfs")
    try:
        yield pool
    except BaseException:
        pool.shutdown(cancel_futures=True)
        raise
    _idle.append((size, pool))


def in_threads(
    function: Callable[[Task], Result], tasks: Iterable[Task], threads: int, extra: int = 0
) -> Iterator[Result]:
    """Yield results in the order of the tasks, with two per thread under way, and `extra` more.

    The calling thread is one of the `threads`. Ctrl-C or an error waits only for the tasks that
    are running, so keep tasks short.
    """
    if threads == 1 or (isinstance(tasks, Sized) and len(tasks) <= 1):
        yield from map(function, tasks)
        return
    pending: deque[tuple[Task, Future[Result]]] = deque()

    def next_result() -> Result:
        for place in range(len(pending)):  # Rather than wait, take over a task not yet begun.
            if pending[0][1].done():
                break
            task, future = pending[place]
            if future.cancel():
                if not place:
                    return function(pending.popleft()[0])
                pending[place] = task, Future()
                pending[place][1].set_result(function(task))
        return pending.popleft()[1].result()

    with _borrowed_pool(threads - 1) as pool:
        for task in tasks:
            if len(pending) == 2 * threads + extra:
                yield next_result()
            pending.append((task, pool.submit(function, task)))
        while pending:
            yield next_result()


class unlocked_property(cached_property[Result]):
    """A `cached_property` for objects that each stay on one thread.

    Before Python 3.12, all instances of a class would wait for one lock.
    """

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        value = vars(instance)[self.func.__name__] = self.func(instance)
        return value

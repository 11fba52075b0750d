"""Running tasks on a pool of threads that one caller has to itself, and surviving a fork."""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import dropwhile
from threading import get_ident
from traceback import walk_stack
from types import FrameType
from typing import Any, Generic, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")

#: The longest that a fork waits, in seconds, for another thread's first call.
_LONGEST_WAIT = 60
#: The last pool that finished its work, and its size. Starting a thread takes as long as scanning a
#: million values. A pool that drops out of here ends its threads.
_idle: deque[tuple[int, ThreadPoolExecutor]] = deque(maxlen=1)


def _is_loading_code(frame: FrameType) -> bool:
    """Whether a thread is importing or compiling for fastfs."""
    packages = (str(each.f_globals.get("__name__")).split(".")[0] for each, _ in walk_stack(frame))
    return "fastfs" in dropwhile(lambda name: name not in ("importlib", "numba"), packages)


def _before_fork() -> None:
    """A child has none of its parent's threads, so a lock that one of them holds is never freed.

    A first call holds Python's lock on each module that it imports, and Numba's on its compiler.
    """
    with suppress(IndexError):
        _idle.pop()[1].shutdown()
    end = time.monotonic() + _LONGEST_WAIT
    while time.monotonic() < end and any(
        thread != get_ident() and _is_loading_code(frame)
        for thread, frame in sys._current_frames().items()
    ):
        time.sleep(0.01)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_idle.clear)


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
    function: Callable[[Task], Result], tasks: Iterable[Task], threads: int
) -> Iterator[Result]:
    """Yield results in the order of the tasks, with two per thread under way.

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
            if len(pending) == 2 * threads:
                yield next_result()
            pending.append((task, pool.submit(function, task)))
        while pending:
            yield next_result()


class cached_property(Generic[Result]):
    """As that of `functools`, without a lock. Threads that ask at once may each compute the value.

    Python 3.11's has one lock for all instances, which a forked child can inherit held.
    """

    def __init__(self, function: Callable[[Any], Result]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Result:
        if instance is None:
            return self  # type: ignore[return-value]
        value: Result = vars(instance).setdefault(self._function.__name__, self._function(instance))
        return value

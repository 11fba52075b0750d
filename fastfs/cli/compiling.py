"""A first run compiles its kernels: the command says so, and a second process takes a share."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastfs.data.matrix import Matrix


def on_compiling(action: Callable[[Any], None]) -> AbstractContextManager[Any]:
    """Call `action` with each kernel that is not in the cache."""
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, started: Any) -> None:
            action(started.data["dispatcher"])

        def on_end(self, _: object) -> None:
            pass

    return event.install_listener("numba:compile", Listener())  # type: ignore[no-any-return]


@contextmanager
def sharing_compilation(matrix: "Matrix", threads: int | None) -> Iterator[None]:
    """Once this process has to compile, let another cache the kernels that a ranking needs last.

    Numba compiles under one lock, so threads cannot help. Nothing waits for the other process.
    """
    from fastfs.engine.resources import Resources

    # Without -P, it would import from the folder that the user is in.
    command = [sys.executable, "-P", "-m", __name__, "" if matrix.sparse else matrix.dtype.name]
    silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    others: list[subprocess.Popen[bytes]] = []

    def start(kernel: Any) -> None:
        if not others and kernel.stats.cache_path and Resources.of(threads).threads > 1:
            with suppress(OSError):
                others.append(subprocess.Popen(command, **silent))  # type: ignore[call-overload]

    try:
        with on_compiling(start):
            yield
    finally:
        for other in others:
            other.kill()
            other.wait()


def _compile(dtype: str) -> None:
    """The p-values, and for dense values of this type the t test."""
    import numpy as np

    from fastfs.ranking.rank import rank
    from fastfs.stats.tails import Tail

    Tail.of_t(np.ones(1), 1.0).p()
    if dtype:
        rank(np.eye(4, dtype=dtype), [0, 0, 1, 1], scores="t")


if __name__ == "__main__":
    _compile(sys.argv[1])

"""Holding BLAS to a number of threads."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any


def blas_threads(threads: int) -> AbstractContextManager[Any]:
    """Limit BLAS within a `with` block: to 1 where our own threads already share the cores."""
    limit: AbstractContextManager[Any] = _controller().limit(limits=threads, user_api="blas")
    return limit


@cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()

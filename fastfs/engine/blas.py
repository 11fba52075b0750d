"""Holding BLAS to a number of threads.

After a product, its own threads spin on the cores for a while, which costs more than small
products gain.
"""

from contextlib import AbstractContextManager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController


def blas_threads(threads: int) -> AbstractContextManager[object]:
    """Limit BLAS within a `with` block: to 1 where our own threads already share the cores."""
    limit: AbstractContextManager[object] = _controller().limit(limits=threads, user_api="blas")
    return limit


@cache
def _controller() -> "ThreadpoolController":
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()

"""The one way kernels are compiled: without the GIL, and cached safely on disk.

Kernels are serial, and their callers bring the threads. The thread pools of `parallel=True` are
unsafe across forks and concurrent calls.
"""

import hashlib
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import register_jitable
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: A Python or NumPy integer. Kernels cast theirs, to drop checks for negative indices.
Integer: TypeAlias = Any
Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it breaks isnan and moves bin edges.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _source_digest(path: Path) -> str:
    """Digest a kernel file together with every kernel file that it imports."""
    source = path.read_bytes()
    modules = re.findall(rb"^from fastfs_kernels\.([\w.]+) import", source, re.MULTILINE)
    folder = Path(__file__).parent
    paths = (folder / f"{name.decode().replace('.', '/')}.py" for name in modules)
    imported = "".join(map(_source_digest, paths))
    return hashlib.sha256(source + imported.encode()).hexdigest()


class _SafeCache(FunctionCache):
    """Numba's cache, with a file of its own for each signature, processor and source version.

    The stock cache misses changes in other files, and its shared index can pair a signature
    with the wrong code when two processes compile at once.
    """

    def _choose_file(self, signature: Any, codegen: Any) -> None:
        source = _source_digest(Path(self._py_func.__code__.co_filename))
        settings = numba.config.BOUNDSCHECK, numba.config.OPT
        build = signature, codegen.magic_tuple(), numba.__version__, settings
        name = hashlib.sha256(f"{source}{build}".encode()).hexdigest()[:20]
        base = f"{self._impl.filename_base}.{name}"
        self._cache_file = IndexDataCacheFile(self._cache_path, base, source)

    def load_overload(self, signature: Any, context: Any) -> Any:
        self._choose_file(signature, context.codegen())
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self._choose_file(signature, compiled.codegen)
        with suppress(OSError):
            self.flush()
            super().save_overload(signature, compiled)


def _kernel(function: Function, **options: bool) -> Function:
    if numba.config.DISABLE_JIT:
        return function
    compiled = numba.njit(function, nogil=True, **_OPTIONS, **options)
    with suppress(RuntimeError):  # No writable folder: compile anew in each process.
        compiled._cache = _SafeCache(function)
    return cast(Function, compiled)


def _helper(function: Function, **options: bool) -> Function:
    return cast(Function, register_jitable(**_OPTIONS, **options)(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls.

    It may return one new array, but no array in a tuple and none that was passed in: Ctrl-C
    surfaces there as `SystemError`.
    """
    return _kernel(function)


def lean_kernel(function: Function) -> Function:
    """A `kernel` that counts no references, and so compiles sooner and slices for free.

    Neither it nor its helpers may allocate or return arrays.
    """
    return _kernel(function, _nrt=False)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call. It is cached as a part of its callers."""
    return _helper(function)


def inline(function: Function) -> Function:
    """Compile a small helper into the loop that calls it."""
    return _helper(function, forceinline=True)

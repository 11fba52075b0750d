"""The one way kernels are compiled: without the GIL, and cached safely on disk."""

import gc
import hashlib
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core import types
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: A Python or NumPy integer. Kernels cast theirs, to drop checks for negative indices.
Integer: TypeAlias = Any
Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: it breaks isnan and moves bin edges.
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
#: Numba's passes for closures and array expressions, which kernels do not have.
_IDLE_PASSES = {"inline_closure_likes", "nopython_rewrites"}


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
        build = (signature, codegen.magic_tuple(), numba.__version__, numba.config.BOUNDSCHECK)
        name = hashlib.sha256(f"{source}{build}".encode()).hexdigest()[:20]
        base = f"{self._impl.filename_base}.{name}"
        self._cache_file = IndexDataCacheFile(self._cache_path, base, source)

    def load_overload(self, signature: Any, context: Any) -> Any:
        self._choose_file(signature, context.codegen())
        # Numba would first import all that compiling needs. Cached code needs only its allocator.
        rtsys.initialize(context)
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self._choose_file(signature, compiled.codegen)
        with suppress(OSError):
            self.flush()
            super().save_overload(signature, compiled)


class _Dispatcher(CPUDispatcher):
    def compile(self, signature: Any) -> Any:
        """Compiling makes so many objects that collecting garbage takes a tenth of its time."""
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile(signature)
        finally:
            if collecting:
                gc.enable()

    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Numba would compile a copy for each constant that it sees passed."""
        constants = (types.IntegerLiteral, types.BooleanLiteral)
        args = [arg.literal_type if isinstance(arg, constants) else arg for arg in args]
        return super().get_call_template(args, kws)


class _Library(JITCodeLibrary):
    """Numba optimises each function early, to prune its reference counts, and later again."""

    counts_references = True

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        if self.counts_references:
            super()._optimize_functions(module)


class _HelperLibrary(_Library):
    """Code that is optimised and made machine code once, in its kernel, and not at every level."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # Keeps a copy with the bodies.
        for function in list(self.get_defined_functions()):
            function.linkage = "available_externally"
        super()._finalize_final_module()


class _Compiler(Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        kind = _HelperLibrary if state.flags.no_cpython_wrapper else _Library
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.counts_references = state.flags.nrt
        state.library.enable_object_caching()
        pipelines = super().define_pipelines()
        for each in pipelines:
            each.passes = [step for step in each.passes if step[0].name() not in _IDLE_PASSES]
            each.finalize()
        return pipelines


def _kernel(function: Function, **options: bool) -> Function:
    if numba.config.DISABLE_JIT:
        return function
    compiled = _Dispatcher(function, {}, _OPTIONS | options, _Compiler)
    with suppress(RuntimeError):  # No writable folder: compile anew in each process.
        compiled._cache = _SafeCache(function)
    return cast(Function, compiled)


def _helper(function: Function, **options: bool) -> Function:
    if numba.config.DISABLE_JIT:
        return function
    every = _OPTIONS | options | {"no_cpython_wrapper": True}
    return cast(Function, _Dispatcher(function, {}, every, _Compiler))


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

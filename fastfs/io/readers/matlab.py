"""MATLAB's .mat files. Those of version 7.3 are HDF5, with each array transposed, and stream."""

import pickle
import subprocess
import sys
from contextlib import ExitStack, closing

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.blocks import to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.matrix import Matrix
from fastfs.data.views import Transposed
from fastfs.io.damage import reading
from fastfs.io.hdf5.access import open_file
from fastfs.io.readers.named_arrays import from_arrays
from fastfs.io.readers.options import ReadOptions
from fastfs.io.stores.contents import inspecting
from fastfs.io.stores.detection import is_hdf5
from fastfs.io.stores.matrices import is_matrix, matrix_of
from fastfs.io.stores.nodes import Node, attribute

#: Runs in a process of its own, because one wrong byte can crash SciPy's reader.
_LOAD_MATLAB = """
import io, pickle, sys, scipy.io
loaded = scipy.io.loadmat(io.BytesIO(sys.stdin.buffer.read()))
arrays = {k: v.tocsc() if hasattr(v, "tocsc") else v for k, v in loaded.items() if k[:2] != "__"}
pickle.dump(arrays, sys.stdout.buffer)
"""
#: Tables, strings and other objects are stored as numbers too, which only point to their data.
_NUMERIC = ("double", "single", "logical", "int", "uint")


def read_matlab(request: ReadOptions) -> Dataset:
    if is_hdf5(request.path):
        return _read_hdf5(request)
    with reading(request.path, "a MATLAB file"):
        command = [sys.executable, "-P", "-c", _LOAD_MATLAB]
        loaded = subprocess.run(command, input=request.path.read_bytes(), capture_output=True)
        if loaded.returncode:
            cause = loaded.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise MemoryError(cause) if "MemoryError" in cause else ValueError(cause)
        arrays = pickle.loads(loaded.stdout)
    return from_arrays(arrays, request)


def _read_hdf5(request: ReadOptions) -> Dataset:
    with ExitStack() as resources, inspecting(request.origin):
        file = resources.enter_context(open_file(request.path))
        nodes = {name: node for name, node in file.items() if not name.startswith("#")}
        arrays = {name: _variable(node, request.origin, resources) for name, node in nodes.items()}
        dataset = from_arrays(arrays, request, on_close=lambda: kept.close())
        kept = resources.pop_all()
    return dataset


def _variable(node: Node, origin: str, resources: ExitStack) -> Matrix | Array | None:
    """A matrix stays in the file, and a vector is loaded. None for anything else."""
    kind = attribute(node, "MATLAB_class")
    if "MATLAB_empty" in node.attrs:
        return None
    if kind == "char":
        return np.array(_lines(node))
    if kind == "cell" and 1 in node.shape:
        cells = [node.file[reference] for reference in node[()].flat]
        worded = all(attribute(cell, "MATLAB_class") == "char" for cell in cells)
        return np.array(["".join(_lines(cell)) for cell in cells]) if worded else None
    if not kind.startswith(_NUMERIC) or not is_matrix(node):
        return None
    matrix = Transposed(resources.enter_context(closing(matrix_of(node, origin))))
    return to_dense(matrix.read_whole()) if 1 in matrix.shape else matrix


def _lines(node: Node) -> list[str]:
    """The rows of a matrix of characters."""
    rows = [] if "MATLAB_empty" in node.attrs else node[()].T
    return [row.astype("<u2").tobytes().decode("utf-16-le", "replace") for row in rows]

"""The marks for missing values, and the packing, that the attributes of an array declare."""

import base64
from dataclasses import dataclass

import h5py
import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.entries import values_of, with_values
from fastfs.io.stores.nodes import Node, attribute

#: What netCDF leaves in a cell that is not written, by dtype. Every value of a byte is valid.
_NETCDF_FILL = {
    "i2": -32767,
    "u2": 2**16 - 1,
    "i4": 1 - 2**31,
    "u4": 2**32 - 1,
    "i8": 2 - 2**63,
    "u8": 2**64 - 2,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}


@dataclass(frozen=True)
class Coding:
    """How stored numbers stand for values, as in netCDF's and the CF conventions."""

    #: The stored numbers that mean a missing value.
    marks: tuple[float, ...] = ()
    #: Stored numbers outside these bounds are missing too.
    bounds: tuple[float, float] = (-np.inf, np.inf)
    scale: float = 1
    offset: float = 0
    #: Whether signed integers stand for unsigned ones.
    unsigned: bool = False

    def dtype(self, stored: np.dtype[np.generic]) -> np.dtype[np.generic]:
        """The smallest floats that hold every value."""
        packed = (self.scale, self.offset) != (1, 0)
        return np.result_type(stored, np.float64 if packed else np.float32)

    def decode(self, stored: Array) -> Array:
        missing = np.zeros_like(stored, bool)
        for mark in self.marks:
            missing |= stored == mark
        if self.unsigned:
            stored = stored.view(f"u{stored.itemsize}")
        missing |= (stored < self.bounds[0]) | (stored > self.bounds[1])
        values = stored.astype(self.dtype(stored.dtype))
        values *= self.scale
        values += self.offset
        values[missing] = np.nan
        return values

    def __call__(self, block: Block, rows: slice, columns: slice) -> Block:
        return with_values(block, self.decode(values_of(block)))


def coding_of(node: Node) -> Coding | None:
    """None if the stored numbers are the values."""
    if node.dtype.kind not in "iuf":
        return None
    unsigned = node.dtype.kind == "i" and attribute(node, "_Unsigned").lower() == "true"
    scale, offset = [*_numbers(node, "scale_factor"), 1][0], [*_numbers(node, "add_offset"), 0][0]
    valid = _numbers(node, "valid_range")
    lows = _numbers(node, "valid_min") or valid[:1] or [-np.inf]
    highs = _numbers(node, "valid_max") or valid[1:] or [np.inf]

    def as_stored(bound: float) -> float:
        if isinstance(bound, int):
            return bound % 256**node.dtype.itemsize if unsigned else bound
        # Floats that bound packed integers are in the units of the values.
        return bound if node.dtype.kind == "f" or np.isinf(bound) else (bound - offset) / scale

    marks = tuple(mark for mark in _marks(node) if mark == mark)
    coding = Coding(marks, (as_stored(lows[0]), as_stored(highs[0])), scale, offset, unsigned)
    return None if coding == Coding() else coding


def decoded_vector(values: Array, node: Node) -> Array:
    """Whole numbers stay so if none is missing, since they may be names or classes."""
    if values.dtype == object:
        mark = "NA" if "as.na" in node.attrs else attribute(node, "missing-value-placeholder")
        return np.where(values == mark, np.array(None), values) if mark else values
    coding = coding_of(node)
    decoded = values if coding is None else coding.decode(values)
    return values if np.array_equal(decoded, values) else decoded


def _marks(node: Node) -> list[float]:
    fill, dtype = _numbers(node, "_FillValue"), node.dtype
    marks = [*fill, *_numbers(node, "missing_value"), *_numbers(node, "missing-value-placeholder")]
    if isinstance(node, h5py.Dataset):
        is_netcdf = "_Netcdf4Coordinates" in node.attrs or "_NCProperties" in node.file.attrs
        if is_netcdf and not fill and dtype.str[1:] in _NETCDF_FILL:
            marks.append(_NETCDF_FILL[dtype.str[1:]])
        if "NA" in (members := h5py.check_enum_dtype(dtype) or {}):
            marks.append(members["NA"])
    elif "_ARRAY_DIMENSIONS" in node.attrs and node.fill_value is not None:  # xarray in Zarr 2.
        marks.append(node.fill_value.item())
    elif not fill and dtype.kind == "f" and (text := attribute(node, "_FillValue")):  # In Zarr 3.
        marks.append(np.frombuffer(base64.b64decode(text), "<f8").item())
    if dtype.kind == "i" and ("rhdf5-NA.OK" in node.attrs or "storage.mode" in node.attrs):
        # R's NA is the least integer of 32 bits, which HDF5 clips to fit a narrower type.
        marks += {int(np.iinfo(dtype).min), -(2**31)}
    return marks


def _numbers(node: Node, name: str) -> list[float]:
    values = np.ravel(node.attrs.get(name, ()))
    return values.tolist() if values.dtype.kind in "iuf" else []

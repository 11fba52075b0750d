"""Tables as TSV or CSV. Arrow formats the numbers, a chunk of rows on each thread."""

import re
from collections.abc import Iterable
from functools import partial
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fastfs._utils.threads import in_threads

_BAND_CELLS = 1 << 18


def write_delimited(frame: pd.DataFrame, file: IO[bytes], sep: str, missing: str) -> None:
    """Floats have the fewest digits that give them back. Text is quoted only where it must be."""
    header = _quoted(_text([str(name) for name in frame.columns]), sep)
    file.write(f"{sep.join(header.to_pylist())}\n".encode())
    columns = [_arrow(column) for _, column in frame.items()]
    band_rows = max(_BAND_CELLS // max(len(columns), 1), 1000)
    lines = partial(_lines, columns, sep, missing, band_rows)
    starts = range(0, len(frame), band_rows)
    file.writelines(in_threads(lines, starts, pa.cpu_count()))


def _arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf":
        return pa.array(column.to_numpy(), from_pandas=True)
    try:
        return pa.array(np.asarray(column, object), pa.string(), from_pandas=True)
    except (pa.ArrowTypeError, UnicodeError):
        return _text(column.to_numpy(object, na_value=None))


def _text(cells: Iterable[object]) -> pa.Array:
    """Anything as text. A lone surrogate, as in a file's name, is spelled out."""
    encoded = [None if c is None else str(c).encode(errors="backslashreplace") for c in cells]
    return pa.array(encoded, pa.string())


def _quoted(cells: pa.Array, sep: str) -> pa.Array:
    needed = pc.match_substring_regex(cells, f'["\r\n{re.escape(sep)}]')
    if not pc.any(needed).as_py():
        return cells
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(cells, '"', '""'), '"', "")
    return pc.if_else(needed, quoted, cells)


def _spelled(cells: pa.Array, sep: str) -> pa.Array:
    if cells.type == pa.string():
        return _quoted(cells, sep)
    text = cells.cast(pa.string())
    if not pa.types.is_floating(cells.type):
        return text
    # Arrow writes 1.0 as 1, which would be read back as an integer.
    bare = pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 1e10))
    if not pc.any(bare).as_py():
        return text
    return pc.if_else(bare, pc.binary_join_element_wise(text, ".0", ""), text)


def _lines(
    columns: list[pa.Array], sep: str, missing: str, band_rows: int, start: int
) -> pa.Buffer:
    cells = [_spelled(column[start : start + band_rows], sep) for column in columns]
    options = {"null_handling": "replace", "null_replacement": missing}
    cells[-1] = pc.binary_join_element_wise(cells[-1], "\n", "", **options)
    _, offsets, data = (rows := pc.binary_join_element_wise(*cells, sep, **options)).buffers()
    return data[: np.frombuffer(offsets, np.int32)[len(rows)]]

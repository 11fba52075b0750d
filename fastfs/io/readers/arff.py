"""Weka's ARFF files, dense and sparse. SciPy's reader takes neither strings nor sparse rows."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from fastfs.data.dataset import Dataset
from fastfs.data.matrix import in_memory
from fastfs.errors import InputError
from fastfs.io.damage import reading
from fastfs.io.readers.options import ReadOptions
from fastfs.io.readers.streams import text_lines

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)")
_CELL = re.compile(rf"{_QUOTED}|[^\s,{{}}]+")


def read_arff(request: ReadOptions) -> Dataset:
    """Numeric attributes are features, the others annotations. A nominal last one is the label."""
    request.refuse_named_part()
    numbered = enumerate(map(str.strip, text_lines(request.path, request.encoding)), 1)
    lines = ((number, line) for number, line in numbered if line and line[0] != "%")
    names, kinds = _attributes(lines, request.origin)
    numeric = np.array([k.lower().startswith(("numeric", "real", "integer")) for k in kinds])
    # What a sparse row leaves out is zero, or the first of an attribute's classes.
    firsts = np.array(
        [(_CELL.findall(k) or ["?"])[0] if k[0] == "{" else "?" for k in kinds], object
    )
    places, values, words, is_sparse = [], [], [], False
    for number, line in lines:
        cells = np.array(
            _CELL.findall(line) if re.search("['\"{ \t]", line) else line.split(","), object
        )
        with reading(f"line {number} of {request.origin}", "ARFF"):
            is_sparse |= line[0] == "{"
            columns = cells[::2].astype(int) if line[0] == "{" else np.arange(len(names))
            cells = cells[1::2] if line[0] == "{" else cells
            if len(cells) != len(columns) or (columns < 0).any():
                raise ValueError(f"it has {len(cells):,} values for {len(columns):,} attributes")
            row, measured = firsts.copy(), numeric[columns]
            row[columns] = cells
            words.append([None if cell == "?" else _unquoted(cell) for cell in row[~numeric]])
            values.append(np.where(cells[measured] == "?", "nan", cells[measured]).astype(float))
            places.append(columns[measured])
    if not values or not numeric.any():
        raise InputError(f"{request.origin} has no numeric attribute, or no rows below @data.")
    offsets = np.cumsum([0, *map(len, values)])
    stored = (np.concatenate(values), (numeric.cumsum() - 1)[np.concatenate(places)], offsets)
    matrix = sparse.csr_array(stored, (len(values), int(numeric.sum())))
    others = [name for name, is_number in zip(names, numeric, strict=True) if not is_number]
    label = names[-1] if kinds[-1][0] == "{" else None
    return Dataset(
        in_memory(matrix if is_sparse else matrix.toarray(), request.origin),
        feature_names=np.array(names, object)[numeric],
        samples=pd.DataFrame(words, columns=others),
        label=label,
        origin=request.origin,
    ).with_unranked([name for name in others if name != label])


def _attributes(lines: Iterator[tuple[int, str]], origin: str) -> tuple[list[str], list[str]]:
    names, kinds = [], []
    for _, line in lines:
        if found := _ATTRIBUTE.fullmatch(line):
            names.append(_unquoted(found[1]))
            kinds.append(found[2])
        elif line.lower().startswith("@data") and names:
            return names, kinds
    raise InputError(f"{origin} is not an ARFF file: it needs @attribute lines, and then @data.")


def _unquoted(cell: str) -> str:
    return re.sub(r"\\(.)", r"\1", cell[1:-1]) if cell[:1] in ("'", '"') else cell

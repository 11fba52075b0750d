"""Writing tables. The suffix chooses the format, and a file appears whole or not at all."""

import csv
import gzip
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from fastfs.errors import InputError, optional_import
from fastfs.files import replacing
from fastfs.output.columns import leading_score
from fastfs.output.spreadsheets import without_formulas, write_xlsx
from fastfs.types import Array, FilePath

if TYPE_CHECKING:
    import pandas as pd

    from fastfs.ranking.result import Ranking


def write_ranking(ranking: "Ranking", path: FilePath, top: int | None = None) -> None:
    """Write all features, or the `top` best, best first."""
    if table_format(path, ranking=True) != ".rnk":
        write_table(ranking.to_frame() if top is None else ranking.top(top), path)
        return
    with replacing(path) as draft:
        draft.write_text(_rnk(ranking, top), "utf-8", "backslashreplace", newline="\n")


def write_table(frame: "pd.DataFrame", path: FilePath) -> None:
    """Write a frame. Its index is the first column if it has a name."""
    suffix = table_format(path)
    with replacing(path) as draft, draft.open("wb") as file:
        if suffix.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0) as packed:
                _WRITERS[suffix](flat(frame), packed)
        else:
            _WRITERS[suffix](flat(frame), file)


def table_format(path: FilePath, *, ranking: bool = False) -> str:
    """The suffix that chooses the format, once it is known that it can be written."""
    suffixes = [*_WRITERS, *[".rnk"] * ranking]
    for suffix in suffixes:
        if Path(path).name.lower().endswith(suffix):
            if suffix in _PACKAGES:
                optional_import(_PACKAGES[suffix], "formats")
            return suffix
    raise InputError(f"Cannot write {path}: end its name in one of {', '.join(suffixes)}.")


def flat(frame: "pd.DataFrame") -> "pd.DataFrame":
    """The frame with a named index as its first columns."""
    return frame.reset_index() if any(frame.index.names) else frame


def write_tsv(frame: "pd.DataFrame", file: IO[bytes]) -> None:
    _write_delimited(flat(frame), file, sep="\t", na_rep="NaN")


def _write_csv(frame: "pd.DataFrame", file: IO[bytes]) -> None:
    # Without a byte-order mark, Excel reads UTF-8 as the local code page.
    text = frame.select_dtypes(exclude=["number", "bool"])
    if not "".join(map(str, [*frame.columns, *text.to_numpy().ravel()])).isascii():
        file.write("\ufeff".encode())
    _write_delimited(without_formulas(frame), file, sep=",", na_rep="")


def _write_delimited(frame: "pd.DataFrame", file: IO[bytes], **dialect: str) -> None:
    # Before Python 3.13 the csv module leaves a carriage return unquoted, which ends the row.
    text = frame.select_dtypes(exclude=["number", "bool"]).to_numpy().ravel()
    quoting = csv.QUOTE_NONNUMERIC if "\r" in "".join(map(str, text)) else csv.QUOTE_MINIMAL
    encoding = {"mode": "wb", "encoding": "utf-8", "errors": "backslashreplace"}
    frame.to_csv(file, index=False, lineterminator="\n", quoting=quoting, **encoding, **dialect)


def _write_json(frame: "pd.DataFrame", file: IO[bytes]) -> None:
    """A list with an object per row. pandas' own writer would round to 15 digits."""
    names = [str(name) for name in frame.columns]
    file.write(b"[")
    for place, row in enumerate(frame.itertuples(index=False, name=None)):
        record = json.dumps(dict(zip(names, map(_json_value, row), strict=True)), default=str)
        file.write(f"{',' if place else ''}\n{record}".encode())
    file.write(b"\n]\n")


def _json_value(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)  # The text "Infinity".
    return value


def _write_parquet(frame: "pd.DataFrame", file: IO[bytes]) -> None:
    frame.to_parquet(file, index=False)


def _rnk(ranking: "Ranking", top: int | None) -> str:
    """GSEA's ranked list: a name and a finite number per line, from most up to most down."""
    kept = ranking.order[:top]
    values = _signed(ranking)[kept]
    beyond = np.abs(values[np.isfinite(values)]).max(initial=0) + 1
    values = np.clip(values, -beyond, beyond)
    order = np.argsort(-values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
    one_field = str.maketrans("\t\r\n", "   ")
    lines = zip(ranking.names[kept[order]], values[order].tolist(), strict=True)
    return "".join(f"{name.translate(one_field)}\t{value!r}\n" for name, value in lines)


def _signed(ranking: "Ranking") -> Array:
    """The strength of the ordering score, negative for what is lower in the positive group."""
    score = leading_score(ranking)
    strength = np.asarray(ranking.strength(score))
    if score in ("auc", "auc_se"):
        return np.asarray(np.copysign(strength, ranking["auc"] - 0.5))
    return np.where(ranking[score] < 0, ranking[score], strength)


_WRITERS: dict[str, Callable[["pd.DataFrame", Any], None]] = {
    ".tsv": write_tsv,
    ".tsv.gz": write_tsv,
    ".txt": write_tsv,
    ".csv": _write_csv,
    ".csv.gz": _write_csv,
    ".json": _write_json,
    ".parquet": _write_parquet,
    ".xlsx": write_xlsx,
}
_PACKAGES = {".parquet": "pyarrow", ".xlsx": "openpyxl"}

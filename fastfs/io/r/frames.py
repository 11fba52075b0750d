"""R's data frames, tibbles and Bioconductor's DataFrames. A column is read by its class."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from fastfs._utils.types import Annotation, Array, Frame
from fastfs.errors import InputError, listing, warn
from fastfs.io.damage import reading
from fastfs.io.r.objects import RObject, descendants, load

#: Classes that leave the meaning of a column's cells as it is.
_PLAIN = {
    *("AsIs", "labelled", "haven_labelled", "vctrs_vctr", "difftime", "units", "ts", "glue"),
    *("numeric", "double", "integer", "logical", "character", "matrix", "array", "table"),
}


def is_frame(value: RObject) -> bool:
    return "data.frame" in value.classes or {"listData", "nrows"} <= value.attributes.keys()


def as_frame(value: RObject, origin: str) -> Frame:
    """Without row names, the index is a RangeIndex. Columns that cannot be read are named."""
    index = _row_names(value)
    columns = [pair for name, column in value.members for pair in _columns(name, column)]
    if unread := [name for name, cells in columns if cells is None]:
        warn(
            f"Left out the columns {listing(unread)} of {origin}: fastfs does not read their R "
            "classes. If they are needed, convert them with as.numeric or as.character."
        )
    columns = [(name, cells) for name, cells in columns if cells is not None]
    frame = pd.DataFrame(dict(enumerate(cells for _, cells in columns)), pd.RangeIndex(len(index)))
    return frame.set_axis(index).set_axis([name for name, _ in columns], axis=1)


def read_sheet(path: Path, encoding: str | None) -> Frame:
    """The only data frame of a file; or of several, the only one that has more than numbers."""
    with reading(path, "an R file"):
        objects = descendants(load(path, encoding))
        frames = {name: value for name, value in objects if is_frame(value)}
        worded = [
            value
            for value in frames.values()
            if any(c.type == "STR" or "factor" in c.classes for _, c in value.members)
        ]
        if len(likely := worded or list(frames.values())) != 1:
            raise InputError(
                f"{path} must hold one data frame of annotations, but has "
                f'{listing(frames) or "none"}. Save one by itself with saveRDS(x, "sheet.rds").'
            )
        return as_frame(likely[0], str(path))


def as_vector(column: RObject) -> "Annotation | None":
    """None for a list, or a class that is not known."""
    classes, values = set(column.classes), column.values
    if "Rle" in classes:
        runs = as_vector(column["values"])
        return None if runs is None else runs.repeat(column["lengths"].values)
    if not column.is_numeric:
        return values if column.type == "STR" else None
    if "factor" in classes:
        levels = column["levels"].values
        cells = np.append(levels, np.array(None))[np.ma.filled(values, 0) - 1]
        known = [level for level in dict.fromkeys(levels) if level is not None]
        return pd.Categorical(cells, known, ordered="ordered" in classes)
    if "Date" in classes:
        return _times(np.floor(column.numbers) * 86400.0, "UTC")
    if "POSIXct" in classes:
        zone = [*column["tzone"].values, ""][0] or "UTC"
        return _times(column.numbers, zone)
    if "integer64" in classes:  # The bits of an int64, kept in a double.
        whole = values.view(np.int64)
        return pd.arrays.IntegerArray(whole, whole == -(2**63))
    if not classes <= _PLAIN:
        return None
    codes, labels = column["labels"].values.tolist(), column["labels"]["names"].names
    if labels and pd.Series(column.numbers).dropna().isin(codes).all():  # From SPSS or Stata.
        return pd.Series(column.numbers).map(dict(zip(codes, labels, strict=True))).to_numpy()
    if column.type == "LGL" and np.ma.is_masked(values):
        return pd.arrays.BooleanArray(np.asarray(values), np.ma.getmaskarray(values))
    return column.numbers


def _times(seconds: Array, zone: str) -> Annotation:
    """As the clocks of that zone showed them."""
    milliseconds = np.where(np.isfinite(seconds), seconds * 1000.0, np.nan).round()
    times = pd.DatetimeIndex(milliseconds.astype("M8[ms]"), tz="UTC")
    return times.tz_convert(zone).tz_localize(None).array


def _columns(name: str, column: RObject) -> Iterator[tuple[str, "Annotation | None"]]:
    """A matrix, such as spectra or what `scale` returns, gives a column for each of its own."""
    cells, shape = as_vector(column), column["dim"].values
    if cells is None or len(shape) < 2 or shape[1:].prod() == 1:
        yield name, cells
    elif len(shape) > 2:
        yield name, None
    else:
        axes = [axis.names for _, axis in column["dimnames"].members] or [None]
        for place, heading in enumerate(axes[-1] or range(1, shape[1] + 1)):
            yield f"{name}.{heading}", cells[place * shape[0] : (place + 1) * shape[0]]


def _row_names(frame: RObject) -> pd.Index:
    if frame.type == "S4":
        return pd.Index(frame["rownames"].names or range(frame["nrows"].values[0]))
    names = frame["row.names"].values
    if not np.ma.is_masked(names):
        return pd.Index(np.asarray(names))
    # R stores 1 to n as NA and n, or as NA and -n if it made those numbers up itself.
    return pd.RangeIndex(-names[1]) if names[1] < 0 else pd.Index(np.arange(1, names[1] + 1))

"""Tables for spreadsheet programs, which would take some names for formulas or dates."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import IO, Any

from fastfs._utils.types import Frame
from fastfs.errors import InputError
from fastfs.io.output.display import printable

#: Excel's limits.
MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767
_SHEET_NAME_BYTES = 62  # 31 units of UTF-16.

_NOT_IN_SHEET_NAME = re.compile(r"[\\/?*:\[\]]|(?<=_)(?=x[0-9A-Fa-f]{4}_)")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")
# What XML cannot hold is written _xHHHH_, and so is an underscore that would read as such.
_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def without_formulas(frame: Frame) -> Frame:
    """The frame with an apostrophe before any text that a spreadsheet would evaluate."""
    safe = frame.rename(columns=_as_text)
    for place, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biuf":
            safe.isetitem(place, [_as_text(value) for value in frame.iloc[:, place]])
    return safe


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def sheet_names(names: Iterable[str]) -> list[str]:
    """Names that Excel takes. It ignores their case, and keeps "History" for itself."""
    taken = {"history": ""}
    for name in names:
        legal = _NOT_IN_SHEET_NAME.sub(" ", printable(name)).encode("utf-16-le")
        for count in range(1, len(taken) + 2):
            suffix = f" ({count})" * (count > 1)
            start = legal[: _SHEET_NAME_BYTES - 2 * len(suffix)].decode("utf-16-le", "ignore")
            sheet = (" ".join(start.split()).strip("' ") or "Sheet") + suffix
            if sheet.casefold() not in taken:
                break
        taken[sheet.casefold()] = sheet
    return list(taken.values())[1:]


def write_xlsx(frames: Mapping[str, Frame], file: IO[bytes]) -> None:
    """A sheet for each frame. Text is typed and formatted as text, and NaN is an empty cell."""
    from openpyxl import Workbook
    from openpyxl.utils import get_column_letter

    for frame in frames.values():
        _check_limits(frame)
    book = Workbook(write_only=True)
    for title, frame in frames.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "B2"
        for place, (name, dtype) in enumerate(frame.dtypes.items(), 1):
            width = max(len(str(name)) + 2, 12 if dtype.kind in "biuf" else 24)
            sheet.column_dimensions[get_column_letter(place)].width = min(width, 60)
        sheet.append([_cell(sheet, str(name)) for name in frame.columns])
        for row in frame.itertuples(index=False, name=None):
            sheet.append([_cell(sheet, value) for value in row])
    book.save(file)


def _check_limits(frame: Frame) -> None:
    rows, columns = frame.shape
    if rows >= MAX_ROWS or columns > MAX_COLUMNS:
        raise InputError(
            f"An Excel sheet holds {MAX_ROWS - 1:,} rows and {MAX_COLUMNS:,} columns, but the "
            f"table has {rows:,} and {columns:,}. Keep fewer with top, or write .tsv or .parquet."
        )
    for text in map(str, frame.select_dtypes(exclude=["number", "bool"]).to_numpy().ravel()):
        if len(text) > MAX_CHARACTERS:
            raise InputError(
                f"An Excel cell holds {MAX_CHARACTERS:,} characters, but the name that starts "
                f"{text[:20]!r} has {len(text):,}. Write .tsv or .parquet."
            )


def _cell(sheet: Any, value: object) -> object:
    if isinstance(value, float) and not math.isfinite(value):
        value = None if math.isnan(value) else str(value)
    if not isinstance(value, str):
        return value
    from openpyxl.cell import WriteOnlyCell

    cell = WriteOnlyCell(sheet, _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", value))
    cell.data_type, cell.number_format = "s", "@"
    return cell

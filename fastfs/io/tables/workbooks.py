"""The filled cells of a sheet of an Excel workbook."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from fastfs.errors import InputError, listing, optional_import, unknown, warn
from fastfs.io.damage import reading

#: Reads a sheet's rows, each as far as its last cell.
Sheet = Callable[[], Iterable[Iterable[object]]]
#: Excel's own limit.
_MOST_ROWS = 1 << 20
#: A table may span this many cells, and so many more for each that is filled.
_FREE_CELLS, _CELLS_PER_FILLED = 1_000_000, 100


def worksheet_cells(path: Path, key: str | None) -> dict[int, dict[int, object]]:
    """By row and column, from the named sheet or else the first that holds a table."""
    with reading(path, "an Excel workbook"), _sheets(path) as sheets:
        if key is not None and key not in sheets:
            raise unknown(f"sheet of {path}", key, sheets)
        names = [key] if key else [name for name in sheets if _has_table(sheets[name], path)]
        rows = dict(_filled_rows(sheets[(names or [*sheets])[0]], path))
    if len(names) > 1:
        warn(
            f"Read the first of the sheets {listing(names)} of {path}. For another, set key= if "
            "this is the file given to fastfs.open, or else pass that sheet as a DataFrame."
        )
    return rows


def _has_table(sheet: Sheet, path: Path) -> bool:
    first = [cells for _, cells in islice(_filled_rows(sheet, path), 50)]
    return len(first) > 1 and max(map(len, first)) > 1


def _filled_rows(sheet: Sheet, path: Path) -> Iterator[tuple[int, dict[int, object]]]:
    height = filled = 0
    far = (0, 0)
    for row, values in enumerate(sheet()):
        if row == _MOST_ROWS:
            raise ValueError("it has more rows than Excel allows")
        cells: dict[int, object] = {
            column: value
            for column, value in enumerate(values)
            if value is not None and (not isinstance(value, str) or value.strip())
        }
        if not cells:
            continue
        height, filled, far = height + 1, filled + len(cells), max(far, (max(cells) + 1, row + 1))
        if height * far[0] > _FREE_CELLS + _CELLS_PER_FILLED * filled:
            raise InputError(
                f"{path} has a cell far from the others, in column {far[0]:,} of row {far[1]:,}. "
                "Delete it, or copy the table to a sheet of its own."
            )
        yield row, cells


@contextmanager
def _sheets(path: Path) -> Iterator[dict[str, Sheet]]:
    with path.open("rb") as file:
        zipped = file.read(2) == b"PK"
        library = optional_import("openpyxl" if zipped else "xlrd", "formats")
        file.seek(0)
        if not zipped:
            book = library.open_workbook(path, ragged_rows=True)
            yield {sheet.name: partial(_xls_rows, library, sheet) for sheet in book.sheets()}
            return
        options = {"read_only": True, "data_only": True, "keep_links": False}
        with closing(library.load_workbook(file, **options)) as book:
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Else every row is padded to the farthest cell.
            yield {s.title: partial(s.iter_rows, values_only=True) for s in book.worksheets}


def _xls_rows(xlrd: Any, sheet: Any) -> Iterator[Iterable[object]]:
    def value(kind: int, stored: object) -> object:
        if kind == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(stored, sheet.book.datemode)
        if kind == xlrd.XL_CELL_ERROR:
            return "#N/A"
        return bool(stored) if kind == xlrd.XL_CELL_BOOLEAN else stored

    return (map(value, sheet.row_types(row), sheet.row_values(row)) for row in range(sheet.nrows))

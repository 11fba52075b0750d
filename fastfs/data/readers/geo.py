"""GEO series matrix files."""

from collections import defaultdict

from fastfs.data.dataset import Dataset
from fastfs.data.matrix import in_memory
from fastfs.data.readers.annotations import annotation_frame
from fastfs.data.readers.request import Request
from fastfs.data.readers.rows import Row, delimited_rows
from fastfs.data.readers.table import table_of
from fastfs.errors import InputError

_MARKS = ("!series_matrix_table_begin", "!series_matrix_table_end")


def read_series_matrix(request: Request) -> Dataset:
    request.refuse_named_part()
    origin = request.origin
    rows = delimited_rows(request.path, request.encoding, "\t")
    marks = [place for place, row in enumerate(rows) if row.packed.startswith(_MARKS)]
    if len(marks) != 2:
        raise InputError(
            f"{origin} is not a whole GEO series matrix: its table should stand between the lines "
            f"{_MARKS[0]} and {_MARKS[1]}. Download it again."
        )
    begin, end = marks
    if end - begin < 3:
        raise InputError(
            f"{origin} describes its samples but is empty of values: its table has no data rows, "
            "as is usual for RNA-seq. Download the count table from the series' supplementary "
            "files and open that."
        )
    header = rows[begin + 1].cells[: rows[begin + 1].extent]
    table = table_of(rows[begin + 2 : end], header, origin)
    values = table.block(range(len(table.lines)), range(1, len(header)))
    return Dataset(
        in_memory(values.T, origin),
        feature_names=table.columns([0])[0],
        sample_names=header[1:],
        samples=annotation_frame(_annotations(rows[:begin], header[1:], origin).items(), origin),
        origin=origin,
    )


def _annotations(rows: list[Row], samples: list[str], origin: str) -> dict[str, list[str]]:
    """The characteristics under their own names, then the other lines about the samples."""
    characteristics: dict[str, list[str]] = defaultdict(lambda: [""] * len(samples))
    others: dict[str, list[str]] = defaultdict(lambda: [""] * len(samples))
    for row in (row for row in rows if row.packed.startswith("!Sample_")):
        field, *cells = row.cells[: row.extent]
        field = field.removeprefix("!Sample_")
        if len(cells) > len(samples) or (field == "geo_accession" and cells != samples):
            raise InputError(f"Line {row.line} of {origin} does not fit the samples of its table.")
        for sample, cell in enumerate(cells):
            # A line mixes characteristics when some samples lack one, so each cell names its own.
            name, colon, value = (part.strip() for part in cell.partition(":"))
            if field.startswith("characteristics") and colon:
                column = characteristics[name if field.endswith("ch1") else f"{name}_{field[-3:]}"]
            elif cell:
                column, value = others[field], cell
            else:
                continue
            column[sample] = "; ".join(filter(None, (column[sample], value)))
    renamed = {(f"Sample_{n}" if n in characteristics else n): v for n, v in others.items()}
    return {**characteristics, **renamed}

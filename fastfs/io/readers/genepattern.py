"""GenePattern's formats: GCT 1.2 and 1.3 for values, CLS for labels."""

from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from fastfs.data.dataset import Dataset, length_mismatch
from fastfs.data.names import fold_case
from fastfs.errors import InputError, listing, unknown
from fastfs.io.metadata.column_types import annotation_frame, feature_frame
from fastfs.io.readers.options import ReadOptions
from fastfs.io.readers.streams import text_lines
from fastfs.io.tables.body import Body
from fastfs.io.tables.rows import Row, delimited


def read_gct(request: ReadOptions) -> Dataset:
    request.refuse_named_part("sample_names")
    source, origin = delimited(request, "\t"), request.origin
    rows = list(islice(source, 3))
    features, samples, feature_annotations, annotation_rows = _declared_sizes(rows, origin)
    header, table = rows[2].trimmed, None
    if len(header) == 1 + feature_annotations + samples:
        table = Body(source, rows[2].line + 1, len(header)).table(header)
    n_rows = len(table.lines) if table else sum(1 for _ in source) - 3
    if not table or n_rows != annotation_rows + features:
        raise InputError(
            f"{origin} is malformed. Line {rows[1].line} declares {features:,} features below "
            f"{annotation_rows:,} rows of sample metadata, and {samples:,} samples beside "
            f"{feature_annotations:,} columns of feature metadata, but it has {n_rows:,} rows and "
            f"{len(header) - 1:,} columns in all. Correct that line, or fetch the file again."
        )
    values, columns = table.rows[annotation_rows:], range(1 + feature_annotations, len(header))
    names_at, left = table.column_named(request.feature_names, "feature_names"), columns.start
    if names_at >= left:
        raise unknown("column for feature_names", request.feature_names, header[:left])
    metadata = table.text(range(annotation_rows), [0, *columns])
    metadata[metadata == "-666"] = ""  # CMap's missing value. Among the values it is a number.
    return Dataset(
        table.matrix(values, columns, transposed=True),
        feature_names=table.text(values, [names_at])[:, 0],
        sample_names=header[left:],
        samples=annotation_frame(((r[0], r[1:]) for r in metadata), origin),
        features=feature_frame(table, values, [c for c in range(left) if c != names_at]),
        origin=origin,
    )


def _declared_sizes(rows: list[Row], origin: str) -> list[int]:
    """Features, samples, columns that describe features, and rows that describe samples."""
    version = rows[0].cells[0] if len(rows) > 2 else ""
    sizes = " ".join(rows[1].cells).split() if version else []
    expected = {"#1.2": 2, "#1.3": 4}.get(version)
    if len(sizes) != expected or not all(s.isdecimal() and len(s) < 12 for s in sizes):
        raise InputError(
            f"{origin} is not a GCT file: it should start with #1.2 and a line of two sizes, or "
            "#1.3 and a line of four, with tabs between cells. For a plain table, set "
            'format="table".'
        )
    return [*map(int, sizes), 1, 0][:4]


def with_cls(dataset: Dataset, path: Path, encoding: str | None) -> Dataset:
    """Add the labels of a CLS file, which follow the samples by position."""
    lines = [line.strip() for line in text_lines(path, encoding) if line.strip()]
    continuous = bool(lines) and fold_case(lines[0].replace(" ", "")) == "#numeric"
    columns = _profiles(lines[1:], path) if continuous else {"class": _classes(lines, path)}
    for values in columns.values():
        if len(values) != dataset.shape[0]:
            raise length_mismatch(str(path), len(values), dataset.shape)
    labelled = dataset.with_annotations(pd.DataFrame(columns))
    labelled.label = next(iter(columns))
    return labelled


def _classes(lines: list[str], path: Path) -> list[object]:
    sizes = lines[0].split() if len(lines) > 2 else []
    if len(sizes) != 3 or not all(map(str.isdecimal, sizes)) or not lines[1].startswith("#"):
        raise InputError(
            f'{path} is not a CLS file: it should have a line like "38 2 1", a line like '
            '"# ALL AML", and a line with a label for each sample.'
        )
    names, labels = lines[1][1:].split(), " ".join(lines[2:]).split()
    seen = list(dict.fromkeys(labels))
    if [str(len(labels)), str(len(names))] != sizes[:2] or len(seen) > len(names):
        raise InputError(
            f"{path} declares {sizes[0]} samples in {sizes[1]} classes, but has {len(labels):,} "
            f"labels of {len(seen)} kinds and {len(names)} class names. Correct its first lines."
        )
    if set(seen) <= set(names):
        return list(labels)
    by_number = {str(number): name for number, name in enumerate(names)}
    if set(seen) <= by_number.keys():
        if len(seen) > 1 and seen != sorted(seen, key=int):
            raise InputError(
                f"{path} can be read in two ways. GenePattern gives the names {listing(names)} to "
                f"0, 1 and so on. GSEA gives them to {', '.join(seen)}, as these first appear. "
                "Write the names in place of the numbers on its third line."
            )
        return [by_number[label] for label in labels]
    if len(seen) < len(names) or set(map(fold_case, seen)) & set(map(fold_case, names)):
        raise InputError(f"The labels {listing(seen)} of {path} do not fit {listing(names)}.")
    in_order = dict(zip(seen, names, strict=True))  # Other labels take the names as they appear.
    return [in_order[label] for label in labels]


def _profiles(lines: list[str], path: Path) -> dict[str, list[object]]:
    """Each profile is a line "#name" and then its numbers."""
    profiles: dict[str, list[object]] = {}
    values = None
    for line in lines:
        if line.startswith("#"):
            values = profiles.setdefault(line[1:].strip(), [])
        elif values is not None:
            try:
                values += [np.nan if cell == "NA" else float(cell) for cell in line.split()]
            except ValueError as error:
                raise InputError(f"{path} has text among a profile's numbers: {error}.") from error
    if not profiles:
        raise InputError(f'{path} has no profile: a line "#name", then a line of numbers.')
    return profiles

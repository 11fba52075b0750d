"""Olink's exports of NPX: the long table, and the wide sheet with its rows about the assays."""

import re
from itertools import islice, takewhile

import numpy as np
import pandas as pd

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.data.names import fold_case
from fastfs.data.scale import Scale
from fastfs.errors import InputError, counted, listing
from fastfs.io.metadata.column_types import annotation_frame
from fastfs.io.readers.options import ReadOptions
from fastfs.io.tables.body import Body
from fastfs.io.tables.long_tables import Pairs
from fastfs.io.tables.rows import RowSource
from fastfs.io.tables.table import Table

_NPX = Scale("log", base=2, offset=0)
_VALUES = ("npx", "quantifiedvalue")
#: What Olink calls the controls that each plate has, where no column of types tells.
_CONTROL = re.compile(r"(?i)CONTROL_SAMPLE|(NEG|PLATE)_CTRL")
#: The rows below the samples of a wide sheet.
_FOOTER = re.compile(
    r"(?i)((max|plate) ?)?lod|[lu]loq|missing data freq\.?|normalization|assay warning"
    r"|lowest quantifiable level"
)


def _columns(table: Table) -> dict[str, int]:
    """By heading, as it is whether Olink, R or janitor spelled it: "sampleid"."""
    return {re.sub(r"[ _.]", "", fold_case(h)): n for n, h in enumerate(table.headings[:100])}


def is_long_export(table: Table) -> bool:
    headings = _columns(table).keys()
    return {"sampleid", "olinkid"} <= headings and not headings.isdisjoint(_VALUES)


def long_export(table: Table, request: ReadOptions) -> Dataset:
    """`key` names another column of values."""
    columns = _columns(table)
    down, across = columns["sampleid"], columns["olinkid"]
    key = request.key or next(table.headings[columns[name]] for name in _VALUES if name in columns)
    names = table.column(down)
    control, measured = _are_controls(names), np.ones(len(names), bool)
    for heading in {"sampletype", "assaytype"} & columns.keys():
        kinds = [fold_case(kind) for kind in table.column(columns[heading])]
        if heading == "assaytype":
            measured = np.array([not kind.endswith("ctrl") for kind in kinds])
        else:
            control = np.array(["control" in kind or "calibrator" in kind for kind in kinds])
    rows = table.rows[measured & _without_controls(table, names, control)]
    dataset = Pairs.of(table, rows, request, down, across).spread(table.column_named(key, "key"))
    if assay := [name for name in dataset.feature_annotation_names if fold_case(name) == "assay"]:
        dataset = dataset.with_features(dataset.features[assay[0]].to_frame("symbol"))
    return dataset.with_scale(_NPX if fold_case(key).endswith("npx") else None)


def wide_export(source: RowSource) -> Dataset | None:
    """None for any other table."""
    top = {fold_case(row.cells[0]): row for row in islice(source, 12)}
    if not {"assay", "olinkid"} <= top.keys():
        return None
    source.request.refuse_named_part()
    about = {name: top[name] for name in ("panel", "assay", "uniprot id", "unit") if name in top}
    headings, ids = top["assay"].trimmed, top["olinkid"].cells
    start = 1 + max(row.line for row in (top["olinkid"], *about.values()))
    table = Body(source, start, len(headings), ragged=True).table(headings)
    names = np.array([*takewhile(lambda n: not _FOOTER.fullmatch(n), table.column(0))], object)
    rows = np.flatnonzero((names != "") & _without_controls(table, names, _are_controls(names)))
    assays = [column for column, name in enumerate(ids) if re.fullmatch(r"OID\d+", name)]
    # Each panel has a plate and a verdict of its own.
    panels = dict(enumerate(top["panel"].cells if "panel" in top else ()))
    checks = [
        (f"{h} {panels.get(c, c)}" if headings.count(h) > 1 else h, table.column(c)[rows])
        for c, h in enumerate(headings)
        if h in ("Plate ID", "QC Warning")
    ]
    features = pd.DataFrame({row.cells[0]: pd.Series(row.cells) for row in about.values()})
    return Dataset(
        table.matrix(rows, assays),
        feature_names=[ids[column] for column in assays],
        sample_names=names[rows],
        samples=annotation_frame(checks, table.origin),
        features=features.iloc[assays].assign(symbol=[headings[column] for column in assays]),
        notes=table.notes,
        scale=_NPX if "npx data" in top else None,
        origin=table.origin,
    )


def _are_controls(names: Array) -> Array:
    return np.array([bool(_CONTROL.match(name)) for name in names], bool)


def _without_controls(table: Table, names: Array, control: Array) -> Array:
    """The mask of the study's own rows."""
    if control.all():
        raise InputError(f"{table.origin} has no samples other than Olink's controls.")
    if left_out := dict.fromkeys(names[control]):
        table.notes.append(
            f"Left out {counted(len(left_out), 'control')} of {table.origin}: "
            f"{listing(left_out, 3)}."
        )
    return ~control

"""Saved lists of features: what `select` or `rank` wrote, or a name on each line."""

import json
from collections.abc import Collection

import pandas as pd

from fastfs._utils.types import FilePath
from fastfs.data.names import fold_case
from fastfs.errors import InputError
from fastfs.io.damage import reading
from fastfs.io.metadata.side_tables import sheet_table
from fastfs.io.readers.options import ReadOptions
from fastfs.io.readers.streams import existing_path, suffix
from fastfs.io.tables.headings import is_id_heading


def read_feature_list(source: FilePath, known: Collection[str]) -> list[str]:
    """The names, by their `position` in the data that they were chosen from if the list has it.

    They are in the column "feature", or else in the one that has most of the `known` names.
    """
    path = existing_path(source)
    if suffix(path) == ".json":
        with reading(path, "a list of records in JSON"):
            records = json.loads(path.read_bytes())
            columns = [(key, [str(record[key]) for record in records]) for key in records[0]]
    else:
        table = sheet_table(ReadOptions(path))
        columns = list(zip(table.headings, table.columns().tolist(), strict=True))
    headed = {fold_case(heading): cells for heading, cells in columns}
    names = headed.get("feature")
    if names is not None and not any(names):
        raise InputError(f"{path} names no features.")
    if names is None:
        heading, names = max(columns, key=lambda column: sum(n in known for n in column[1]))
        if heading in known or (len(columns) == 1 and not is_id_heading(heading)):
            return _spelled([heading, *names], known)  # There is no header.
    elif "position" in headed:
        places = pd.to_numeric(headed["position"], errors="coerce")  # Rows added by hand go last.
        names = [names[row] for row in places.argsort(kind="stable")]
    return _spelled(names, known)


def _spelled(names: list[str], known: Collection[str]) -> list[str]:
    """Each once, less the apostrophe that keeps a name in a .csv from being a formula."""
    plain = (name[1:] if name[:1] == "'" and name not in known else name for name in names)
    return list(dict.fromkeys(filter(None, plain)))

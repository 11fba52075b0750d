"""Sample sheets, and joining them to the data by name."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
import pandas as pd

from fastfs._utils.types import Array, FilePath, Frame
from fastfs.data.concatenation import FILE
from fastfs.data.dataset import Dataset
from fastfs.data.names import fold_case
from fastfs.errors import InputError, counted, listing, warn
from fastfs.io.metadata.column_types import annotation_frame
from fastfs.io.metadata.name_matching import respellings
from fastfs.io.metadata.side_tables import frame_or_file, sheet_table
from fastfs.io.readers.geo import described_samples
from fastfs.io.readers.options import ReadOptions
from fastfs.io.tables.headings import is_id_heading, is_label_heading
from fastfs.io.tables.numerals import is_numeral
from fastfs.io.tables.rows import cell_text


@dataclass
class SampleSheet:
    origin: str
    #: The annotations, as a DataFrame.
    frame: Frame
    #: Infers column types from the matched rows only, so that a row of units does not make a
    #: column text.
    typed: Callable[[Frame], Frame]
    #: The columns that could name the samples, as text, the likeliest first. Those below 0 are
    #: not in `frame`, such as its index.
    keys: dict[int, list[str]]

    @property
    def names(self) -> frozenset[str]:
        return frozenset(fold_case(name) for names in self.keys.values() for name in names) - {""}

    def join(self, dataset: Dataset) -> Dataset:
        """The samples that the sheet lists, with its columns as annotations."""
        ours = self._names_to_match(dataset)
        plain = {column: _places(ours, theirs) for column, theirs in self.keys.items()}
        matches = plain
        if dataset.given_sample_names is not None and all((p < 0).any() for p in plain.values()):
            matches = {c: _with_respelled(plain[c], ours, self.keys[c]) for c in plain}
        key = max(matches, key=lambda column: (matches[column] >= 0).sum())
        places, found = matches[key], matches[key] >= 0
        # Samples without names are numbered from 0, which a sheet numbered from 1 nearly matches.
        one_to_one = found.all() and len(set(self.keys[key])) == len(self.keys[key])
        if not (one_to_one if dataset.given_sample_names is None else found.any()):
            raise self._mismatch(dataset)
        self._refuse_conflicts(self.keys[key], places[found])
        if len(respelled := np.flatnonzero(places != plain[key])):
            first = respelled[0]
            dataset.notes += (
                f"Matched {counted(len(respelled), 'sample')} to another spelling in "
                f"{self.origin}, such as {ours[first]!r} to {self.keys[key][places[first]]!r}. If "
                "that is wrong, respell the sheet.",
            )
        if not found.all():
            lacking = listing(dict.fromkeys(ours[~found]), 3)
            spare = listing(np.delete(np.array(self.keys[key], object), places[found]), 3)
            warn(
                f"Left out {counted(int((~found).sum()), 'sample')} that {self.origin} lacks: "
                f"{lacking}.{spare and f' Only the sheet has {spare}.'}"
            )
            dataset = dataset.take_samples(found)
        columns = [column for column in range(self.frame.shape[1]) if column != key]
        if not columns:
            return dataset
        return dataset.with_annotations(self.typed(self.frame.iloc[places[found], columns]))

    def _names_to_match(self, dataset: Dataset) -> Array:
        """The samples' names; or their files', if the sheet has a row for each file instead."""
        ours = dataset.sample_names
        if FILE not in dataset.annotation_names or not self.names.isdisjoint(map(fold_case, ours)):
            return ours
        files = np.asarray(dataset.annotation(FILE), str).astype(object)
        return ours if self.names.isdisjoint(map(fold_case, set(files))) else files

    def _refuse_conflicts(self, names: list[str], used: Array) -> None:
        counts = Counter(names)
        for name in dict.fromkeys(names[place] for place in used if counts[names[place]] > 1):
            rows = self.frame.iloc[[place for place, other in enumerate(names) if other == name]]
            if len(rows.astype(str).drop_duplicates()) > 1:
                raise InputError(
                    f"The sample {name!r} is in {self.origin} {len(rows)} times, with different "
                    "annotations. Keep one row for each sample."
                )

    def _mismatch(self, dataset: Dataset) -> InputError:
        theirs = next(iter(self.keys.values()))
        message = f"No sample name in {self.origin} matches {dataset.origin}. The sheet has "
        message += listing(theirs, 4)
        if dataset.given_sample_names is None:
            message += "; the data's samples have no names, only the numbers '0', '1', ..."
        else:
            message += f"; the data has the samples {listing(dataset.sample_names, 4)}"
        ours = list(dataset.sample_names[:2000])
        if dataset.given_feature_names is not None:
            ours += list(dataset.feature_names[:2000])
            message += (
                f" and the features {listing(dataset.feature_names, 4)} (if those are the "
                "samples, set features_in)"
            )
        if near := get_close_matches(theirs[0], ours, n=1):
            message += f". The nearest to {theirs[0]!r} is {near[0]!r}"
        return InputError(
            f"{message}. Sheets are joined by name, never by position: respell the names in the "
            "sheet, or give the data others with sample_names."
        )


def _places(ours: Array, theirs: Sequence[str]) -> Array:
    """Each sample's row, or -1. Letter case counts only where it tells names apart."""
    exact = {name: place for place, name in enumerate(theirs) if name}
    taken = set(ours)
    spare = [name for name in exact if name not in taken]
    wanted = Counter(fold_case(name) for name in taken if name not in exact)
    offered = Counter(map(fold_case, spare))
    loose = {
        fold_case(n): exact[n] for n in spare if offered[fold_case(n)] == wanted[fold_case(n)] == 1
    }
    return np.array([exact.get(name, loose.get(fold_case(name), -1)) for name in ours])


def _with_respelled(places: Array, ours: Array, theirs: Sequence[str]) -> Array:
    """Match the remaining names by a variant spelling, where the match is one to one."""
    used = {theirs[place] for place in places[places >= 0]}
    rows = {name: place for place, name in enumerate(theirs) if name not in used}
    pairs = respellings(ours[places < 0], rows)
    left, right = Counter(a for a, _ in pairs), Counter(b for _, b in pairs)
    sure = {a: rows[b] for a, b in pairs if left[a] == right[b] == 1}
    return np.array([sure.get(name, place) for name, place in zip(ours, places, strict=True)])


def read_sample_sheet(source: "FilePath | Frame", encoding: str | None) -> SampleSheet:
    request = frame_or_file(source, "samples", encoding)
    if not isinstance(request, ReadOptions):
        origin = str(source) if isinstance(source, str | os.PathLike) else "the sample sheet"
        return _from_frame(pd.DataFrame(request), origin)
    if request.format == "geo":
        columns, aliases = described_samples(request)
        sheet = _from_cells(list(columns), list(columns.values()), request.origin)
        sheet.keys = {-1 - place: names for place, names in enumerate(aliases)} | sheet.keys
        return sheet
    table = sheet_table(request)
    return _from_cells(table.headings, table.columns().tolist(), request.origin, table.sep)


def _from_cells(
    headings: list[str], cells: list[list[str]], origin: str, sep: str = "\t"
) -> SampleSheet:
    kept = [n for n, heading in enumerate(headings) if heading or any(cells[n])]
    headings, cells = [headings[n] for n in kept], [cells[n] for n in kept]
    keys = _keys(headings, cells, origin)

    def typed(part: Frame) -> Frame:
        columns = ((name, list(column)) for name, column in part.items())
        return annotation_frame(columns, origin, sep)

    frame = pd.DataFrame(np.array(cells, object).T, columns=headings)
    return SampleSheet(origin, frame, typed, keys)


def _from_frame(frame: Frame, origin: str) -> SampleSheet:
    headings = [str(heading) for heading in frame.columns]
    cells = [[cell_text(cell) for cell in column] for _, column in frame.items()]
    keys = _keys(headings, cells, origin)
    index = frame.index
    if not isinstance(index, pd.RangeIndex) or index.name:
        # Whole numbers without a name are mostly what filtering left of pandas' own numbering.
        numbering = index.dtype.kind in "iu" and not index.name
        names = {-1: [cell_text(name) for name in index]}
        if not numbering:
            keys = names | keys
        elif not any(map(is_id_heading, headings)):
            keys = keys | names
    return SampleSheet(origin, frame.set_axis(headings, axis=1), lambda part: part, keys)


def _keys(headings: list[str], cells: list[list[str]], origin: str) -> dict[int, list[str]]:
    """Columns headed like names, then the first, then others of distinct words."""
    if not cells or not cells[0]:
        raise InputError(f"There are no annotations in {origin}.")
    headed = [column for column, heading in enumerate(headings) if is_id_heading(heading)]
    headed.sort(key=lambda column: -len(set(cells[column])))
    distinct = [
        column
        for column, names in enumerate(cells)
        if len(set(names)) == len(names)
        and not is_label_heading(headings[column])
        and (not headed or not all(map(is_numeral, names)))
    ]
    first = [] if headed else [0]
    return {column: cells[column] for column in (*headed, *distinct, *first)}

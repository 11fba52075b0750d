"""`Markers`: a ranking for each class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fastfs._utils.threads import cached_property, in_threads
from fastfs._utils.types import Array, Columns, FilePath
from fastfs.data.names import as_names
from fastfs.data.scale import Scale
from fastfs.design.marker_groups import MarkerGroups
from fastfs.errors import unknown, whole_number
from fastfs.io.output.tables import write_table
from fastfs.ranking.markers.scanpy_export import export_markers
from fastfs.ranking.markers.table import MarkerTable
from fastfs.ranking.result import Ranking, UnknownKey

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_CLASSES = 30


class _ClassRanking(Ranking):
    """One row of a table, which works out p-values and q-values for all its rows at once."""

    table: MarkerTable
    row: int
    #: The columns that the user added or replaced.
    added: tuple[str, ...] = ()

    def add_column(self, name: str, values: Any) -> None:
        super().add_column(name, values)
        self.added += (name,)

    def _derive(self, score: str, suffix: str) -> Array:
        if any(name.startswith(score) and name in self.table.values for name in self.added):
            return super()._derive(score, suffix)
        return np.asarray(self.table[score + suffix][self.row])


class Markers(Mapping[Any, Ranking]):
    """For each class, the `Ranking` of its features. `fastfs.markers` makes it.

    Attributes
    ----------
    target : Target
        The label and its classes.
    reference : object
        The class that the others were compared with, or "rest".
    direction : {"up", "down", "both"}
        Which features lead each ranking.
    source : str or None
        The matrix of an AnnData that was ranked: "X", "raw" or a layer.
    scale : Scale or None
        What its values are, as recorded or as judged from a few samples.
    notes : list of str
        What was left out, and every warning about the data or the result.

    Examples
    --------
    >>> import fastfs
    >>> X = [[5, 0], [6, 1], [7, 0], [0, 4], [1, 6], [0, 5]]
    >>> found = fastfs.markers(X, list("aaabbb"), scores="t")
    >>> list(found), found["b"].order.tolist()
    (['a', 'b'], [1, 0])
    """

    def __init__(
        self,
        tables: Sequence[MarkerTable],
        classes: MarkerGroups,
        *,
        names: Any,
        width: int,
        direction: str,
        options: dict[str, Any],
        source: str | None,
        symbols: Array | None,
        scale: Scale | None,
        notes: Sequence[str],
    ) -> None:
        """The rows of `tables` are the chosen classes. The data has `width` features."""
        self.tables, self._classes, self._names, self._width = tables, classes, names, width
        self.target, self.reference, self.direction = classes.target, classes.reference, direction
        self.source, self.scale, self._symbols = source, scale, symbols
        self._options, self._warnings = options, list(notes)
        self.notes = [*classes.target.omission_notes, *notes]
        rows = ((table, row) for table in tables for row in range(len(table)))
        self._places = {
            classes.labels[code]: (code, *place)
            for code, place in zip(classes.chosen, rows, strict=True)
        }
        self._rankings: dict[Any, _ClassRanking] = {}

    def __getitem__(self, label: Any) -> Ranking:
        if label not in self._places:
            raise UnknownKey(*unknown("class", label, self._places).args)
        if label not in self._rankings:
            self._rankings[label] = self._ranking(*self._places[label])
        return self._rankings[label]

    def _ranking(self, code: int, table: MarkerTable, row: int) -> _ClassRanking:
        features = None if table.features is None else table.features[row]
        ranking = _ClassRanking(
            {name: values[row] for name, values in table.values.items()},
            statistics=table.statistics,
            by=table.by,
            target=self._classes.comparison(code),
            names=self._names if features is None else self.names_of(features),
            options=self._options,
            notes=list(dict.fromkeys([*table.notes[row], *self._warnings])),
            source=self.source,
            scale=self.scale,
        )
        if self._symbols is not None:
            ranking.symbols = self._symbols if features is None else self._symbols[features]
        ranking.table, ranking.row, ranking.features = table, row, features
        return ranking

    def __iter__(self) -> Iterator[Any]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def names_of(self, features: Array) -> Array:
        """The names of the features at these positions in the data."""
        if self._names is None and features.size < self._width:
            return features.astype(str).astype(object)
        return np.asarray(self._all_names[features])

    @cached_property
    def _all_names(self) -> Array:
        return as_names(self._names, self._width)

    def best(self, k: int | None = None) -> tuple[Array, Columns]:
        """The positions of each class's best features, and their columns, as `[class, place]`."""
        width = self.tables[0]["n"].shape[1]
        k = width if k is None else min(whole_number("k", k), width)

        def cut(table: MarkerTable) -> MarkerTable:
            # What is derived here is not kept: it would double the size of the result.
            return replace(table, values=dict(table.values), threads=1).only_best(k)

        features, columns, start = np.empty((len(self), k), np.int64), {}, 0
        for part in in_threads(cut, self.tables, self.tables[0].threads):
            rows, start = slice(start, start + len(part)), start + len(part)
            features[rows] = np.asarray(part.features)
            for name, values in part.values.items():
                if not rows.start:
                    columns[name] = np.empty(features.shape, values.dtype)
                if name in columns:
                    columns[name][rows] = values
        return features, columns

    def top(self, k: int = 10) -> "pd.DataFrame":
        """The best features of every class.

        Parameters
        ----------
        k : int, default 10
            How many for each class.

        Returns
        -------
        pandas.DataFrame
            Indexed by feature name, with a first column ``class``.
        """
        import pandas as pd

        features, best = self.best(k)
        k = features.shape[1]
        columns = {name: best[name].reshape(-1) for name in self.tables[0].columns}
        for name in dict.fromkeys(name for each in self._rankings.values() for name in each.added):
            parts = (
                pd.Series(each[name][each.order[:k]] if name in each else np.full(k, np.nan))
                for each in self.values()
            )
            columns[name] = pd.concat(parts).to_numpy()
        columns["n"] = columns.pop("n")
        index = pd.Index(self.names_of(features.reshape(-1)), dtype=object, name="feature")
        if self._symbols is not None:
            columns = {"symbol": self._symbols[features.reshape(-1)], **columns}
        classes = pd.Index(list(self), tupleize_cols=False).repeat(k).array
        return pd.DataFrame({"class": classes, **columns}, index, copy=False)

    def to_frame(self) -> "pd.DataFrame":
        """All features of every class, best first.

        Returns
        -------
        pandas.DataFrame
            Indexed by feature name, with a first column ``class``.
        """
        return self.top(self._width)

    def save(self, path: FilePath) -> None:
        """Write `to_frame()`.

        Parameters
        ----------
        path : str or path-like
            Its suffix chooses the format. For millions of rows ``.parquet`` is quickest.
        """
        write_table(self.to_frame(), path)

    def to_scanpy(
        self, adata: Any, key: str = "rank_genes_groups", *, groupby: str | None = None
    ) -> None:
        """Store the markers where scanpy's tables and plots look.

        Fold changes come from the means of the matrix that was ranked, on its own scale.

        Parameters
        ----------
        adata : AnnData
            It must have the markers' features, in ``var`` or in ``raw``.
        key : str, default "rank_genes_groups"
            The entry of ``adata.uns`` to write.
        groupby : str, optional
            The column of ``adata.obs`` that holds the classes, if `y` did not name it.
        """
        features, columns = self.best()
        adata.uns[key] = export_markers(
            adata,
            {**columns, "names": self.names_of(features)},
            self._classes,
            self.tables[0],
            source=self.source,
            scale=self.scale,
            groupby=groupby,
        )

    def __repr__(self) -> str:
        made = [f"each against {str(self.reference)!r}", f"by {self.tables[0].by}"]
        made += [f"direction {self.direction}"] * (self.direction != "up")
        if self.source is not None:
            made.append(f"from {self.source!r}" + (f" ({self.scale})" if self.scale else ""))
        lines = [f"Markers of {len(self):,} classes, {', '.join(made)}"]
        for label in list(self)[:_SHOWN_CLASSES]:
            ranking = self[label]
            lines.append(f"{label!r}: {', '.join(map(repr, ranking.names[ranking.order[:5]]))}")
        return "\n".join(lines + ["..."] * (len(self) > _SHOWN_CLASSES))

"""`Markers`: a ranking for each class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from fastfs._utils.threads import cached_property, in_threads
from fastfs._utils.types import Array, Columns, FilePath, Label
from fastfs.data.names import as_names
from fastfs.design.marker_groups import MarkerGroups
from fastfs.errors import unknown, whole_number
from fastfs.io.output.tables import write_table
from fastfs.ranking.markers.scanpy_export import export_markers
from fastfs.ranking.result import Provenance, Ranking, UnknownKey
from fastfs.ranking.table import ScoreTable

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_CLASSES = 30


class Markers(Mapping[Any, Ranking]):
    """For each class, the `Ranking` of its features. `fastfs.markers` makes it.

    Attributes
    ----------
    target : Target
        The label and its classes.
    reference : object
        The class that the others were compared with, a name for several together, or "rest".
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
        tables: Sequence[ScoreTable],
        classes: MarkerGroups,
        provenance: Provenance,
        direction: str,
        notes: Sequence[str],
        class_notes: Sequence[Sequence[str]],
    ) -> None:
        """The rows of `tables` are the chosen classes, and each has its own notes too."""
        self.tables, self._classes, self._provenance = tables, classes, provenance
        self.target, self.reference, self.direction = classes.target, classes.reference, direction
        self.source, self.scale = provenance.source, provenance.scale
        self.notes = [*classes.target.omission_notes, *notes]
        rows = ((table, row) for table in tables for row in range(len(table)))
        self._places = {
            classes.labels[code]: (code, *place, [*own, *notes])
            for code, place, own in zip(classes.chosen, rows, class_notes, strict=True)
        }
        self._rankings: dict[Label, Ranking] = {}

    def __getitem__(self, label: Label) -> Ranking:
        if label not in self._places:
            raise UnknownKey(*unknown("class", label, self._places).args)
        if label not in self._rankings:
            code, table, row, notes = self._places[label]
            own, about = table.row(row), self._provenance
            if (best := own.features) is not None:
                names = self.names_of(best)
                symbols = None if about.symbols is None else about.symbols[best]
                about = replace(about, n_features=len(best), names=names, symbols=symbols)
            self._rankings[label] = Ranking(own, self._classes.comparison(code), about, notes)
        return self._rankings[label]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def names_of(self, features: Array) -> Array:
        """The names of the features at these positions in the data."""
        if self._provenance.names is None and features.size < self._provenance.n_features:
            return features.astype(str).astype(object)
        return np.asarray(self._all_names[features])

    @cached_property
    def _all_names(self) -> Array:
        return as_names(self._provenance.names, self._provenance.n_features)

    def best(self, k: int | None = None) -> tuple[Array, Columns]:
        """The positions of each class's best features, and their columns, as `[class, place]`."""
        most = self.tables[0]["n"].shape[1]
        k = most if k is None else min(whole_number("k", k), most)

        def cut(table: ScoreTable) -> ScoreTable:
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
        k, listed = features.shape[1], best["_listed"].ravel() if "_listed" in best else slice(None)
        columns = {name: best[name].ravel()[listed] for name in self.tables[0].columns}
        features = features.ravel()[listed]
        for name in dict.fromkeys(name for each in self._rankings.values() for name in each.added):
            parts = (
                pd.Series(each[name][each.order[:k]] if name in each else each.order[:k] * np.nan)
                for each in self.values()
            )
            columns[name] = pd.concat(parts).to_numpy()
        columns["n"] = columns.pop("n")
        index = pd.Index(self.names_of(features), dtype=object, name="feature")
        if (symbols := self._provenance.symbols) is not None:
            columns = {"symbol": symbols[features], **columns}
        classes = pd.Index(list(self), tupleize_cols=False).repeat(k)[listed].array
        return pd.DataFrame({"class": classes, **columns}, index, copy=False)

    def to_frame(self) -> "pd.DataFrame":
        """All features of every class, best first.

        Returns
        -------
        pandas.DataFrame
            Indexed by feature name, with a first column ``class``.
        """
        return self.top(self._provenance.n_features)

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

        Fold changes are scanpy's, from the means of the matrix that was ranked. Features that a
        filter left out have the name NaN, as after scanpy's own filter.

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

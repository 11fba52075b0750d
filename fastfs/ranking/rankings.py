"""`Rankings`: several comparisons of one study."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from fastfs._utils.types import FilePath, Label
from fastfs.errors import counted, unknown
from fastfs.io.output.display import printable
from fastfs.io.output.folders import without_folders
from fastfs.io.output.spreadsheets import sheet_names
from fastfs.io.output.tables import table_format, write_table, write_workbook
from fastfs.ranking.result import Ranking, UnknownKey

if TYPE_CHECKING:
    import pandas as pd

R = TypeVar("R", bound=Ranking, covariant=True)


class Rankings(Mapping[Any, R]):
    """A `Ranking` for each comparison of `compare`, or each value of `within`, by name.

    With both, a name is such as "B cell: treated - control". The q-values hold within each ranking.

    Attributes
    ----------
    within : str or None
        The annotation whose values were tested separately.
    skipped : dict
        The names that could not be tested, each with the reason.
    notes : list of str
        What holds for all of them. Each ranking has further notes of its own.

    Examples
    --------
    >>> import numpy as np, fastfs
    >>> counts = np.random.default_rng(0).poisson(np.arange(20, 220), (12, 200))
    >>> tissue = ["gut"] * 6 + ["skin"] * 6
    >>> found = fastfs.differential_expression(counts, [0, 1] * 6, within=tissue)
    >>> list(found), len(found["gut"]), len(found.to_frame())
    (['gut', 'skin'], 200, 400)
    """

    def __init__(
        self,
        rankings: Mapping[tuple[Label, ...], R],
        notes: Sequence[str] = (),
        within: str | None = None,
        skipped: Mapping[tuple[Label, ...], str] = {},
    ) -> None:
        """A key has the value of `within`, if there is one, and then any comparison's name."""
        self.within = within
        #: The key behind each name.
        self.parts = {name_of(key): key for key in rankings}
        first, *others = rankings.values()
        shared = [note for note in first.notes if all(note in each.notes for each in others)]
        self.notes = list(dict.fromkeys([*notes, *shared]))
        self._rankings = {name_of(key): ranking for key, ranking in rankings.items()}
        self.skipped = {name_of(key): why for key, why in skipped.items()}

    def __getitem__(self, name: Any) -> R:
        if name in self.skipped:
            raise UnknownKey(f"{str(name)!r} was skipped: {self.skipped[name]}")
        if name not in self._rankings:
            raise UnknownKey(*unknown("ranking", name, self._rankings).args)
        return self._rankings[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._rankings)

    def __len__(self) -> int:
        return len(self._rankings)

    def top(self, k: int = 10) -> "pd.DataFrame":
        """Get the best features of every ranking in one table.

        Parameters
        ----------
        k : int, default 10
            How many of each.

        Returns
        -------
        DataFrame
            Indexed by feature. It starts with the column that `within` names, or ``comparison``,
            or both.
        """
        return self._stacked([ranking.top(k) for ranking in self.values()])

    def _stacked(self, frames: Sequence["pd.DataFrame"]) -> "pd.DataFrame":
        import pandas as pd

        headings = ["comparison"] if self.within is None else [self.within, "comparison"]
        for key, frame in zip(self.parts.values(), frames, strict=True):
            for place, (heading, value) in enumerate(zip(headings, key, strict=False)):
                frame.insert(place, heading + "_" * (heading in frame), value)
        return pd.concat(frames)

    def to_frame(self) -> "pd.DataFrame":
        """Get all features of every ranking in one table.

        Returns
        -------
        DataFrame
            As from `top`.
        """
        return self.top(max(map(len, self.values())))

    def overview(self) -> "pd.DataFrame":
        """Count what each ranking found.

        Returns
        -------
        DataFrame
            A row for each ranking: how many features were `tested`, how many were `found` with
            q < 0.05, how many of those are `up` and `down`, how many are in
            `one_group_only`, and its `model` and its own `notes`.
        """
        import pandas as pd

        rows = [
            {
                **each.tally(),
                "model": each.model,
                "notes": " ".join(
                    n for n in each.notes if n not in self.notes and n not in each.model
                ),
            }
            for each in self.values()
        ]
        return pd.DataFrame(rows, pd.Index(list(self), dtype=object, name="name"))

    def save(self, path: FilePath, top: int | None = None) -> None:
        """Write the tables.

        Parameters
        ----------
        path : str or path-like
            An .xlsx file gets a summary sheet, a sheet for each ranking, and one for any features
            in one group only. The formats .tsv, .csv, .json and .parquet get `to_frame()`.
        top : int, optional
            Write only so many features of each. By default all.
        """
        import pandas as pd

        most = max(map(len, self.values())) if top is None else top
        if table_format(path) != ".xlsx":
            write_table(self.top(most), path)
            return
        first, last, *names = sheet_names(["Summary", "One group only", *map(str, self)])
        summary = self.overview().reset_index()
        summary.insert(1, "sheet", names)
        below = [{"name": name, "notes": f"Skipped: {why}"} for name, why in self.skipped.items()]
        below += [{"notes": note} for note in self.notes]
        summary = pd.concat([summary, pd.DataFrame(below)])
        sheets = {first: summary.assign(notes=summary["notes"].map(without_folders))}
        sheets |= {name: each.top(most) for name, each in zip(names, self.values(), strict=True)}
        if "one_group_only" in summary and summary["one_group_only"].any():
            sheets[last] = self._stacked([each.one_group_only() for each in self.values()])
        write_workbook(sheets, path)

    def __repr__(self) -> str:
        title = counted(len(self), "ranking") + f" within {self.within}" * bool(self.within)
        each = (f"{heading(name, own)}. {own.summary()}" for name, own in self.items())
        return "\n".join(map(printable, [title, *each, *self.notes]))


def heading(name: Label, ranking: Ranking) -> str:
    """The comparison in words, after its name if that says more."""
    plain = name == f"{ranking.positive} vs {ranking.reference}"
    return f"{name}, " * (not plain) + ranking.target.describe()


def name_of(key: tuple[Label, ...]) -> Label:
    return key[0] if len(key) == 1 else ": ".join(map(str, key))

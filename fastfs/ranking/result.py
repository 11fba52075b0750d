"""`Ranking`: the scores of every feature, and their order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array, FilePath, Label, Names
from fastfs.data.foreign import is_pandas
from fastfs.data.names import as_names
from fastfs.data.scale import Scale
from fastfs.design.design import Design
from fastfs.design.target import Target
from fastfs.errors import InputError, counted, listing, unknown, warn, whole_number
from fastfs.io.output.tables import table_format, write_table
from fastfs.ranking.display import as_html, as_text
from fastfs.ranking.gsea import write_rnk
from fastfs.ranking.score_selection import split_column
from fastfs.ranking.table import ScoreTable
from fastfs.stats.multiple_testing import adjust

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_FEATURES = 10


class UnknownKey(InputError, KeyError):
    """A `KeyError` too, as from any mapping."""

    __str__ = InputError.__str__


@dataclass(frozen=True)
class Provenance:
    """What a result keeps of the data and the call. It holds no values."""

    n_features: int
    #: As the data has them, which may be not at all.
    names: "Names | None"
    symbols: Array | None
    source: str | None
    scale: Scale | None
    options: dict[str, Any]
    #: Sentences on the model, after the comparison.
    adjustments: Sequence[str]
    design: Design


class Ranking:
    """Scores for every feature, and their order.

    ``ranking["t"]`` is a column, in the data's own feature order. A score with a p-value also has
    the columns ``t_p`` (two-sided), ``t_log10p`` (accurate where p underflows) and ``t_q``
    (Benjamini-Hochberg). They are computed when first read. ``n`` counts the samples that each
    feature used.

    A feature that a filter left out is NaN in the columns. It is in neither `order` nor the tables,
    and ``len(ranking)`` does not count it. The filters of `markers` leave its columns as they are.

    Attributes
    ----------
    columns : list of str
        The names of the columns.
    names : ndarray of str
        The features' names, in the order of the columns.
    order : ndarray
        Feature positions, best first. Ties go to the lower position, and NaN comes last. Where
        features differ in their numbers of values, the best has the strongest evidence.
    scores : tuple of str
        The scores that were computed.
    by : str
        The score or p-value that orders the features.
    positive, reference : object
        The classes that were compared, or None.
    model : str
        The comparison, and how each covariate entered, in words.
    source : str or None
        The matrix that was read, such as "X", "raw" or a layer.
    scale : Scale or None
        Counts, or the base of the logarithm, if that is known.
    options : dict
        The settings that produced it.
    notes : list of str
        What was left out or is doubtful.
    features : ndarray or None
        Where each feature lies in the data, if only the best were kept.

    Examples
    --------
    >>> import fastfs
    >>> ranking = fastfs.rank([[5, 1], [3, 2], [4, 3], [4, 6], [6, 8]], [0, 0, 0, 1, 1], scores="t")
    >>> ranking.top(1).index.tolist()
    ['1']
    """

    #: What a feature is called in sentences.
    noun = "feature"

    def __init__(
        self,
        table: ScoreTable,
        target: Target,
        provenance: Provenance,
        notes: Sequence[str],
        places: Array | None = None,
    ) -> None:
        """`places` says where the table's features lie in the data, if a filter left some out."""
        self.table, self._provenance, self._places = table, provenance, places
        self.statistics, self.scores, self.by = table.statistics, tuple(table.statistics), table.by
        self.target, self.features, self.options = target, table.features, provenance.options
        self.source, self.scale = provenance.source, provenance.scale
        self.symbols, self.design = provenance.symbols, provenance.design
        self.notes = list(dict.fromkeys([*target.omission_notes, *notes]))
        #: The columns that `add_column` added or replaced.
        self.added: list[str] = []
        #: The rows of `audit`, once the samples have been audited.
        self.findings: list[tuple[str, str, str]] | None = None

    @property
    def audit(self) -> "pd.DataFrame | None":
        """The samples that look swapped, failed or duplicated: `sample`, `finding`, `evidence`.

        It is empty for a clean study. A result of `rank` has None, until `write_report` has
        audited its data.
        """
        import pandas as pd

        columns = ["sample", "finding", "evidence"]
        return None if self.findings is None else pd.DataFrame(self.findings, columns=columns)

    @property
    def columns(self) -> list[str]:
        return self.table.columns

    @property
    def positive(self) -> Label:
        """The class in which a positive score means higher values; None unless two groups."""
        return self.target.positive

    @property
    def reference(self) -> Label:
        return self.target.reference

    @property
    def model(self) -> str:
        """The comparison, and how each covariate entered, in words."""
        return " ".join([f"{self.target.describe()}.", *self._provenance.adjustments])

    @property
    def leading_score(self) -> str:
        """The score that orders the features, itself or through its p-value."""
        return self.table.leading_score

    @property
    def tests(self) -> list[str]:
        """The scores with p-values, the leading one first. Keyness of single documents has none."""
        scores = [s for s in dict.fromkeys([self.leading_score, *self.scores]) if f"{s}_p" in self]
        return [s for s in scores if np.isnan(self[s]).all() or not np.isnan(self[f"{s}_p"]).all()]

    @property
    def unscored(self) -> Array:
        """A mask of the features for which the leading score is NaN."""
        return np.isnan(self[self.leading_score])

    @cached_property
    def names(self) -> Array:
        return as_names(self._provenance.names, self._provenance.n_features)

    @cached_property
    def order(self) -> Array:
        order = np.argsort(-self.table.merit, kind="stable")[: len(self)]
        return order if self._places is None else self._places[order]

    @property
    def merit(self) -> Array:
        """What `order` sorts on: `strength()` or evidence, negated for a marker that is lower."""
        return self._spread(self.table.merit)

    def __len__(self) -> int:
        return self.table.listed

    def __contains__(self, column: object) -> bool:
        return column in self.columns

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __getitem__(self, column: str) -> Array:
        if column not in self:
            raise UnknownKey(*unknown("column", column, self.columns).args)
        return self._spread(self.table[column])

    def strength(self, score: str | None = None) -> Array:
        """Turn a score so that higher is always better.

        Parameters
        ----------
        score : str, optional
            A score of this ranking, or its ``_p`` column. By default the one that orders it.

        Returns
        -------
        ndarray
            In the data's own feature order.
        """
        if split_column(score or self.by, self.statistics)[0] not in self.scores:
            raise unknown("score of this ranking", score, self.scores)
        return self._spread(self.table.strength(score or self.by))

    def adjusted(self, score: str | None = None, method: str = "bh") -> Array:
        """Correct p-values for multiple testing.

        Parameters
        ----------
        score : str, optional
            A score of this ranking. By default the one that orders it.
        method : {"bh", "by", "holm", "bonferroni", "storey"}
            Benjamini-Hochberg, Benjamini-Yekutieli, two family-wise bounds, or Storey's q-value
            with λ = 0.5.

        Returns
        -------
        ndarray
            In the data's own feature order.

        References
        ----------
        - Benjamini and Hochberg (1995). Controlling the false discovery rate. J R Stat Soc B 57,
          289-300.
        - Benjamini and Yekutieli (2001). The control of the false discovery rate in multiple
          testing under dependency. Ann Stat 29, 1165-1188.
        - Holm (1979). A simple sequentially rejective multiple test procedure. Scand J Stat 6,
          65-70.
        - Storey and Tibshirani (2003). Statistical significance for genomewide studies. PNAS 100,
          9440-9445.
        """
        name = split_column(score or self.by, self.statistics)[0].removesuffix("_p")
        if f"{name}_p" not in self:
            usable = [column[:-2] for column in self.columns if column.endswith("_p")]
            raise InputError(f"There are no p-values for {name!r}, only for [{listing(usable)}].")
        if self.features is None:
            return adjust(self[f"{name}_p"], method)
        if method != "bh":
            raise InputError(f"The method {method!r} needs all features: leave out top.")
        return self[f"{name}_q"]

    def tally(self) -> dict[str, int]:
        """Count the features that were tested, and those found at a false discovery rate of 5%.

        Returns
        -------
        dict
            `tested`; `found`, if a score has p-values; `up` and `down`, if it has a direction;
            `one_group_only`, if missing values left some features without a score.
        """
        counts = {"tested": ~self.unscored}
        for score in self.tests[:1]:
            counts["found"] = found = self[f"{score}_q"] < 0.05
            if effect := self.statistics[score].effect:
                values, none = self[effect[0]], effect[1]
                counts |= {"up": found & (values > none), "down": found & (values < none)}
        if "only_in" in self:
            counts["one_group_only"] = self["only_in"] != ""
        return {name: int(mask.sum()) for name, mask in counts.items()}

    def summary(self) -> str:
        """Say how many features were found at a false discovery rate of 5%, and in which direction.

        Returns
        -------
        str
        """
        counts = self.tally()
        sentence = counted(counts["tested"], self.noun)
        if "found" in counts:
            sentence = f"{counts['found']:,} of {sentence} with q < 0.05"
        if "up" in counts:
            sentence += f": {counts['up']:,} up and {counts['down']:,} down"
        if alone := counts.get("one_group_only"):
            sentence += f". Not tested: {alone:,} in one group only"
        return f"{sentence}."

    def one_group_only(self) -> "pd.DataFrame":
        """Get the features that have values in just one of the groups, and so have no score.

        Returns
        -------
        DataFrame
            Indexed by name, with the group in `only_in`. Those with the most values come first.
        """
        table = self.to_frame()
        alone = table[table["only_in"] != ""] if "only_in" in table else table[:0]
        kept = alone.filter(regex="^(symbol|only_in|n_.*|mean_positive|mean_reference)$")
        values = kept.filter(["n_positive", "n_reference"] if "n_positive" in kept else list(kept))
        return kept.iloc[
            np.argsort(-values.sum(axis=1, numeric_only=True).to_numpy(), kind="stable")
        ]

    def top(self, k: int = 10) -> "pd.DataFrame":
        """Get the best features as a table.

        Parameters
        ----------
        k : int
            How many.

        Returns
        -------
        DataFrame
            Best first, indexed by name.
        """
        import pandas as pd

        best = self.order[: whole_number("k", k)]
        index = pd.Index(self.names[best], dtype=object, name="feature")
        columns = {column: self[column][best] for column in self.columns}
        if self.symbols is not None:
            columns = {"symbol": self.symbols[best], **columns}
        return pd.DataFrame(columns, index)

    def to_frame(self) -> "pd.DataFrame":
        """Get all features as a table.

        Returns
        -------
        DataFrame
            Best first, indexed by name.
        """
        return self.top(len(self))

    def save(self, path: FilePath, top: int | None = None) -> None:
        """Write the table, best first.

        Parameters
        ----------
        path : str or path-like
            Its suffix chooses the format: .tsv, .csv (both also with .gz), .json, .parquet, .xlsx,
            or GSEA's .rnk, which goes by gene symbol where there are symbols. To test gene sets,
            prefer `fastfs.gene_sets`, which allows for their correlation.
        top : int, optional
            Write only so many. By default all, and always for .rnk.
        """
        if top is not None:
            whole_number("top", top)
        if table_format(path, ranking=True) != ".rnk":
            write_table(self.top(len(self) if top is None else top), path)
            return
        if top is not None and top < len(self):
            warn(f"{path} has more than the best {top:,}, because GSEA needs all genes.")
        best, score = self.order, self.leading_score
        signed = self._spread(self.statistics[score].signed_strength(self.table.values))
        symbols = None if self.symbols is None else self.symbols[best]
        write_rnk(path, self.names[best], signed[best], symbols)

    def add_column(self, name: str, values: Any) -> None:
        """Add or replace a column.

        Parameters
        ----------
        name : str
            What to call it.
        values : Series, mapping or array-like
            A Series or mapping is joined by feature name, and features that it lacks get NaN.
            Anything else goes by position, in the data's own feature order.
        """
        if isinstance(values, Mapping) or is_pandas(values, "Series"):
            values = self._joined(name, values)
        if len(values) != (n_features := self._provenance.n_features):
            raise InputError(f"{name!r} has {len(values):,} values for {n_features:,} features.")
        if name in self:
            self.table.parent = None  # Its p-values may no longer be those of its row there.
        self.table.values[name] = self._gathered(np.asarray(values))
        self.added.append(name)

    def add_notes(self, *notes: str) -> None:
        """Add those that it does not have yet."""
        self.notes = list(dict.fromkeys([*self.notes, *notes]))

    def __repr__(self) -> str:
        return as_text(*self._overview(), self.notes)

    def _repr_html_(self) -> str:
        return as_html(*self._overview(), self.notes)

    def _overview(self) -> tuple[str, list[list[str]]]:
        """A title, and the cells of the best few features' scores and q-values."""
        title = f"Ranking of {counted(len(self), 'feature')} by {self.by}, {self.target.describe()}"
        missing = int(self.unscored[self.order].sum())
        wanted = [name + suffix for name in self.scores for suffix in ("", "_q")]
        shown = {name: self[name] for name in (*wanted, "perm_p", "maxt_p") if name in self}
        rows = [
            [self.names[at], *(f"{column[at]:.4g}" for column in shown.values())]
            for at in self.order[:_SHOWN_FEATURES]
        ]
        return title + f"; {missing:,} unscored" * bool(missing), [["feature", *shown], *rows]

    def _spread(self, column: Array) -> Array:
        """A column of the table, among all the data's features."""
        if self._places is None:
            return column
        spread = np.zeros(self._provenance.n_features, column.dtype)
        if column.dtype.kind in "fO":
            spread[:] = np.nan
        spread[self._places] = column
        return spread

    def _gathered(self, column: Array) -> Array:
        return column if self._places is None else column[self._places]

    def _joined(self, name: str, values: Any) -> Any:
        import pandas as pd

        series, n_features = pd.Series(values), len(self.names)
        theirs, numbered = series.index.map(str), series.index.equals(pd.RangeIndex(n_features))
        if len(theirs) == n_features and (theirs == self.names).all():
            return series
        found = pd.Index(self.names).isin(theirs)
        if not found.any():
            if numbered:  # pandas' default numbering is no names.
                return series
            raise InputError(
                f"No name in {name!r} is a feature. It has {listing(theirs, 3)}; the ranking has "
                f"{listing(self.names, 3)}. Pass a plain array to go by position."
            )
        series = series.set_axis(theirs)[theirs.isin(self.names)]
        pairs = pd.DataFrame({"name": series.index, "value": series.array})
        series = series[~pairs.duplicated().to_numpy()]
        if series.index.has_duplicates:
            repeated = listing(series.index[series.index.duplicated()].unique(), 3)
            raise InputError(f"{name!r} has several values for {repeated}.")
        if lacking := np.count_nonzero(~self._gathered(found)):
            self.notes.append(f"{name!r} has no value for {counted(lacking, 'feature')}.")
            warn(self.notes[-1])
        return series.reindex(self.names)

"""What `differential_expression` returns."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastfs._utils.types import Array, Block, FilePath
from fastfs.counts.statistic import CountTest
from fastfs.data.dataset import Dataset
from fastfs.data.scale import Scale
from fastfs.errors import InputError, counted, unknown
from fastfs.io.inputs import as_dataset
from fastfs.io.output.display import printable
from fastfs.io.output.tables import write_table
from fastfs.prepare.views import mapped, per_matrix_row
from fastfs.ranking.result import Ranking, UnknownKey

if TYPE_CHECKING:
    import pandas as pd


class CountRanking(Ranking):
    """The `Ranking` that `differential_expression` returns.

    Its columns have all the data's genes, with NaN for those that were not tested.

    Attributes
    ----------
    kept : ndarray of int
        The positions in the data of the genes that were tested.
    libraries : DataFrame
        For each sample of the fit: its `total` over the genes kept, its normalisation `factor`,
        and their product, the effective `size`.

    Examples
    --------
    >>> import numpy as np, fastfs
    >>> counts = np.random.default_rng(0).poisson([2, 50, 80, 200, 900], (6, 5))
    >>> ranking = fastfs.differential_expression(counts, [0, 0, 0, 1, 1, 1], normalize="none")
    >>> ranking.kept, list(ranking.libraries)
    (array([1, 2, 3, 4]), ['total', 'factor', 'size'])
    """

    def __init__(self, ranking: Ranking, pseudobulk: Dataset | None) -> None:
        """`pseudobulk` has the counts themselves, if they are sums that the caller lacks."""
        vars(self).update(vars(ranking))
        (test,) = self.statistics.values()
        assert isinstance(test, CountTest)
        self.count_model, self.trend, self.pseudobulk = test.libraries, test.trend, pseudobulk

    @property
    def kept(self) -> Array:
        return self.count_model.genes

    @property
    def libraries(self) -> "pd.DataFrame":
        import pandas as pd

        model = self.count_model
        columns = {"total": model.totals, "factor": model.sizes / model.totals, "size": model.sizes}
        return pd.DataFrame(columns, pd.Index(model.sample_names, name="sample"))

    def summary(self) -> str:
        """How many genes were found at a false discovery rate of 5%, and in which direction.

        Returns
        -------
        str
        """
        found = self[f"{self.leading_score}_q"] < 0.05
        sentence = f"{int(found.sum()):,} of {counted(len(self), 'gene')} with q < 0.05"
        if "mean_diff" not in self:
            return f"{sentence}."
        up = self["mean_diff"][found] > 0
        return f"{sentence}: {int(up.sum()):,} up and {int((~up).sum()):,} down."

    def log_cpm(self, counts: Any = None) -> Dataset:
        """The values that were fitted: log2 counts per million.

        Parameters
        ----------
        counts : array, sparse matrix, DataFrame, AnnData, path or Dataset, optional
            The counts that were tested. With `replicate` they are not needed.

        Returns
        -------
        Dataset
            A lazy view, in the data's own positions. Samples and genes that the fit left out are
            missing: ``take_features(ranking.kept)`` has only the genes that were tested.
        """
        model = self.count_model
        if self.pseudobulk is not None:
            counts = self.pseudobulk
        elif counts is not None:
            counts = as_dataset(counts)
        if counts is None or counts.shape != model.shape:
            raise InputError(
                f"Pass the same counts as to differential_expression: {model.shape[0]:,} samples "
                f"× {model.shape[1]:,} genes."
            )
        sizes = np.full(model.shape[0], np.nan)
        sizes[model.samples] = model.sizes
        millions = np.full(model.shape[1], np.nan)
        millions[model.genes] = 1e6
        log = partial(_log_cpm, per_matrix_row(sizes, counts, np.nan), millions)
        return mapped(counts, log).with_scale(Scale("log", 2, 0))


def _log_cpm(sizes: Array, millions: Array, block: Block, rows: slice, genes: slice) -> Array:
    shares = np.add(block, 0.5, dtype=np.float64) / (sizes[rows, None] + 1)
    return np.asarray(np.log2(shares * millions[genes]))


class RankingsWithin(Mapping[Any, CountRanking]):
    """A ranking for each value of the annotation `within`, such as each cell type.

    Attributes
    ----------
    within : str
        The annotation's name.
    skipped : dict
        The values that could not be tested, each with the reason.
    notes : list of str
        What was left out or is doubtful.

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
        rankings: dict[Any, CountRanking],
        within: str,
        skipped: dict[Any, str],
        notes: list[str],
    ) -> None:
        self._rankings, self.within, self.skipped, self.notes = rankings, within, skipped, notes

    def __getitem__(self, value: Any) -> CountRanking:
        if value in self.skipped:
            raise UnknownKey(f"{str(value)!r} was skipped: {self.skipped[value]}")
        if value not in self._rankings:
            raise UnknownKey(*unknown(f"value of {self.within}", value, self._rankings).args)
        return self._rankings[value]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._rankings)

    def __len__(self) -> int:
        return len(self._rankings)

    def top(self, k: int = 10) -> "pd.DataFrame":
        """The best genes of every ranking in one table.

        Parameters
        ----------
        k : int, default 10
            How many of each.

        Returns
        -------
        DataFrame
            Indexed by gene. The first column is named by `within`.
        """
        import pandas as pd

        frames = {value: ranking.top(k) for value, ranking in self.items()}
        for value, frame in frames.items():
            frame.insert(0, self.within + "_" * (self.within in frame), value)
        return pd.concat(frames.values())

    def to_frame(self) -> "pd.DataFrame":
        """All genes of every ranking in one table.

        Returns
        -------
        DataFrame
            As from `top`.
        """
        return self.top(max(map(len, self.values())))

    def save(self, path: FilePath) -> None:
        """Write `to_frame()`.

        Parameters
        ----------
        path : path
            Its suffix chooses the format: .tsv, .csv, .json, .parquet or .xlsx.
        """
        write_table(self.to_frame(), path)

    def __repr__(self) -> str:
        each = (f"{key}, {own.target.describe()}. {own.summary()}" for key, own in self.items())
        lines = [f"Differential expression within {self.within}", *each, *self.notes]
        return "\n".join(map(printable, lines))

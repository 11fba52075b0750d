"""What `differential_expression` returns."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from fastfs._utils.types import Array, Block, Data
from fastfs.counts.libraries import log_cpm
from fastfs.counts.statistic import CountTest
from fastfs.data.dataset import Dataset
from fastfs.data.scale import Scale
from fastfs.errors import InputError
from fastfs.io.inputs import as_dataset
from fastfs.prepare.views import mapped, per_matrix_row
from fastfs.ranking.rankings import Rankings
from fastfs.ranking.result import Ranking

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

    noun = "gene"

    def __init__(self, ranking: Ranking, pseudobulk: Dataset | None) -> None:
        """`pseudobulk` has the counts themselves, if they are sums that the caller lacks."""
        vars(self).update(vars(ranking))
        (test,) = self.statistics.values()
        assert isinstance(test, CountTest)
        self.count_model, self.trend, self.pseudobulk = test.libraries, test.trend, pseudobulk
        #: After `within`, a mask of its own samples among all.
        self.inside: Array | None = None

    @property
    def kept(self) -> Array:
        return self.count_model.genes

    @property
    def libraries(self) -> "pd.DataFrame":
        import pandas as pd

        model = self.count_model
        columns = {"total": model.totals, "factor": model.sizes / model.totals, "size": model.sizes}
        return pd.DataFrame(columns, pd.Index(model.sample_names, name="sample"))

    def log_cpm(self, counts: Data | None = None) -> Dataset:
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
            if self.inside is not None and len(self.inside) == counts.shape[0]:
                counts = counts.take_samples(self.inside)
        if counts is None or counts.shape != model.shape:
            raise InputError(
                f"Pass the same counts as to differential_expression: {model.shape[0]:,} samples "
                f"× {model.shape[1]:,} genes."
            )
        sizes = np.full(model.shape[0], np.nan)
        sizes[model.samples] = model.sizes
        kept = np.isin(np.arange(model.shape[1]), model.genes)
        log = partial(_log_cpm, per_matrix_row(sizes, counts, np.nan), kept)
        return mapped(counts, log).with_scale(Scale("log", 2, 0))


def _log_cpm(sizes: Array, kept: Array, block: Block, rows: slice, genes: slice) -> Array:
    return log_cpm(np.where(kept[genes], block, np.float64("nan")), sizes[rows, None])


#: What `within` returns, under its released name.
RankingsWithin = Rankings

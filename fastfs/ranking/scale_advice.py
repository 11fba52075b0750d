"""A warning where the user's own matrix, which is scored as given, looks like raw measurements."""

import numpy as np

from fastfs.data.scale import sample_values
from fastfs.errors import warn
from fastfs.ranking.analysis import Analysis

#: A bulk study has at most so many samples, and any study at least so many genes.
_MOST_SAMPLES, _FEWEST_GENES = 1000, 20
_AS_GIVEN = 'If they are meant as they are, say so with normalize="none" (--normalize none).'


def advise_on_scale(analysis: Analysis) -> None:
    """Warn of what looks like reads or intensities, but not of words, pixels or genotypes."""
    dataset, statistics = analysis.dataset, analysis.statistics.values()
    matrix, (samples, genes) = dataset.matrix, dataset.shape
    if dataset.scale is not None or matrix.sparse or genes < _FEWEST_GENES:
        return
    bulk = samples <= min(genes, _MOST_SAMPLES) and not all(s.presence_only for s in statistics)
    pooled = any(each.pools_features for each in statistics)
    if matrix.resident:  # Most arrays leave here, within microseconds.
        first = matrix.read(slice(0, 1), slice(0, _FEWEST_GENES))
        bulk, pooled = bulk and not (first > np.floor(first)).any(), pooled and (first > 30).any()
    if not (bulk or pooled):
        return
    values = sample_values(matrix, dataset.rows, analysis.resources.memory)
    if not values.size or values.min() < 0:
        return
    whole = (values == np.floor(values)).all() and np.count_nonzero(values) > values.size / 4
    if bulk and whole and values.max() >= max(100, 3 * values.mean()):
        warn(
            "The values look like raw counts, in which sequencing depth passes for an effect. For "
            "RNA-seq use differential_expression (fastfs de), or first take "
            f'transform(data, "log-cpm") (--transform log-cpm, with a filter). {_AS_GIVEN}'
        )
    elif pooled and values.max() >= max(1000, 10 * values.mean()):
        warn(
            f"The values reach {values.max():,.0f}, as raw intensities do. The moderated tests "
            f'need logarithms: first take transform(data, "log2") (--transform log2). {_AS_GIVEN}'
        )

"""Two things that make voom's pooled variance too small, and when a study has them.

Zeros that the design fits exactly are no replicates (Lun and Smyth 2017), and classes of unlike
variance need a trend each (You et al. 2023). A study without these keeps limma's numbers.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastfs._utils.types import Array
from fastfs.counts.libraries import leverages
from fastfs.design.design import Design
from fastfs.design.linear_model import LinearModel
from fastfs.stats.lowess import lowess

#: A curve's knots and levels.
Curve = tuple[Array, Array]

#: Silent groups are a trouble of the study if this share of its genes has one.
_WIDESPREAD = 0.01
#: Otherwise they are of a gene that is silent in most samples, and in at least so many.
_FEWEST_SILENT = 7
#: A class's typical variance is known from so many genes, with so many df each.
_FEWEST_GENES, _FEWEST_DF, _MOST_CLASSES = 500, 1.5, 32
#: Classes get their own trends if their variances are so many times apart, and if that of some
#: difference between two is so many times what pooling would make it.
_UNLIKE, _UNDERSTATED = 3, 1.3


def classes_of(design: Design, model: LinearModel) -> Array:
    """Each observation's class, or 0 for all if they are too many to tell apart."""
    return design.grouping.codes[model.rows] * (1 < len(design.target.groups) <= _MOST_CLASSES)


@dataclass(frozen=True)
class Silence:
    """Finds the groups that have no read of a gene: levels of factors, and third classes."""

    #: For each factor: the observations level by level, and each level's size.
    factors: tuple[tuple[Array, Array], ...]
    #: A gene counts if it is silent in so many observations.
    fewest: int
    #: The observations that are taken for silent in every gene.
    always: Array

    @classmethod
    def of(cls, design: Design, model: LinearModel, fewest: int, curves: tuple[Curve, ...]) -> Self:
        classes = [design.grouping.codes[model.rows]] * (len(design.target.groups) > 2)
        factors = [*model.factors, *classes] * (fewest < len(model.rows))
        levels = tuple((codes.argsort(), np.bincount(codes)) for codes in factors)
        return cls(levels, fewest, quiet_bystanders(design, model, curves))

    def find(self, counts: Array, rows: Array) -> tuple[Array, Array]:
        """The genes of `[row, gene]` that count, and `[observation, such gene]` of where."""
        suspects = np.full(counts.shape[1], self.always.any())
        for order, sizes in self.factors:
            ends = sizes.cumsum()[sizes > 1]
            last, before = (counts[rows[order[ends - back]]] for back in (1, 2))
            suspects |= ((last == 0) & (before == 0)).any(axis=0)
        genes = np.flatnonzero(suspects)
        seen, silent = counts[:, genes][rows] > 0, np.zeros((len(rows), len(genes)), bool)
        for order, sizes in self.factors * bool(len(genes)):
            heard = np.logical_or.reduceat(seen[order], sizes.cumsum() - sizes)
            silent[order] |= (~heard & (sizes > 1)[:, None]).repeat(sizes, axis=0)
        silent = (silent & (silent.sum(axis=0) >= self.fewest)) | self.always[:, None]
        enough = silent.any(axis=0)
        return genes[enough], silent[:, enough]


def fewest_silent(silent: Array, observations: int) -> int:
    """The `fewest` of `Silence`, given each gene's. It is all observations if no gene counts."""
    if np.mean(silent > 0) >= _WIDESPREAD:
        return 1
    fewest = max(observations // 2 + 1, _FEWEST_SILENT)
    return fewest if silent.max() >= fewest else observations


def class_curves(
    model: LinearModel, classes: Array, means: Array, squares: Array, pooled: Curve
) -> tuple[Curve, ...]:
    """A trend for each class, or none if `pooled` will do. The arrays are `[class, gene]`."""
    from scipy.special import poch

    def shortfall(df: Array) -> Array:
        """The mean root of a standard deviation on so many df, if the true one is 1."""
        return np.asarray(poch(df / 2, 0.25) * (2 / df) ** 0.25)

    df = np.bincount(classes, 1 - leverages(model))
    expressed = means > 0
    known = np.flatnonzero((df >= _FEWEST_DF) & (expressed.sum(axis=1) >= _FEWEST_GENES))
    if len(known) < 2:
        return ()
    points, variances = {}, np.ones(len(df))
    for code in map(int, known):
        x, spread = means[code, expressed[code]], squares[code, expressed[code]] / df[code]
        points[code] = x, np.sqrt(np.sqrt(spread)) * shortfall(df.sum()) / shortfall(df[code])
        variances[code] = np.mean(points[code][1] / np.interp(x, *pooled)) ** 4
    variances, parts = variances[known], 1 / np.bincount(classes)[known]
    variances /= np.average(variances, weights=df[known])
    pairs = np.add.outer(*[variances * parts] * 2) / np.add.outer(parts, parts)
    understated = pairs[np.triu_indices(len(known), 1)].max() > _UNDERSTATED
    if not understated or variances.max() < _UNLIKE * variances.min():
        return ()
    curves = {code: lowess(*own) for code, own in points.items()}
    # Replicates that are copies would get all the weight.
    floored = {c: (x, np.maximum(y, np.interp(x, *pooled) / 10)) for c, (x, y) in curves.items()}
    return tuple(floored.get(code, pooled) for code in range(len(df)))


def quiet_bystanders(design: Design, model: LinearModel, curves: tuple[Curve, ...]) -> Array:
    """The observations of classes outside the comparison that have under half its variance.

    Even with their own trend, they would hide which genes are the noisy ones of the others.
    """
    shares, classes = design.target.shares, classes_of(design, model)
    if not curves or shares is None or design.donors:
        return np.zeros(len(classes), bool)
    knots = np.concatenate([knots for knots, _ in curves])
    variances = np.array([np.interp(knots, *curve).mean() ** 4 for curve in curves])
    quiet = ~shares.any(axis=0) & (2 * variances < (shares @ variances).mean())
    df = np.count_nonzero(~quiet[classes]) - model.rank + quiet.sum()
    return np.asarray(quiet[classes] & (df >= _FEWEST_DF))

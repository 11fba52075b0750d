"""Samples that lie among another class, in a study whose classes are otherwise well apart."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from fastfs._utils.types import Array
from fastfs.design.linear_model import LinearModel

#: A sample, the class that it lies in, how far along the way to it, and how far the others stray.
Swap = tuple[int, int, float, float]

#: A swapped sample is at least so far along the way, and so many times as far as the others stray.
_LEAST_WAY, _LEAST_STRAYS = 0.7, 4.0
#: Past so many terms and classes, the fit would cost more than the analysis.
_MOST_TERMS = 100
_FEW_SAMPLES = 10
#: The degrees of freedom of the typical variance in a gene's own, and the t² of a strong gene.
_PRIOR_DF, _STRONG = 4, 16
#: Fewer strong genes could be those of sex, or of a genotype, which a class may share by chance.
_FEWEST_STRONG = 20


def swaps(values: Array, codes: Array, model: LinearModel) -> list[Swap]:
    """`values` and `codes` are by the model's observations."""
    classes, whole = codes.max() + 1, model.bounds[[0, -1]]
    if classes + len(model.terms) > _MOST_TERMS:
        return []
    terms = model.terms[: len(model.terms) - model.tested].T
    first_of_class = np.unique(codes, return_index=True)[1][codes]
    covariates = terms[:, (terms != terms[first_of_class]).any(axis=0)]
    of_classes = (model.levels == model.levels[first_of_class]).all()
    levels = [whole if of_classes else model.bounds]
    # Within its pair, a wrong sample cannot be told from its partner. Among all samples it can.
    if not of_classes and np.median(np.diff(model.bounds)) <= classes:
        levels.insert(0, whole)
    for bounds in levels:
        centred = _centred(values, bounds)
        tried = _relabellings(_LeftOut(centred, codes, covariates, bounds))
        fits = (_LeftOut(centred, mended, covariates, bounds) for mended in tried)
        if found := [each for fit in fits if (each := list(_confirmed(fit, codes)))]:
            return min(found, key=lambda each: max(stray for *_, stray in each))
    return []


def _relabellings(fit: "_LeftOut") -> Iterator[Array]:
    """The labels with all samples moved that are nearer another class, or the worst two, or one."""
    codes, rivals = fit.codes, fit.rivals()
    ways = np.nan_to_num(fit.ways(rivals)[0])
    suspects, most = int(np.count_nonzero(ways > 0.5)), max(2, len(codes) // 4)
    if not 0 < suspects <= max(_FEW_SAMPLES, most):  # All is well, or the classes are not apart.
        return
    worst = np.argsort(-ways).tolist()
    moves = {tuple(sorted(worst[:n])) for n in (1, 2, suspects) if n <= min(suspects, most)}
    if len(codes) <= _FEW_SAMPLES:  # A trade spoils the means so much that any two may be it.
        moves |= {(i, j) for i, j in combinations(range(len(codes)), 2) if rivals[i] == codes[j]}
    for moved in map(list, sorted(moves)):
        mended = codes.copy()
        mended[moved] = rivals[moved]
        if mended.max() == codes.max():
            yield mended


def _confirmed(fit: "_LeftOut", codes: Array) -> Iterator[Swap]:
    """The moved samples that lie in their new class, while the others keep close to theirs."""
    mended, suspects = fit.codes, fit.codes != codes
    for own, other in sorted(set(zip(codes[suspects], mended[suspects], strict=True))):
        joined = mended == other
        moved, left, peers = joined & (codes == own), mended == own, joined & (codes == other)
        if min(left.sum(), peers.sum()) < 2:
            continue
        ways, strong = fit.ways(np.where(joined, own, other))
        ways = np.where(joined, 1 - ways, ways) - ways[left].mean()
        if not (gap := ways[peers].mean()) > 0.5 or strong[moved].min() < _FEWEST_STRONG:
            continue
        strays = np.r_[ways[left], ways[peers] - gap] / gap
        stray = np.sqrt(strays @ strays / (len(strays) - 2))
        for sample in np.flatnonzero(
            moved & (ways / gap >= max(_LEAST_WAY, _LEAST_STRAYS * stray))
        ):
            yield int(sample), other, ways[sample] / gap, stray


class _LeftOut:
    """For each sample, the least-squares fit of the classes' means to all other samples."""

    def __init__(self, values: Array, codes: Array, covariates: Array, bounds: Array) -> None:
        classes, sizes = codes.max() + 1, np.diff(bounds)
        terms = _centred(np.c_[np.eye(classes)[codes], covariates], bounds)
        terms[:, classes:] /= np.maximum(np.linalg.norm(terms[:, classes:], axis=0), 1e-300)
        solver = np.linalg.pinv(terms, 1e-8)
        free = 1 - np.einsum("ij,ji->i", terms, solver) - (1 / sizes).repeat(sizes)
        fitted = solver @ values
        residuals = values - terms @ fitted
        self.codes, self.means, self.solver = codes, fitted[:classes], solver[:classes]
        #: Each sample less what the others predict, or NaN if they cannot.
        self.errors = residuals / np.where(free > 1e-6, free, np.nan)[:, None]
        squares, df = np.einsum("ij,ij->j", residuals, residuals), free.sum()
        prior = _PRIOR_DF * squares.mean() / max(df, 1) + 1e-12
        self.variances = (squares + prior - residuals * self.errors) / (df - 1 + _PRIOR_DF)

    def rivals(self) -> Array:
        """The nearest class to each sample, apart from its own."""
        near = 2 * (self.errors + self.means[self.codes]) @ self.means.T
        near -= np.square(self.means).sum(axis=1)
        near[np.arange(len(near)), self.codes] = -np.inf
        return np.asarray(np.nan_to_num(near).argmax(axis=1))

    def ways(self, others: Array) -> tuple[Array, Array]:
        """Where each sample lies, from 0 at its own class to 1 at the other that is given for it.

        Genes count by how well they tell the two apart, which the sample has no say in. With
        the places come the numbers of strong genes.
        """
        own, samples = self.codes, np.arange(len(others))
        pull = self.solver[others, samples] - self.solver[own, samples]
        products = self.solver @ self.solver.T
        unscaled = products[own, own] + products[others, others] - 2 * products[own, others]
        apart = self.means[others] - self.means[own] - pull[:, None] * self.errors
        squares, bar = np.square(apart), _STRONG * unscaled[:, None] * self.variances
        weights = apart * squares / np.square(squares + bar)  # No gene counts for more than 1.
        along, length = (np.einsum("ij,ij->i", weights, each) for each in (self.errors, apart))
        return along / length, np.count_nonzero(squares > bar, axis=1)


def _centred(values: Array, bounds: Array) -> Array:
    """Less the mean of each level of the absorbed factor."""
    sizes = np.diff(bounds)
    means = np.add.reduceat(values, bounds[:-1]) / sizes[:, None]
    return np.asarray(values - means.repeat(sizes, axis=0))

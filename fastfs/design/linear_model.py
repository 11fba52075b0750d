"""`LinearModel`: the model matrix, factorised once for all features."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array
from fastfs.data.blocks import frozen
from fastfs.design.covariates import Covariate
from fastfs.errors import InputError

#: Limits on the terms that are not absorbed, and on those times the samples.
_MOST_TERMS, _MOST_CELLS = 2000, 1 << 29
#: A share of a term of length 1 that is only rounding error.
_NO_SHARE = 1e-6


@dataclass(frozen=True, eq=False)
class LinearModel:
    """The intercept and the largest factor take no terms: their levels' means are subtracted."""

    #: The matrix row of each observation, and its level of the absorbed factor, ascending.
    rows: Array
    levels: Array
    #: False for a model without an intercept, which has one level and subtracts nothing.
    centred: bool
    weights: Array
    #: `[term, observation]`, none of them aliased. The last `tested` are the hypothesis.
    terms: Array
    tested: int
    #: `[observation, term]`: the terms, centred and made orthonormal one after another.
    basis: Array
    #: The norm of the last term's residual on the others: the last diagonal entry of R in QR.
    length: float
    #: For each factor among the covariates, each observation's level.
    factors: tuple[Array, ...]

    @cached_property
    def bounds(self) -> Array:
        """Where each level starts among the observations, and where the last one ends."""
        return frozen(np.append(0, np.bincount(self.levels).cumsum()), np.int64)

    @cached_property
    def level_weights(self) -> Array:
        return frozen(np.bincount(self.levels, self.weights))

    @property
    def rank(self) -> int:
        return len(self.terms) + self.centred * (len(self.bounds) - 1)

    def matrix(self) -> tuple[Array, Array]:
        """The rows, ascending, and the plain `[row, term]` matrix of full rank, tested last."""
        order = np.argsort(self.rows)
        indicators = self.levels[:, None] == np.arange(self.rank - len(self.terms))
        return self.rows[order], np.hstack([indicators, self.terms.T])[order]


def factorise(
    covariates: Sequence[Covariate],
    tested: Array,
    samples: Array,
    rows: Array,
    weights: Array,
    *,
    intercept: bool = True,
) -> LinearModel:
    """`tested` is `[term, observation]`. The model leaves out what is aliased, even of those.

    The observations are the dataset's `samples`, which lie in the matrix's `rows`.
    """
    return _factorise(covariates, tested, samples, rows, weights, intercept)[0]


def confounders(
    covariates: Sequence[Covariate], tested: Array, samples: Array, weights: Array, intercept: bool
) -> list[Covariate]:
    """The covariates that make up the tested terms which `factorise` leaves out."""
    places = np.arange(len(samples))
    model, absorbed, owners = _factorise(covariates, tested, samples, places, weights, intercept)
    shares, rest = _decomposed(model, tested)
    found = {id(each) for each, share in zip(owners, shares, strict=False) if share > _NO_SHARE}
    if np.linalg.norm(rest - rest.mean()) > _NO_SHARE:
        found.add(id(absorbed))
    return [each for each in covariates if id(each) in found]


def shared_with(factor: Covariate, covariates: Sequence[Covariate], samples: Array) -> Array:
    """A term that is both a sum of the covariates' terms, and the same within each level."""
    terms = np.concatenate([each.terms(samples) for each in covariates])
    model = factorise([factor], terms, samples, np.arange(len(samples)), np.ones(len(samples)))
    return _decomposed(model, terms)[1][None]


def _decomposed(model: LinearModel, terms: Array) -> tuple[Array, Array]:
    """A random blend of `terms`, as a sum of the model's terms and of what its levels absorb.

    It gives the length of each term's share, and the rest. The model's rows are places in `terms`.
    """
    terms = terms - model.centred * np.median(terms, axis=1, keepdims=True)
    lengths = np.linalg.norm(terms, axis=1)
    blend = np.random.default_rng(0).uniform(1, 2, len(terms)) / np.where(lengths, lengths, 1)
    rest, shares = (blend @ terms)[model.rows], np.empty(len(model.terms))
    for place in reversed(range(len(shares))):
        term, direction = model.terms[place], model.basis[:, place] * model.weights
        share = term * (direction @ rest / (direction @ term))
        rest -= share
        shares[place] = np.linalg.norm(share)
    return shares, rest[np.argsort(model.rows)]


def _factorise(
    covariates: Sequence[Covariate],
    tested: Array,
    samples: Array,
    rows: Array,
    weights: Array,
    intercept: bool,
) -> tuple[LinearModel, Covariate | None, list[Covariate]]:
    """The model, the factor that it absorbs, and the covariate of each term that is not tested."""
    from fastfs_kernels.models.fits import ALIASED  # Numba is slow to load.

    factors = [each for each in covariates if intercept and each.levels(samples) is not None]
    largest = max(factors, key=lambda each: each.width(samples), default=None)
    others = [each for each in covariates if each is not largest]
    check_size({each.name: each.width(samples) for each in others}, len(samples))
    levels = None if largest is None else largest.levels(samples)
    levels = np.zeros(len(samples), np.int32) if levels is None else levels
    order = np.argsort(levels, kind="stable")
    levels, weights = frozen(levels[order], np.int32), frozen(weights[order], np.float64)

    terms = np.concatenate([*(each.terms(samples[order]) for each in others), tested[:, order]])
    if intercept:  # The offset of a date, say, must not count in its length.
        terms -= np.median(terms, axis=1, keepdims=True)
    roots, level_weights = np.sqrt(weights), np.bincount(levels, weights)
    basis, kept, length = np.empty_like(terms), list[int](), 0.0
    for place, term in enumerate(terms):
        vector, earlier = term * roots, basis[: len(kept)]
        before = np.linalg.norm(vector)
        for _ in range(2):  # Twice, or rounding leaves some of each behind.
            if intercept:
                vector -= roots * (np.bincount(levels, vector * roots) / level_weights)[levels]
            vector -= (earlier @ vector) @ earlier
        if (after := float(np.linalg.norm(vector))) > ALIASED * before:
            basis[len(kept)], length = vector / after, after
            kept.append(place)
    basis /= roots
    owners = [each for each in others for _ in range(each.width(samples))]
    model = LinearModel(
        frozen(rows[order], np.int64),
        levels,
        intercept,
        weights,
        frozen(terms if len(kept) == len(terms) else terms[kept]),
        sum(place >= len(terms) - len(tested) for place in kept),
        frozen(np.ascontiguousarray(basis[: len(kept)].T)),
        length,
        tuple(codes for each in factors if (codes := each.levels(samples[order])) is not None),
    )
    return model, largest, [owners[place] for place in kept if place < len(owners)]


def check_size(widths: dict[str, int], samples: int) -> None:
    """Refuse terms before they are made."""
    for name, width in widths.items():
        if width >= _MOST_TERMS or width * samples > _MOST_CELLS:
            raise InputError(
                f"{name} has {width + 1:,} levels in {samples:,} samples. Only a linear model's "
                "covariate with the most levels may be this large. Other factors may have at most "
                f"{_MOST_TERMS:,} levels, and {_MOST_CELLS:,} levels × samples. If they are "
                "measurements, pass them as numbers, or as I(name)."
            )

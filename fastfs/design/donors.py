"""Donors with several samples, and whether a model needs a random intercept for them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Covariates
from fastfs.data.categories import Categories
from fastfs.data.dataset import Dataset
from fastfs.data.per_sample import per_sample
from fastfs.design.covariates import Covariate, named_covariates
from fastfs.design.linear_model import LinearModel, factorise
from fastfs.errors import InputError

#: Each feature's fit takes their cube, and no factor can be absorbed.
_MOST_TERMS = 300


def read_factor(columns: Covariates, dataset: Dataset, argument: str) -> Categories:
    """The donors or the batches. Several columns name one together."""
    named, codes = named_covariates(columns, dataset), np.zeros(dataset.shape[0], np.int64)
    if not named:
        raise InputError(f"{argument} is empty. Name its column.")
    for values in named.values():
        own = Categories.of(per_sample(values, dataset, argument), argument).codes
        joined = np.unique(codes * len(codes) + own, return_inverse=True)[1]
        codes = np.where((codes < 0) | (own < 0), -1, joined)
    return Categories([], codes, argument if list(named) == ["covariate"] else ", ".join(named))


@dataclass(frozen=True, eq=False)
class Donors:
    factor: Covariate
    #: The donor of each of the model's observations, from 0 without gaps.
    codes: Array
    #: The model with the donors as fixed terms, if it can test the hypothesis. Its rows are places
    #: among the observations.
    fixed: LinearModel | None
    #: The df that the model leaves within the donors, and between them.
    within_df: int
    between_df: int

    @classmethod
    def of(cls, factor: Covariate, model: LinearModel, samples: Array) -> Self:
        """`samples` are the model's observations, in its order."""
        codes, rest = factor.levels(samples), (samples, np.arange(len(samples)), model.weights)
        assert codes is not None
        terms = model.matrix()[1][np.argsort(np.argsort(model.rows))].T
        fixed = factorise([factor], terms, *rest)
        untested = factorise([factor], terms[: len(terms) - model.tested], *rest)
        within = fixed.rank - untested.rank == model.tested
        usable = replace(fixed, tested=model.tested) if within else None
        return cls(factor, codes, usable, len(samples) - fixed.rank, fixed.rank - model.rank)

    def describe(self) -> str:
        return (
            f"Each feature has a random intercept for {self.factor.name} "
            f"({self.codes.max() + 1:,} levels), fitted by REML, with Satterthwaite's df."
        )


def random_intercept(
    factor: Covariate, covariates: list[Covariate], model: LinearModel, samples: Array, subject: str
) -> tuple[Donors | None, tuple[str, ...]]:
    """None where the model needs none, and any note. `subject` is what the model tests."""
    codes = factor.levels(samples)
    for levels in (each.levels(samples) for each in covariates):
        if levels is not None and np.unique([levels, codes], axis=1).shape[1] == levels.max() + 1:
            return None, ()  # Each level lies in one donor, so the donors are fixed terms.
    if model.rank > _MOST_TERMS:
        widest = max(covariates, key=lambda each: each.width(samples), default=None)
        large = widest.name if widest and 2 * widest.width(samples) > model.rank else subject
        raise InputError(
            f"A model with a random intercept may have {_MOST_TERMS} terms, and with {large} this "
            f"one has {model.rank:,}."
        )
    donors = Donors.of(factor, model, samples)
    if not donors.between_df and not donors.fixed:
        raise InputError(
            f"{subject[0].upper()}{subject[1:]} cannot be tested: it differs between the "
            f"{donors.codes.max() + 1:,} levels of {factor.name!r}, and the model leaves none of "
            "them as a replicate. It needs more donors, or fewer terms that differ between them."
        )
    if donors.between_df and not donors.within_df:
        return None, (
            f"The model's terms take up all differences within {factor.name!r}, so too few samples "
            "are repeated for a random intercept.",
        )
    return donors if donors.between_df else None, ()

"""Each feature's linear model: what t, F, r and the moderated tests are made from."""

from typing import NamedTuple, Protocol

import numpy as np

from fastfs._utils.types import Array
from fastfs_kernels.models import fits


class Fit(NamedTuple):
    """Each feature's least-squares fit.

    `effect` is the tested coefficient, `unscaled_variance` its variance at unit noise, and
    `explained` and `residual` are sums of squares. `flaws` has the codes of the `fits` kernels.
    """

    n: Array
    average: Array
    effect: Array
    unscaled_variance: Array
    explained: Array
    explained_df: Array
    residual: Array
    residual_df: Array
    t: Array
    flaws: Array

    @property
    def fit(self) -> "Fit":
        """A fit is a `Fitted` part too."""
        return self


class Fitted(Protocol):
    """A part from which each feature's fit follows."""

    @property
    def fit(self) -> Fit: ...

    @property
    def n(self) -> Array:
        return self.fit.n

    @property
    def effect(self) -> Array:
        return self.fit.effect


def flagged_fit(fields: Array) -> Fit:
    t, flaws = np.empty(fields.shape[1]), np.empty(fields.shape[1], np.int8)
    fits.flag_fits(fields, t, flaws)
    return Fit._make((*fields, t, flaws))

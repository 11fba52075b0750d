"""A model of survival times, and how well it orders them."""

from typing import Self

import numpy as np
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, RegressorMixin

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import to_dense
from fastfs.errors import InputError

#: How many pairs of samples are compared at a time.
_PAIRS = 1 << 22


def concordance(model: BaseEstimator, X: Block, y: Array) -> float:
    """Harrell's C: of the pairs whose order is known, the share that the predicted risks order.

    A sample that is censored at the time of an event outlived it. Equal risks count a half.
    """
    risks, events, times = np.ravel(model.predict(X)), y["event"], y["time"]
    agreeing, pairs = 0.0, 0
    for own in np.array_split(np.flatnonzero(events), 1 + events.sum() * len(y) // _PAIRS):
        outlived = (times > times[own, None]) | ((times == times[own, None]) & ~events)
        agreeing += (np.sign(risks[own, None] - risks)[outlived] + 1).sum() / 2
        pairs += int(outlived.sum())
    return agreeing / pairs if pairs else np.nan


def held_out_loss(risks: Array, y: Array) -> float:
    """Minus the log partial likelihood for each event, less that of equal risks."""
    loss = _PartialLikelihood(y)
    return (loss(risks)[0] - loss(0 * risks)[0]) / max(int(y["event"].sum()), 1)


class _PartialLikelihood:
    """Minus its logarithm, with Breslow's ties, and the slope of that in each sample's risk."""

    def __init__(self, y: Array) -> None:
        self.order = np.argsort(-y["time"], kind="stable")
        self.events, times = y["event"][self.order], -y["time"][self.order]
        self.last_at_risk = times.searchsorted(times, "right")[self.events] - 1

    def __call__(self, risks: Array) -> tuple[float, Array]:
        risks, slopes = risks[self.order], np.empty(len(risks))
        at_risk = np.logaddexp.accumulate(risks)[self.last_at_risk]
        hazards = np.full(len(risks), -np.inf)
        np.logaddexp.at(hazards, self.last_at_risk, -at_risk)
        expected = np.exp(risks + np.logaddexp.accumulate(hazards[::-1])[::-1])
        slopes[self.order] = expected - self.events
        return float((at_risk - risks[self.events]).sum()), slopes


class RidgeCox(RegressorMixin, BaseEstimator):
    """Cox's model with Breslow's ties, and a penalty of half the squared coefficients."""

    def fit(self, X: Block, y: Array) -> Self:
        if y.dtype.names is None:
            raise InputError('The estimator "cox" needs survival: give event (--event).')
        values = to_dense(X)
        partial_likelihood = _PartialLikelihood(y)

        def loss(coefficients: Array) -> tuple[float, Array]:
            value, slopes = partial_likelihood(values @ coefficients)
            return value + coefficients @ coefficients / 2, slopes @ values + coefficients

        start = np.zeros(values.shape[1])
        self.coef_ = minimize(loss, start, jac=True, method="L-BFGS-B").x if len(start) else start
        return self

    def predict(self, X: Block) -> Array:
        """The log relative hazard: higher means an earlier event."""
        return np.asarray(X @ self.coef_)

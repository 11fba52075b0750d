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


class RidgeCox(RegressorMixin, BaseEstimator):
    """Cox's model with Breslow's ties, and a penalty of half the squared coefficients."""

    def fit(self, X: Block, y: Array) -> Self:
        if y.dtype.names is None:
            raise InputError('The estimator "cox" needs survival: give event (--event).')
        order = np.argsort(-y["time"], kind="stable")
        values, events, times = to_dense(X)[order], y["event"][order], -y["time"][order]
        last_at_risk = times.searchsorted(times, "right")[events] - 1

        def loss(coefficients: Array) -> tuple[float, Array]:
            risks = values @ coefficients
            at_risk = np.logaddexp.accumulate(risks)[last_at_risk]
            hazards = np.full(len(risks), -np.inf)
            np.logaddexp.at(hazards, last_at_risk, -at_risk)
            expected = np.exp(risks + np.logaddexp.accumulate(hazards[::-1])[::-1])
            value = (at_risk - risks[events]).sum() + coefficients @ coefficients / 2
            return value, (expected - events) @ values + coefficients

        self.coef_ = minimize(loss, np.zeros(values.shape[1]), jac=True, method="L-BFGS-B").x
        return self

    def predict(self, X: Block) -> Array:
        """The log relative hazard: higher means an earlier event."""
        return np.asarray(X @ self.coef_)

"""What a linear selector fits: squared error, or the log loss of two or more classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, log_softmax, softmax

from fastfs._utils.types import Array


@dataclass(frozen=True)
class Loss:
    """A weighted mean over the samples. Linear predictors are `[sample, output]`.

    There is one output, or one for each of three or more classes.
    """

    #: Indicators of the classes, or a continuous target in standard units.
    target: Array
    #: A column that adds up to 1.
    weights: Array
    logistic: bool
    #: The mean and the standard deviation of a continuous target.
    centre: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, y: Array, classes: int, weights: Array) -> Self:
        """`y` holds codes, or with no `classes`, values."""
        shares = weights / weights.sum()
        if classes:
            outputs = np.arange(classes) if classes > 2 else np.array([1])
            return cls((y[:, None] == outputs).astype(np.float64), shares[:, None], True)
        centre = float(shares @ y)
        unit = float(np.sqrt(shares @ np.square(y - centre)))
        return cls((y[:, None] - centre) / unit, shares[:, None], False, centre, unit)

    def fitted(self, predictor: Array) -> Array:
        if not self.logistic:
            return predictor
        return np.asarray(expit(predictor) if predictor.shape[1] == 1 else softmax(predictor, 1))

    def residuals(self, predictor: Array) -> Array:
        """The negative gradient of the loss with respect to each linear predictor."""
        return np.asarray(self.weights * (self.target - self.fitted(predictor)))

    def value(self, predictor: Array) -> float:
        if not self.logistic:
            each = np.square(self.target - predictor) / 2
        elif predictor.shape[1] == 1:
            each = np.logaddexp(0, (1 - 2 * self.target) * predictor)
        else:
            each = -self.target * log_softmax(predictor, 1)
        return float((self.weights * each).sum())

"""Fitting the model of one subset, and the criterion by which subsets are compared."""

from dataclasses import dataclass

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.select.embedded.loss import Loss
from fastfs.select.embedded.subset.working_set import WorkingSet

#: 1 / C of the logistic model's ridge, which gives separable classes a finite fit.
RIDGE = 0.1
#: Added to the curvature, so that collinear columns can be solved for. It moves no optimum.
JITTER = 1e-9
#: A share of the target's variance below which a fit is perfect.
_PERFECT = 1e-12


@dataclass(frozen=True)
class Fit:
    #: Ascending.
    features: Array
    #: `[column, output]`, for the terms that every model has and then the features' columns.
    coef: Array
    predictor: Array
    #: The mean loss, with the ridge.
    value: float
    criterion: float


@dataclass(frozen=True)
class Model:
    loss: Loss
    #: How many columns every model has, without a penalty: the intercept and the covariates.
    free: int
    samples: float

    def ridge(self, columns: int) -> Array:
        return (np.arange(columns) >= self.free) * (self.loss.logistic * RIDGE / self.samples)

    def criterion(self, value: Array | float, columns: Array | int) -> Array:
        """The corrected AIC over twice the samples. Between equal sizes, only the loss counts."""
        cost = columns / np.maximum(self.samples - columns - 1, 1)
        if self.loss.logistic:
            return np.asarray(value + cost * max(self.loss.target.shape[1] - 1, 1))
        return np.asarray(np.log(np.maximum(value, _PERFECT)) / 2 + cost)

    def variances(self, predictor: Array) -> Array:
        """`[sample, output]`: the second derivative of the loss."""
        fitted = self.loss.fitted(predictor)
        return self.loss.weights * (fitted * (1 - fitted) if self.loss.logistic else 1)

    def curvature(self, columns: WorkingSet, predictor: Array) -> Array:
        """`[output, column, column]`: the Hessian, but for what links two classes."""
        total = columns.cross_products(self.variances(predictor))
        return np.asarray(total + np.diag(self.ridge(total.shape[1]) + JITTER))

    def fit(
        self,
        features: Array,
        columns: Block,
        coef: Array,
        curvature: Array,
        rival: float = np.inf,
        *,
        rough: bool = False,
    ) -> Fit:
        """Newton's method from `coef`. It gives up once the criterion cannot get below `rival`.

        `curvature` may be that of a model nearby: it only preconditions the steps. A `rough` fit
        is within about a unit of deviance.
        """
        ridge, inverse = self.ridge(len(coef))[:, None], np.linalg.inv(curvature)
        enough = 1 / self.samples if rough else 1e-13

        def value_at(coef: Array) -> tuple[float, Array]:
            predictor = columns @ coef
            return self.loss.value(predictor) + float((ridge * coef**2).sum()) / 2, predictor

        value, predictor = value_at(coef)
        for _ in range(100):
            step, promise = self._newton_step(columns, coef, predictor, ridge, inverse)
            if self.criterion(value - 2 * promise, len(coef)) > rival:
                break
            size = 1.0
            while (new := value_at(coef + size * step))[0] > value - size * promise / 4 + 1e-14:
                size /= 2
            coef, (value, predictor) = coef + size * step, new
            if promise < enough:
                break
        return Fit(features, coef, predictor, value, float(self.criterion(value, len(coef))))

    def _newton_step(
        self, columns: Block, coef: Array, predictor: Array, ridge: Array, inverse: Array
    ) -> tuple[Array, float]:
        """The step, by conjugate gradients, and the fall in loss that the gradient promises."""
        loss, rows, outputs = self.loss, columns.T, coef.shape[1]
        fitted = loss.fitted(predictor)
        left = descent = rows @ (loss.weights * (loss.target - fitted)) - ridge * coef
        variances = loss.weights * fitted if outputs > 1 else self.variances(predictor)
        # A shift of all classes' coefficients changes no probability, so steps have none.
        centring = np.eye(outputs) - (outputs > 1) / outputs
        step = direction = np.zeros(coef.shape)
        first = last = np.inf
        for turn in range(50):
            guess = (inverse @ left.T[..., None])[..., 0].T @ centring
            size = float(np.vdot(left, guess))
            first = first if turn else size
            if size <= max(first / 100, 1e-28):
                break
            direction, last = guess + size / last * direction, size
            along = columns @ direction
            if outputs > 1:
                along -= np.einsum("sc,sc->s", fitted, along)[:, None]
            along *= variances
            product = rows @ along + (ridge + JITTER) * direction
            length = size / np.vdot(direction, product)
            step, left = step + length * direction, left - length * product
        return step, float(np.vdot(descent, step))

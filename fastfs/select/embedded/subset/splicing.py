"""Adding, dropping and swapping features among those of a working set."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fastfs._utils.types import Array
from fastfs.select.embedded.subset.model import JITTER, Fit, Model
from fastfs.select.embedded.subset.working_set import WorkingSet
from fastfs.select.ties import TIE, best_first

#: Single swaps that are fitted before a subset is taken to be the best.
_TRIALS = 10
#: Criteria closer than this tie, since layouts round differently.
_TIE = 1e-9


@dataclass(frozen=True)
class Forecast:
    """The criterion after each move, as the curvature at a fit predicts it."""

    curvature: Array
    outsiders: Array
    added: Array
    dropped: Array
    #: `[member, outsider]`.
    swapped: Array


class Splicer:
    def __init__(self, model: Model, pool: WorkingSet) -> None:
        self._model, self.pool = model, pool
        self._last: tuple[Fit, Forecast] | None = None

    def empty(self) -> Fit:
        """The model with no features."""
        none, zeros = np.zeros(0, np.intp), np.zeros_like(self._model.loss.target)
        curvature, inside = self._model.curvature(self.pool, zeros), self.pool.places(none)
        start = np.zeros((inside.sum(), zeros.shape[1]))
        return self._model.fit(
            none, self.pool.take(inside), start, curvature[:, inside][..., inside]
        )

    def resized(self, fit: Fit, size: int, *, rough: bool = False) -> Fit:
        """Stepwise, in steps that grow with the subset."""
        while gap := size - len(fit.features):
            ahead, step = self.forecast(fit), min(abs(gap), _stride(fit))
            if gap > 0:
                features = np.append(fit.features, ahead.outsiders[lowest(ahead.added, step)])
            else:
                features = fit.features[lowest(-ahead.dropped, len(fit.features) - step)]
            fit = self._refit(fit, features, rough=rough or len(features) != size)
        return fit

    def stepwise_order(self) -> Array:
        """All of the working set, by what each feature adds to those before it."""
        order = (fit := self.empty()).features
        while len(order) < len(self.pool.features):
            ahead = self.forecast(fit)
            order = np.append(order, ahead.outsiders[lowest(ahead.added, _stride(fit))])
            fit = self._refit(fit, order, rough=True)
        return order

    def spliced(self, fit: Fit) -> Fit:
        """Swap members for outsiders until the fit stops improving."""
        tried = {fit.features.tobytes()}
        while True:
            for features in self._swaps(fit):
                if (key := np.sort(features).tobytes()) not in tried:
                    tried.add(key)
                    if beats(trial := self._refit(fit, features, fit.criterion), fit):
                        fit = trial
                        break
            else:
                return fit

    def escaped(self, fit: Fit) -> Fit:
        """Look for a better subset that no single swap leads to, by way of other sizes."""
        size = len(fit.features)
        for other in (min(2 * size + 2, len(self.pool.features)), size // 2):
            trial = self.resized(self.resized(fit, other, rough=True), size)
            if not np.array_equal(trial.features, fit.features) and beats(
                trial := self.spliced(trial), fit
            ):
                return trial
        return fit

    def forecast(self, fit: Fit) -> Forecast:
        if self._last and self._last[0] is fit:
            return self._last[1]
        model, inside = self._model, self.pool.places(fit.features)
        if self._last and not model.loss.logistic:
            curvature = self._last[1].curvature
        else:
            curvature = model.curvature(self.pool, fit.predictor)
        is_member = self.pool.among(fit.features)
        members, others = self.pool.widths[is_member], self.pool.widths[~is_member]
        among, across = curvature[:, inside][..., inside], curvature[:, inside][..., ~inside]
        slopes, own = np.linalg.solve(among, across), slice(model.free, None)
        # In these units a feature's columns are uncorrelated, given the other members.
        leaving = whitening(np.linalg.inv(among)[:, own, own], members)
        entering = whitening(curvature[:, ~inside][..., ~inside] - across.mT @ slopes, others)
        gradient = self.pool.products(model.loss.residuals(fit.predictor))[~inside]
        pulls = (entering @ gradient.T[..., None]).mT
        effects = leaving @ self._against_rivals(fit)[own].T[..., None]
        links = leaving @ slopes[:, own] @ entering
        left = (effects - _sums(links * pulls, others)) ** 2 / (1 + _sums(links**2, others))
        # Several classes are taken as each against its rivals, which counts every pair twice.
        half = 0.5 / min(len(curvature), 2)
        gains = half * _sums((pulls**2).sum((0, 1)), others)
        losses = half * _sums((effects**2).sum((0, 2)), members)
        swaps = half * _sums(left.sum(0).T, members).T - gains
        width = len(fit.coef)
        found = Forecast(
            curvature,
            self.pool.features[~is_member],
            model.criterion(fit.value - gains, width + others),
            model.criterion(fit.value + losses, width - members),
            model.criterion(fit.value + swaps, width + others - members[:, None]),
        )
        self._last = fit, found
        return found

    def _swaps(self, fit: Fit) -> Iterator[Array]:
        """The subsets worth fitting: many swaps at once, then fewer, then single ones."""
        ahead = self.forecast(fit)
        if not ahead.swapped.size:
            return
        order = lowest(ahead.swapped.ravel(), 10 * len(fit.features) + _TRIALS)
        going, coming = np.divmod(order, len(ahead.outsiders))
        pairs: dict[int, int] = {}
        for old, new in zip(going, coming, strict=True):
            if ahead.swapped[old, new] >= fit.criterion - _TIE:
                break
            if old not in pairs and new not in pairs.values():
                pairs[old] = new
        splices = [list(pairs.items())[: len(pairs) >> n] for n in range(len(pairs).bit_length())]
        trials = _TRIALS if self._model.loss.logistic else 2  # A linear model's forecast is good.
        for splice in splices + [[pair] for pair in zip(going, coming, strict=True)][:trials]:
            features, (out, into) = fit.features.copy(), np.transpose(splice)
            features[out] = ahead.outsiders[into]
            yield features

    def _refit(
        self, fit: Fit, features: Array, rival: float = np.inf, *, rough: bool = False
    ) -> Fit:
        """From the coefficients that come nearest to `fit`'s predictor."""
        places = self.pool.places(features)
        rows = self.forecast(fit).curvature[:, places]
        total = rows.sum(0)
        start = np.linalg.solve(
            total[:, places], total[:, self.pool.places(fit.features)] @ fit.coef
        )
        columns = self.pool.take(places)
        return self._model.fit(
            np.sort(features), columns, start, rows[..., places], rival, rough=rough
        )

    def _against_rivals(self, fit: Fit) -> Array:
        """Each class's coefficients less those of the classes that it is mistaken for."""
        if fit.coef.shape[1] == 1:
            return fit.coef
        fitted = self._model.loss.fitted(fit.predictor)
        confusion = (fitted.T @ (self._model.loss.weights * fitted)) + 1e-300
        np.fill_diagonal(confusion, 0)
        return np.asarray(fit.coef - fit.coef @ (confusion / confusion.sum(0)))


def lowest(values: Array, count: int) -> Array:
    """The places of the `count` lowest values, from the lowest up. Of ties, the first."""
    last = min(count, len(values)) - 1
    near = np.flatnonzero(values <= np.partition(values, last)[last] + _TIE)
    return near[best_first(values[near] * (-TIE / _TIE))[:count]]


def beats(one: Fit, other: Fit) -> bool:
    return one.criterion < other.criterion - _TIE


def _stride(fit: Fit) -> int:
    return 1 + len(fit.features) // 7


def _sums(values: Array, widths: Array) -> Array:
    """Over the columns of each feature, along the last axis."""
    if len(widths) == values.shape[-1]:
        return values
    return np.add.reduceat(values, widths.cumsum() - widths, axis=-1)


def whitening(covariances: Array, widths: Array) -> Array:
    """The inverse square root of each feature's block on the diagonal, and zero elsewhere."""
    roots, starts = np.zeros_like(covariances), widths.cumsum() - widths
    for width in np.unique(widths):
        places = starts[widths == width, None] + np.arange(width)
        blocks = np.s_[:, places[:, :, None], places[:, None]]
        values, vectors = np.linalg.eigh(covariances[blocks])
        roots[blocks] = vectors / np.sqrt(np.maximum(values, JITTER))[..., None, :] @ vectors.mT
    return roots

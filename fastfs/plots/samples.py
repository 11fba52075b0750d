"""Plots of a few features across the samples. `data` is what the ranking was made from."""

from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from fastfs._utils.types import Array, Data, Selection
from fastfs.errors import InputError
from fastfs.plots.excerpt import Excerpt, excerpt
from fastfs.plots.style import (
    BLUE,
    GREY,
    INK,
    MOST_TICKS,
    RED,
    colour,
    key_beside,
    name_ticks,
    safe_label,
    styled_axes,
)
from fastfs.ranking.result import Ranking
from fastfs.ranking.roc import curve_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: Beyond these, a heat map averages neighbouring samples, and dots are a random subset.
_MOST_COLUMNS, _MOST_DOTS = 1000, 2000
#: The most censored times that a survival curve marks.
_MOST_MARKS = 300


def roc_curves(
    ranking: Ranking,
    data: Data,
    features: "Selection | None" = None,
    *,
    top: int = 5,
    ax: "Axes | None" = None,
) -> "Axes":
    """ROC curves of two groups. A feature lower in the positive one lies under the diagonal.

    Parameters
    ----------
    ranking, data, features, top, ax
        As in `heatmap`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, fastfs
    >>> X = np.random.default_rng(0).normal(size=(20, 50))
    >>> X[10:, 7] += 5
    >>> ranking = fastfs.rank(X, [0] * 10 + [1] * 10)
    >>> fastfs.plots.roc_curves(ranking, X).get_legend().get_texts()[0].get_text()
    '1.000  7'
    """
    part = excerpt(ranking, data, features, top)
    if len(part.groups) != 2:
        raise InputError("ROC curves need two groups: rank with positive, or with reference too.")
    ax = styled_axes(ax)
    ax.plot([0, 1], [0, 1], color=GREY, ls="--", lw=1)
    for place, (name, values) in enumerate(zip(part.feature_names, part.values.T, strict=True)):
        fpr, tpr = np.full((2, 1), np.nan)
        if len(np.unique(part.y[~np.isnan(values)])) == 2:
            fpr, tpr, _ = curve_of(values, part.y)
        area = np.trapezoid(tpr, fpr) if len(fpr) > 1 else np.nan
        ax.plot(fpr, tpr, color=colour(place), lw=1.6, label=f"{area:.3f}  {safe_label(name, 16)}")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.set_xlabel(f"false positive rate ({safe_label(part.groups[0])})")
    ax.set_ylabel(f"true positive rate ({safe_label(part.groups[1])})")
    key_beside(ax, title="AUC", handlelength=1)
    return ax


def distribution(
    ranking: Ranking,
    data: Data,
    feature: str | int | None = None,
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """One feature in each class, or against a continuous target.

    Parameters
    ----------
    ranking, data, ax
        As in `heatmap`.
    feature : str or int, optional
        A name, symbol or position. By default the best.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, fastfs
    >>> X = np.random.default_rng(0).normal(size=(20, 50))
    >>> X[10:, 7] += 5
    >>> ranking = fastfs.rank(X, [0] * 10 + [1] * 10)
    >>> fastfs.plots.distribution(ranking, X).get_title()
    '7'
    """
    part = excerpt(ranking, data, None if feature is None else [feature])
    finite = np.isfinite(part.values[:, 0])
    values, y = part.values[finite, 0], part.y[finite]
    random = np.random.default_rng(0)
    ax = styled_axes(ax)
    ax.set_title(safe_label(part.feature_names[0]), fontsize=10.5, color=INK)
    ax.set_ylabel(part.unit)
    dot: dict[str, Any] = {"ms": 5 if len(y) < 200 else 2.5, "mew": 0, "alpha": 0.65}
    if not part.groups:
        shown = random.permutation(len(y))[:_MOST_DOTS]
        ax.plot(y[shown], values[shown], "o", color=BLUE, rasterized=True, **dot)
        ax.set_xlabel(safe_label(ranking.target.name))
        return ax
    places = range(len(part.groups))
    classes = [values[y == code] for code in places]
    for code, members in enumerate(classes):
        shown = random.permutation(members)[: _MOST_DOTS // len(classes) + 1]
        jitter = random.uniform(-0.18, 0.18, len(shown))
        ax.plot(code + jitter, shown, "o", color=colour(code), rasterized=True, **dot)
    boxes = ax.boxplot(classes, positions=places, widths=0.56, showfliers=False, showcaps=False)
    for line in chain(*boxes.values()):
        line.set(color=INK, linewidth=0.9)
    name_ticks(ax, places, part.groups, n_characters=24)
    return ax


def heatmap(
    ranking: Ranking,
    data: Data,
    features: "Selection | None" = None,
    *,
    top: int = 30,
    ax: "Axes | None" = None,
) -> "Axes":
    """Some features, each standardised, with the samples in order of class or target.

    Parameters
    ----------
    ranking : Ranking
        From `rank` or `differential_expression`, or one class's entry in `markers`.
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        What the ranking was made from.
    features : list, optional
        Names, symbols or positions.
    top : int, default 30
        Without `features`, how many of the best.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, fastfs
    >>> X = np.random.default_rng(0).normal(size=(20, 50))
    >>> X[10:, 7] += 5
    >>> ranking = fastfs.rank(X, [0] * 10 + [1] * 10)
    >>> len(fastfs.plots.heatmap(ranking, X, top=4).get_yticks())
    4
    """
    part = excerpt(ranking, data, features, top)
    by_target = np.argsort(part.y, kind="stable")
    scores = _standardised(part.values[by_target])
    y = part.y[by_target]
    rows = np.arange(scores.shape[1]) if features is not None else _group_by_peak(scores, y, part)
    extent = (0, len(y), len(rows) - 0.5, -0.5)

    ax = styled_axes(ax, (9, 1.6 + 0.19 * len(rows)))
    image = ax.imshow(
        _downsampled(scores[:, rows]).T, "RdBu_r", vmin=-2.5, vmax=2.5, aspect="auto",
        extent=extent, interpolation="nearest",
    )  # fmt: skip
    ax.set_facecolor(GREY)  # It shows where a value is missing.
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, labelsize=8)
    ax.set_yticks(range(len(rows)), [safe_label(name) for name in part.feature_names[rows]])
    name_ticks(ax, np.arange(len(y)) + 0.5, part.sample_names[by_target], n_characters=100)
    ax.set_xlabel(f"{len(y):,} samples, by {safe_label(ranking.target.name)}")
    if 0 < len(part.groups) <= MOST_TICKS:
        ax.vlines(np.flatnonzero(np.diff(y)) + 1, *extent[2:], color="white", lw=1.5)
    _draw_target(styled_axes(ax.inset_axes((0, 1.008, 1, 0.025))), y, part.groups)
    bar = ax.figure.colorbar(image, cax=styled_axes(ax.inset_axes((1.015, 0.25, 0.015, 0.5))))
    bar.ax.spines[:].set_visible(False)
    bar.set_label("standard deviations", size=9)
    return ax


def _standardised(values: Array) -> Array:
    known = np.ma.masked_invalid(values)
    spread = known.std(axis=0).filled(0)
    scores: Array = (known - known.mean(axis=0)) / np.where(spread > 0, spread, 1)
    return scores


def _group_by_peak(scores: Array, y: Array, part: Excerpt) -> Array:
    """Features grouped by the class in which they are highest, or by the sign of their trend."""
    known = np.ma.filled(scores, 0)
    if not part.groups:
        return np.argsort((y - y.mean()) @ known > 0, kind="stable")
    means = [known[y == code].mean(axis=0) for code in np.unique(y)]
    return np.argsort(np.argmax(means, axis=0), kind="stable")


def _downsampled(scores: Array) -> Array:
    """At most `_MOST_COLUMNS` samples, each the mean of a run of neighbours."""
    if len(scores) <= _MOST_COLUMNS:
        return scores
    edges = np.linspace(0, len(scores), _MOST_COLUMNS + 1).astype(int)[1:-1]
    return np.array([np.ma.filled(run.mean(axis=0), np.nan) for run in np.split(scores, edges)])


def _draw_target(strip: "Axes", y: Array, groups: list[str]) -> None:
    """The band above a heat map that shows each sample's class or value."""
    strip.spines[:].set_visible(False)
    strip.tick_params(length=0, bottom=False, labelbottom=False, labeltop=True)
    if groups:
        sizes = np.bincount(y, minlength=len(groups))
        middles = np.cumsum(sizes) - sizes / 2
        strip.bar(middles, 1, sizes, color=[colour(code) for code in range(len(groups))])
        # A name needs a band of some width, or it would run into its neighbours.
        wide = np.flatnonzero((sizes >= len(y) / 60) | (len(groups) == 2))
        n_characters = 100 * len(wide) * sizes[wide].min(initial=len(y)) / len(y) + 16
        name_ticks(strip, middles[wide], [groups[code] for code in wide], n_characters)
    else:
        strip.imshow(y[None], "viridis", aspect="auto", extent=(0, len(y), 0, 1))
        marks = np.linspace(0.02 * len(y), 0.98 * len(y), 5).astype(int)
        strip.set_xticks(marks + 0.5, [f"{value:.4g}" for value in y[marks]])
    strip.set(xlim=(0, len(y)), ylim=(0, 1), yticks=[])


def kaplan_meier(
    ranking: Ranking,
    data: Data,
    feature: str | int | None = None,
    *,
    ax: "Axes | None" = None,
) -> "Axes":
    """Survival of the samples above and below one feature's median. Ticks mark censored times.

    Parameters
    ----------
    ranking : Ranking
        From `rank` with `event`.
    data, feature, ax
        As in `distribution`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, fastfs
    >>> X = np.random.default_rng(0).normal(size=(80, 5))
    >>> months = np.random.default_rng(1).exponential(np.exp(-X[:, 3]))
    >>> ranking = fastfs.rank(X, months, event=np.arange(80) % 4 > 0)
    >>> fastfs.plots.kaplan_meier(ranking, X).get_title()
    '3'
    """
    from scipy.stats import CensoredData, ecdf

    part = excerpt(ranking, data, None if feature is None else [feature])
    if part.events is None:
        raise InputError("Kaplan-Meier curves need a survival target: rank with event=.")
    values = part.values[:, 0]
    known = values[~np.isnan(values)]
    middle = np.median(known) if len(known) else np.nan
    high = values > middle if (values > middle).any() else values >= middle
    ax = styled_axes(ax)
    for members, shade, name in ((~high & ~np.isnan(values), BLUE, "low"), (high, RED, "high")):
        if members.any():
            times, events = part.y[members], part.events[members]
            curve = ecdf(CensoredData.right_censored(times, ~events)).sf
            steps, shares = np.append(min(0, times.min()), curve.quantiles), curve.probabilities
            label = f"{name} ({len(times):,}; {events.sum():,} events)"
            ax.step(steps, np.append(1, shares), where="post", c=shade, lw=1.6, label=label)
            censored = np.sort(times[~events])[:: len(times) // _MOST_MARKS + 1]
            ax.plot(censored, curve.evaluate(censored), "|", c=shade, ms=5, mew=0.7)
    ax.set_title(safe_label(part.feature_names[0]), fontsize=10.5, color=INK)
    ax.set(xlabel=safe_label(ranking.target.name), ylabel="share without the event", ylim=(0, 1.03))
    if len(known):
        ax.legend(loc="best", frameon=False, fontsize=8.5, handlelength=1)
    return ax

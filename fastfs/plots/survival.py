"""Kaplan-Meier curves."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastfs._utils.types import Array
from fastfs.errors import InputError
from fastfs.plots.excerpt import excerpt
from fastfs.plots.style import BLUE, INK, RED, safe_label, styled_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fastfs.ranking.result import Ranking

_MOST_MARKS = 300


def kaplan_meier(
    ranking: "Ranking", data: Any, feature: str | int | None = None, *, ax: "Axes | None" = None
) -> "Axes":
    """Survival of the samples above and below one feature's median. Ticks mark censored times.

    Parameters
    ----------
    ranking : Ranking
        From `rank` with `event`.
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset
        What the ranking was made from.
    feature : str or int, optional
        A name or position. By default the best.
    ax : Axes, optional
        Where to draw. By default on a new figure.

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
            steps, shares = _product_limit(times, events)
            label = f"{name} ({len(times):,}; {events.sum():,} events)"
            ax.step(steps, shares, where="post", c=shade, lw=1.6, label=label)
            censored = np.sort(times[~events])[:: len(times) // _MOST_MARKS + 1]
            level = shares[np.searchsorted(steps, censored, "right") - 1]
            ax.plot(censored, level, "|", c=shade, ms=5, mew=0.7)
    ax.set_title(safe_label(part.feature_names[0]), fontsize=10.5, color=INK)
    ax.set(xlabel=safe_label(ranking.target.name), ylabel="share without the event", ylim=(0, 1.03))
    if len(known):
        ax.legend(loc="best", frameon=False, fontsize=8.5, handlelength=1)
    return ax


def _product_limit(times: Array, events: Array) -> tuple[Array, Array]:
    """The start and each distinct time, and the share that survives it."""
    distinct, which, leaving = np.unique(times, return_inverse=True, return_counts=True)
    at_risk = leaving[::-1].cumsum()[::-1]
    shares = np.cumprod(1 - np.bincount(which, events) / at_risk)
    return np.append(min(0, distinct[0]), distinct), np.append(1, shares)

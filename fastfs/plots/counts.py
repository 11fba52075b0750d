"""Plots of what `differential_expression` did with the counts."""

from typing import TYPE_CHECKING

import numpy as np

from fastfs.counts.result import CountRanking
from fastfs.errors import InputError
from fastfs.plots.excerpt import target_values
from fastfs.plots.style import (
    BLUE,
    GREY,
    INK,
    RED,
    colour,
    key_above,
    name_ticks,
    safe_label,
    styled_axes,
)
from fastfs.ranking.result import Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CLASSES_IN_KEY = 6


def library_sizes(ranking: Ranking, *, ax: "Axes | None" = None) -> "Axes":
    """Each sample's reads as a bar, coloured by class, and its normalised size as a dash.

    Parameters
    ----------
    ranking : Ranking
        From `differential_expression`.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, fastfs
    >>> counts = np.random.default_rng(0).poisson(np.arange(20, 320), (6, 300))
    >>> ranking = fastfs.differential_expression(counts, [0, 0, 0, 1, 1, 1])
    >>> fastfs.plots.library_sizes(ranking).get_ylabel()
    'thousands of reads'
    """
    model = _of_counts(ranking).count_model
    codes, groups = target_values(ranking)
    codes = codes[model.samples] if groups else np.zeros(len(model.samples), int)
    order = np.argsort(np.where(codes < 0, len(groups), codes), kind="stable")
    unit, words = (1e6, "millions") if model.totals.max() >= 1e6 else (1e3, "thousands")
    places, codes = np.arange(len(order)), codes[order]

    ax = styled_axes(ax)
    key = []
    for code in dict.fromkeys(codes.tolist()):
        heights, shade = model.totals[order][codes == code] / unit, colour(code)
        bars = ax.bar(places[codes == code], heights, 0.8, color=GREY if code < 0 else shade)
        if 0 < len(groups) <= _MOST_CLASSES_IN_KEY:
            key.append((bars, "other" if code < 0 else safe_label(groups[code], 18)))
    dashes = ax.hlines(model.sizes[order] / unit, places - 0.4, places + 0.4, INK, lw=1.6)
    name_ticks(ax, places, model.sample_names[order], n_characters=50)
    ax.set(ylabel=f"{words} of reads", xlabel="" if len(ax.get_xticks()) else "samples")
    key_above(ax, *zip(*key, (dashes, "after normalisation"), strict=True))
    return ax


def mean_variance(ranking: Ranking, *, ax: "Axes | None" = None) -> "Axes":
    """voom's trend: how much each gene varies against its mean count, and the curve through them.

    Parameters
    ----------
    ranking, ax
        As in `library_sizes`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, fastfs
    >>> counts = np.random.default_rng(0).poisson(np.arange(20, 320), (6, 300))
    >>> ranking = fastfs.differential_expression(counts, [0, 0, 0, 1, 1, 1])
    >>> fastfs.plots.mean_variance(ranking).get_xlabel()
    'mean log2 count'
    """
    trend = _of_counts(ranking).trend
    ax = styled_axes(ax)
    faint = float(np.clip(3000 / len(trend.means), 0.25, 0.8))
    ax.plot(trend.means, trend.sqrt_sd, "o", c=BLUE, ms=2.5, mew=0, alpha=faint, rasterized=True)
    ax.plot(trend.knots, trend.levels, c=RED, lw=2)
    ax.set(xlabel="mean log2 count", ylabel="square root of the residual standard deviation")
    ax.set_ylim(bottom=0)
    return ax


def _of_counts(ranking: Ranking) -> CountRanking:
    if not isinstance(ranking, CountRanking):
        raise InputError("This plot needs the result of differential_expression.")
    return ranking

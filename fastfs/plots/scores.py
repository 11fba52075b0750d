"""Plots of a ranking's own columns."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from fastfs._utils.types import Array
from fastfs.counts.result import CountRanking
from fastfs.data.scale import Scale
from fastfs.errors import InputError, unknown, whole_number
from fastfs.io.output.display import short_number
from fastfs.plots.excerpt import feature_labels
from fastfs.plots.style import BLUE, GREY, INK, RED, key_above, name_points, safe_label, styled_axes
from fastfs.ranking.columns import EFFECTS, effect_column, tested_score
from fastfs.ranking.result import Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: The height of a name beside the volcano, as a share of the axes.
_LINE = 0.055
#: Axis labels of effect columns. Any other column takes its score's title.
_EFFECT_TITLES = {
    "log_hazard": "log hazard ratio",
    "log_ratio": "log2 ratio of rates",
    "cohens_d": "Cohen's d",
    "nonzero_share": "difference in non-zero share",
}


def volcano(
    ranking: Ranking,
    score: str | None = None,
    *,
    fdr: float = 0.05,
    top: int = 10,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each feature's effect against its p-value. A p-value of zero is a triangle at the top.

    Parameters
    ----------
    ranking : Ranking
        From `rank` or `differential_expression`, or one class's entry in `markers`.
    score : str, optional
        By default the one that orders the ranking, or else the first with p-values.
    fdr : float, default 0.05
        Features with a lower q-value are coloured.
    top : int, default 10
        How many of the best features are named.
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
    >>> fastfs.plots.volcano(ranking).get_xlabel()
    'difference in means'
    """
    score = _with_p_values(ranking, score)
    effect = effect_column(ranking, score)
    if effect is None:
        raise InputError(
            f"A volcano plot needs a score with a direction, such as t, auc or r, but {score} has "
            "none. Compare two groups with positive and reference."
        )
    centre, x, y = EFFECTS[effect], ranking[effect], np.abs(ranking[f"{score}_log10p"])
    drawn, off_scale = np.isfinite(x) & ~np.isnan(y), np.isinf(y)
    ceiling = y[drawn & ~off_scale].max(initial=1) * (1.08 if off_scale.any() else 1)
    y = np.minimum(y, ceiling)
    found = drawn & (ranking[f"{score}_q"] < fdr)

    ax = styled_axes(ax)
    for kept, shade, label in _by_significance(drawn, found, x < centre, fdr):
        _dots(ax, x[kept & ~off_scale], y[kept & ~off_scale], shade, label)
        ax.plot(x[kept & off_scale], y[kept & off_scale], "^", c=shade, ms=5, mew=0)
    reach = 1.6 * (np.abs(x[drawn] - centre).max(initial=0) or 1)
    ax.set(xlim=(centre - reach, centre + reach), ylim=(0, 1.05 * ceiling))
    ax.set(
        xlabel=column_title(ranking, effect), ylabel=f"-log10 p ({column_title(ranking, score)})"
    )
    key_above(ax, *ax.get_legend_handles_labels(), markerscale=2, handletextpad=0)
    named = ranking.order[drawn[ranking.order]][: whole_number("top", top)]
    for side, kept in ((0, named[x[named] < centre]), (1, named[x[named] >= centre])):
        _name_in_margin(ax, side, feature_labels(ranking)[kept], x[kept], y[kept])
    return ax


def ma(ranking: Ranking, *, fdr: float = 0.05, top: int = 8, ax: "Axes | None" = None) -> "Axes":
    """The MA plot: each gene's log fold change against its mean. The cloud should lie on zero.

    Parameters
    ----------
    ranking : Ranking
        From `differential_expression`, for one comparison.
    fdr, top, ax
        As in `volcano`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, fastfs
    >>> counts = np.random.default_rng(0).poisson(np.arange(20, 320), (6, 300))
    >>> ranking = fastfs.differential_expression(counts, [0, 0, 0, 1, 1, 1])
    >>> fastfs.plots.ma(ranking).get_ylabel()
    'log2 fold change'
    """
    if "mean" not in ranking or "mean_diff" not in ranking:
        raise InputError(
            "An MA plot needs the columns mean and mean_diff, which differential_expression gives "
            "for one comparison."
        )
    x, y = ranking["mean"], ranking["mean_diff"]
    drawn = np.isfinite(x) & np.isfinite(y)
    found = drawn & (ranking[f"{_with_p_values(ranking, None)}_q"] < fdr)
    ax = styled_axes(ax)
    for kept, shade, label in _by_significance(drawn, found, y < 0, fdr):
        _dots(ax, x[kept], y[kept], shade, label)
    key_above(ax, *ax.get_legend_handles_labels(), markerscale=2, handletextpad=0)
    ax.axhline(0, color=INK, lw=0.7)
    for level in (-1, 1) if "lfc" in ranking.options else ():
        ax.axhline(level * ranking.options["lfc"], color=INK, lw=0.7, ls="--")
    reach = 1.12 * (np.abs(y[drawn]).max(initial=0) or 1)
    of_counts = isinstance(ranking, CountRanking)
    ax.set(xlabel="mean log2 counts per million" if of_counts else "mean", ylim=(-reach, reach))
    ax.set_ylabel(column_title(ranking, "mean_diff"))
    named = ranking.order[found[ranking.order]][: whole_number("top", top)]
    name_points(ax, np.column_stack([x[named], y[named]]), feature_labels(ranking)[named])
    return ax


def column_title(
    ranking: Ranking,
    column: str,
    scale: Scale | None = None,
    label: Callable[[str], str] = safe_label,
) -> str:
    """A column in words. `scale` stands in where the ranking does not know its own."""
    if column != "mean_diff":
        statistic = ranking.statistics.get(column)
        return _EFFECT_TITLES.get(column, column if statistic is None else statistic.title)
    scale, words = ranking.scale or scale, "difference in means"
    if isinstance(ranking, CountRanking) or (scale and scale.kind == "log" and scale.base == 2):
        words = "log2 fold change"
    elif scale and scale.kind == "log":
        words = (
            "log fold change" if scale.base else "difference in means (log2 fold change, if log2)"
        )
    if ranking.target.kind == "continuous":
        words = words if words.startswith("log") else "change"
        return f"{words} per unit of {label(ranking.target.name)}"
    return words


def _by_significance(
    drawn: Array, found: Array, lower: Array, fdr: float
) -> list[tuple[Array, str, str]]:
    """The features that were not found, found lower and found higher, with colour and label."""
    kinds = (
        (drawn & ~found, GREY, f"q ≥ {fdr:g}"),
        (found & lower, BLUE, "lower"),
        (found & ~lower, RED, "higher"),
    )
    return [(kept, shade, f"{title} ({kept.sum():,})") for kept, shade, title in kinds]


def _dots(ax: "Axes", x: Array, y: Array, shade: str, label: str) -> None:
    ax.plot(x, y, "o", c=shade, ms=3.5, mew=0, alpha=0.7, label=label, rasterized=True)


def _name_in_margin(ax: "Axes", side: int, names: Array, x: Array, y: Array) -> None:
    """Stack names along the left (0) or right (1) edge, each with a line to its point."""
    height = 1 + _LINE / 2
    for done, point in enumerate(np.argsort(-y, kind="stable")):
        height = min(height - _LINE, max(y[point] / ax.get_ylim()[1], _LINE * (len(y) - done)))
        ax.annotate(
            safe_label(names[point], 16),
            (x[point], y[point]),
            (0.99 if side else 0.015, height),
            textcoords="axes fraction",
            ha="right" if side else "left",
            va="center",
            fontsize=8,
            color=INK,
            arrowprops={"arrowstyle": "-", "color": GREY, "lw": 0.5, "relpos": (1 - side, 0.5)},
        )


def p_histogram(
    ranking: Ranking, score: str | None = None, *, bins: int = 20, ax: "Axes | None" = None
) -> "Axes":
    """The p-values of all features, with the level that chance alone would give.

    Parameters
    ----------
    ranking, score, ax
        As in `volcano`.
    bins : int, default 20
        How many bars.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, fastfs
    >>> X = np.random.default_rng(0).normal(size=(20, 50))
    >>> X[10:, 7] += 5
    >>> ranking = fastfs.rank(X, [0] * 10 + [1] * 10)
    >>> len(fastfs.plots.p_histogram(ranking, bins=5).patches)
    5
    """
    score = _with_p_values(ranking, score)
    p = ranking[f"{score}_p"]
    counts, edges = np.histogram(p[~np.isnan(p)], whole_number("bins", bins, 1), range=(0, 1))
    ax = styled_axes(ax)
    ax.bar(edges[:-1], counts, 1 / bins, align="edge", color=BLUE, edgecolor="white", lw=0.8)
    ax.axhline(counts.mean(), color=RED, ls="--", lw=1.2, label="if no feature mattered")
    ax.set(xlim=(0, 1), ylim=(0, 1.12 * counts.max() or 1))
    ax.set(xlabel=f"p ({column_title(ranking, score)})", ylabel="features")
    ax.legend(loc="upper right", frameon=False, fontsize=9)
    return ax


def top_scores(
    ranking: Ranking, score: str | None = None, *, top: int = 15, ax: "Axes | None" = None
) -> "Axes":
    """A bar for each of the best features.

    Parameters
    ----------
    ranking, ax
        As in `volcano`.
    score : str, optional
        The column to show. By default the one that orders the ranking.
    top : int, default 15
        How many features.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, fastfs
    >>> X = np.random.default_rng(0).normal(size=(20, 50))
    >>> X[10:, 7] += 5
    >>> ranking = fastfs.rank(X, [0] * 10 + [1] * 10)
    >>> fastfs.plots.top_scores(ranking, "auc").get_yticklabels()[0].get_text()
    '7'
    """
    score = score or ranking.leading_score
    best = ranking.order[: whole_number("top", top, 1)]
    values, centre = ranking[score][best], EFFECTS.get(score, 0)
    finite = np.abs(values[np.isfinite(values)] - centre)
    longest = 1.1 * (finite.max(initial=0) or 1)
    lengths = np.clip(np.nan_to_num(values - centre), -longest, longest)
    has_sign = score in EFFECTS or (score in ranking.scores and ranking.statistics[score].signed)
    shades = np.where(has_sign & (lengths > 0), RED, BLUE).tolist()
    ax = styled_axes(ax)
    bars = ax.barh(range(len(best)), lengths, 0.7, left=centre, color=shades)
    ax.bar_label(bars, [short_number(v) for v in values.tolist()], padding=3, size=8, color=INK)
    ax.set_yticks(range(len(best)), [safe_label(name) for name in feature_labels(ranking)[best]])
    ax.margins(x=0.16)
    ax.set(xlabel=column_title(ranking, score), ylim=(len(best) - 0.4, -0.6))
    return ax


def _with_p_values(ranking: Ranking, score: str | None) -> str:
    score = score or tested_score(ranking)
    if score is None:
        raise InputError("This plot needs p-values: rank with a score that has them, such as t.")
    if f"{score}_log10p" not in ranking:
        tested = [name for name in ranking.scores if f"{name}_log10p" in ranking]
        raise unknown("score with p-values", score, tested)
    return score

"""Plots of a ranking's own columns."""

from typing import TYPE_CHECKING

import numpy as np

from fastfs.errors import InputError, unknown, whole_number
from fastfs.output.columns import EFFECTS, effect_column, leading_score, tested_score
from fastfs.output.text import short_number
from fastfs.plots.style import BLUE, GREY, INK, RED, literal, prepared
from fastfs.types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fastfs.ranking.result import Ranking

#: The height of a name beside the volcano, as a share of the axes.
_LINE = 0.055


def volcano(
    ranking: "Ranking",
    score: str | None = None,
    *,
    fdr: float = 0.05,
    top: int = 10,
    ax: "Axes | None" = None,
) -> "Axes":
    """Each feature's effect against its p-value, coloured where q < `fdr`, with `top` names.

    A p-value of zero is a triangle at the upper edge.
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

    ax = prepared(ax)
    for kept, shade, title in (
        (drawn & ~found, GREY, f"q ≥ {fdr:g}"),
        (found & (x < centre), BLUE, "lower"),
        (found & (x >= centre), RED, "higher"),
    ):
        dots, label = kept & ~off_scale, f"{title} ({kept.sum():,})"
        ax.plot(x[dots], y[dots], "o", c=shade, ms=3.5, mew=0, alpha=0.7, label=label)
        ax.lines[-1].set_rasterized(True)
        ax.plot(x[kept & off_scale], y[kept & off_scale], "^", c=shade, ms=5, mew=0)
    reach = 1.6 * (np.abs(x[drawn] - centre).max(initial=0) or 1)
    ax.set(xlim=(centre - reach, centre + reach), ylim=(0, 1.05 * ceiling))
    ax.set(xlabel=effect, ylabel=f"-log10 p ({score})")
    ax.legend(
        loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize=9,
        markerscale=2, handletextpad=0,
    )  # fmt: skip
    named = ranking.order[drawn[ranking.order]][: whole_number("top", top)]
    for side, kept in ((0, named[x[named] < centre]), (1, named[x[named] >= centre])):
        _name_in_margin(ax, side, ranking.names[kept], x[kept], y[kept])
    return ax


def _name_in_margin(ax: "Axes", side: int, names: Array, x: Array, y: Array) -> None:
    """Stack names along the left (0) or right (1) edge, each with a line to its point."""
    height = 1 + _LINE / 2
    for done, point in enumerate(np.argsort(-y, kind="stable")):
        height = min(height - _LINE, max(y[point] / ax.get_ylim()[1], _LINE * (len(y) - done)))
        ax.annotate(
            literal(names[point], 16),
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
    ranking: "Ranking", score: str | None = None, *, bins: int = 20, ax: "Axes | None" = None
) -> "Axes":
    """The p-values of all features, with the level that chance alone would give."""
    score = _with_p_values(ranking, score)
    p = ranking[f"{score}_p"]
    counts, edges = np.histogram(p[~np.isnan(p)], whole_number("bins", bins, 1), range=(0, 1))
    ax = prepared(ax)
    ax.bar(edges[:-1], counts, 1 / bins, align="edge", color=BLUE, edgecolor="white", lw=0.8)
    ax.axhline(counts.mean(), color=RED, ls="--", lw=1.2, label="if no feature mattered")
    ax.set(xlim=(0, 1), ylim=(0, 1.12 * counts.max() or 1))
    ax.set(xlabel=f"p ({score})", ylabel="features")
    ax.legend(loc="upper right", frameon=False, fontsize=9)
    return ax


def top_scores(
    ranking: "Ranking", score: str | None = None, *, top: int = 15, ax: "Axes | None" = None
) -> "Axes":
    """A bar for each of the best features."""
    score = score or leading_score(ranking)
    best = ranking.order[: whole_number("top", top, 1)]
    values, centre = ranking[score][best], EFFECTS.get(score, 0)
    finite = np.abs(values[np.isfinite(values)] - centre)
    longest = 1.1 * (finite.max(initial=0) or 1)
    lengths = np.clip(np.nan_to_num(values - centre), -longest, longest)
    has_sign = score in EFFECTS or score in ("t", "welch", "moderated_t")
    shades = np.where(has_sign & (lengths > 0), RED, BLUE).tolist()
    ax = prepared(ax)
    bars = ax.barh(range(len(best)), lengths, 0.7, left=centre, color=shades)
    ax.bar_label(bars, [short_number(v) for v in values.tolist()], padding=3, size=8, color=INK)
    ax.set_yticks(range(len(best)), [literal(name) for name in ranking.names[best]])
    ax.margins(x=0.16)
    ax.set(xlabel=score, ylim=(len(best) - 0.4, -0.6))
    return ax


def _with_p_values(ranking: "Ranking", score: str | None) -> str:
    score = score or tested_score(ranking)
    if score is None:
        raise InputError("This plot needs p-values: rank with a score that has them, such as t.")
    if f"{score}_log10p" not in ranking:
        tested = [name for name in ranking.scores if f"{name}_log10p" in ranking]
        raise unknown("score with p-values", score, tested)
    return score

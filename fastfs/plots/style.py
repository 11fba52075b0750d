"""The look that the plots share. It changes none of matplotlib's global settings."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from fastfs._utils.types import Array, Names
from fastfs.errors import optional_import
from fastfs.io.output.display import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, RED, GREY, INK = "#2a6fb0", "#d1495b", "#b4bcc6", "#3e4c59"
#: Beyond this, samples and classes go unnamed.
MOST_TICKS = 40
_PALETTE = (
    *(BLUE, RED, "#2a9d8f", "#e9a23b", "#7b5ea7"),
    *("#8c6d53", "#e07bb5", "#6c7a89", "#93b23c", "#4cc3e0"),
)


def colour(place: int) -> str:
    return _PALETTE[place % len(_PALETTE)]


def styled_axes(ax: "Axes | None", size: tuple[float, float] = (6, 4.4)) -> "Axes":
    """The given axes or new ones, with a light frame."""
    if ax is None:
        pyplot = optional_import("matplotlib.pyplot", "plot")
        ax = cast("Axes", pyplot.subplots(figsize=size, layout="constrained")[1])
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelcolor=INK, labelsize=9)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_color(INK)
    return ax


def safe_label(name: object, longest: int = 28) -> str:
    """A user's text as a label: shortened, and never read as mathematics."""
    text = printable(str(name))
    shortened = text if len(text) <= longest else text[: longest - 1] + "…"
    return shortened.replace("$", r"\$")


def name_ticks(ax: "Axes", places: ArrayLike, names: Names, n_characters: float) -> None:
    """Name places along the x axis, upright unless the names fit in `n_characters`."""
    if len(names) > MOST_TICKS:
        places, names = [], []
    labels = [safe_label(name, 20) for name in names]
    fits = len(labels) * max(map(len, labels), default=0) <= n_characters
    ax.set_xticks(places, labels, rotation=0 if fits else 90)


def key_above(ax: "Axes", handles: Any, labels: Any, **look: Any) -> None:
    ax.legend(
        handles, labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False,
        fontsize=9, handlelength=1.2, **look,
    )  # fmt: skip


def key_beside(ax: "Axes", *entries: Any, **look: Any) -> None:
    ax.legend(
        *entries, loc="center left", bbox_to_anchor=(1, 0.5), alignment="left", frameon=False,
        fontsize=8.5, title_fontsize=9, **look,
    )  # fmt: skip


def name_points(ax: "Axes", points: Array, names: Array) -> None:
    """Put each name at the nearest place above or below its point that is still free."""
    low, high = np.array([ax.get_xlim(), ax.get_ylim()]).T
    line, letter = 0.042, 0.017  # As shares of the axes.
    spots = (points - low) / (high - low)
    taken = [(x, y, letter) for x, y in spots]
    for (x, y), point, name in zip(spots, points, names, strict=True):
        text = safe_label(name, 18)
        half = letter * len(text) / 2
        across = float(np.clip(x, half, 1 - half))
        heights = [y + side * line * step for step in range(1, 9) for side in (1, -1)]
        free = (
            height
            for height in heights
            if 0.02 < height < 1
            and not any(
                abs(across - a) < half + w and abs(height - b) < 0.8 * line for a, b, w in taken
            )
        )
        height = next(free, heights[0])
        taken.append((across, height, half))
        arrow = {"arrowstyle": "-", "color": GREY, "lw": 0.5, "shrinkA": 0, "shrinkB": 3}
        ax.annotate(
            text, point, (across, height), textcoords="axes fraction", ha="center", va="center",
            fontsize=7.5, color=INK, arrowprops=arrow if abs(height - y) > 1.5 * line else None,
        )  # fmt: skip

"""The look that the plots share. It changes none of matplotlib's global settings."""

from typing import TYPE_CHECKING, cast

from fastfs.errors import optional_import
from fastfs.output.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, RED, GREY, INK = "#2a6fb0", "#d1495b", "#b4bcc6", "#3e4c59"
_PALETTE = (
    *(BLUE, RED, "#2a9d8f", "#e9a23b", "#7b5ea7"),
    *("#8c6d53", "#e07bb5", "#6c7a89", "#93b23c", "#4cc3e0"),
)


def colour(place: int) -> str:
    return _PALETTE[place % len(_PALETTE)]


def prepared(ax: "Axes | None", size: tuple[float, float] = (6, 4.4)) -> "Axes":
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


def literal(name: object, longest: int = 28) -> str:
    """A user's text as a label: shortened, and never read as mathematics."""
    text = printable(str(name))
    shortened = text if len(text) <= longest else text[: longest - 1] + "…"
    return shortened.replace("$", r"\$")

"""The scatter plot of projected samples."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fastfs._utils.types import Array, Data, PerSample, Selection
from fastfs.data.blocks import to_dense
from fastfs.data.categories import Categories, as_numbers
from fastfs.data.labels import label_values
from fastfs.io.inputs import as_dataset
from fastfs.plots.style import BLUE, GREY, colour, key_beside, safe_label, styled_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: After ten classes the colours repeat, with the next shape.
_SHAPES = "o^sD"
_MOST_CLASSES = 10 * len(_SHAPES)
#: Whole numbers with more values than this are shown as a measurement.
_MOST_NUMBERED = 20


def projection(
    scores: Data,
    y: "PerSample | None" = None,
    *,
    components: "Selection | None" = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Samples on two components, coloured by a label. A single component is drawn in strips.

    Parameters
    ----------
    scores : array or DataFrame
        An extractor's output: samples × components.
    y : array, optional
        A class or a number for each sample.
    components : list, optional
        Two names or positions. By default the first two.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import fastfs
    >>> fastfs.plots.projection([[0, 1], [1, 0], [3, 3]], ["a", "a", "b"]).get_xlabel()
    'component 1'
    """
    dataset = as_dataset(scores)
    chosen = dataset.feature_indices(slice(2) if components is None else components)[:2]
    points = to_dense(dataset.read(chosen))
    named = dataset.given_feature_names is not None
    titles = [
        safe_label(dataset.feature_names[i]) if named else f"component {i + 1}" for i in chosen
    ]
    labels = np.zeros(len(points)) if y is None else label_values(y, dataset)
    classes, numbers = Categories.of(labels, "y").in_own_order(), as_numbers(labels)
    fractional = any(isinstance(level, float) for level in classes.levels)
    if len(classes.levels) <= (2 if fractional else _MOST_NUMBERED):
        numbers = None
    title = safe_label(getattr(y, "name", None) or "")

    ax = styled_axes(ax)
    ax.set(xlabel=titles[0], ylabel=titles[1] if len(chosen) == 2 else title)
    if len(chosen) == 1:
        strips = np.random.default_rng(0).uniform(-0.25, 0.25, len(points)) - classes.codes
        points = np.column_stack([points, strips if numbers is None else numbers])
        if numbers is None:
            ax.set(yticks=[], ylabel="")
    size = float(np.clip(4000 / len(points), 3, 30))
    dot: dict[str, Any] = {"s": size, "linewidths": 0, "alpha": 0.8, "rasterized": size < 4}
    if y is None:
        ax.scatter(*points.T, color=BLUE, **dot)
    elif numbers is None:
        _by_class(ax, points, classes, title, dot)
    else:
        ax.scatter(*points[np.isnan(numbers)].T, color=GREY, **dot)
        shaded = ax.scatter(points[:, 0], points[:, 1], c=numbers, **dot)
        ax.figure.colorbar(shaded, ax=ax, label=title).ax.spines[:].set_visible(False)
    return ax


def _by_class(
    ax: "Axes", points: Array, classes: Categories, title: str, dot: dict[str, Any]
) -> None:
    """Large classes go underneath. Past `_MOST_CLASSES`, the smallest are grey."""
    sizes = np.bincount(classes.codes[classes.codes >= 0], minlength=len(classes.levels))
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CLASSES])
    dots, names = [], [safe_label(classes.levels[code], 20) for code in shown]
    for place, code in enumerate(shown):
        look: Any = {"color": colour(place), "marker": _SHAPES[place // 10], **dot}
        dots.append(
            ax.scatter(*points[classes.codes == code].T, zorder=2 + 1 / sizes[code], **look)
        )
    rest = ~np.isin(classes.codes, shown)
    if rest.any():
        dots.append(ax.scatter(*points[rest].T, color=GREY, **dot))
        names.append("others" if len(sizes) > len(shown) else "no label")
    spacing = {"ncols": 1 + (len(dots) > 21), "handletextpad": 0.1, "columnspacing": 0.5}
    key_beside(ax, dots, names, title=title, markerscale=(30 / dot["s"]) ** 0.5, **spacing)

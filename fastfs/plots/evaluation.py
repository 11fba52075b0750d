"""The plot of an `Evaluation`."""

from typing import TYPE_CHECKING, Protocol

import numpy as np

from fastfs.plots.style import BLUE, GREY, INK, RED, safe_label, styled_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_MOST_TICKS = 12


class Evaluated(Protocol):
    """What is drawn of an `Evaluation`, which imports this module for its `plot`."""

    def to_frame(self) -> "DataFrame": ...
    @property
    def tuned_error(self) -> float: ...
    @property
    def best_k(self) -> int: ...
    @property
    def baseline(self) -> str: ...
    @property
    def measure(self) -> str: ...


def error_curves(evaluation: Evaluated, *, ax: "Axes | None" = None) -> "Axes":
    """Error against the number of features, beside the biased error and the baseline.

    The band is the 95% margin of the gain over the baseline.

    Parameters
    ----------
    evaluation : Evaluation
        From `evaluate`.
    ax : Axes, optional
        Where to draw. By default on a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import numpy as np, fastfs
    >>> X, y = np.random.default_rng(0).normal(size=(40, 8)), np.arange(40) % 2
    >>> evaluation = fastfs.evaluate(X, y, fastfs.select.Filter("t"), ks=[1, 4])
    >>> fastfs.plots.error_curves(evaluation).get_xlabel()
    'features kept (k)'
    """
    table = evaluation.to_frame().sort_index()
    ks, columns = table.index.to_numpy(), ["error", "gain_margin", "biased_error", "baseline_error"]
    error, margin, biased, baseline = table[columns].to_numpy().T

    ax = styled_axes(ax)
    ax.fill_between(ks, error - margin, error + margin, color=BLUE, alpha=0.15, linewidth=0)
    ax.plot(ks, error, "o-", color=BLUE, markersize=4, label="selected in each fold, 95% band")
    ax.plot(
        ks, biased, "o--", color=RED, markersize=4, label="selected first (biased)", clip_on=False
    )
    if np.isfinite(evaluation.tuned_error):
        ax.axhline(evaluation.tuned_error, color=GREY, zorder=1, label="k tuned inside each fold")
    ax.axhline(baseline[0], color=INK, linestyle=":", zorder=1, label=evaluation.baseline)
    best = ks == evaluation.best_k
    ax.scatter(ks[best], error[best], s=130, facecolor="none", edgecolor=INK, label="best k")
    if ks[-1] > 10 * ks[0]:
        ax.set_xscale("log")
    ticks = ks[:: -(-len(ks) // _MOST_TICKS)]
    ax.set_xticks(ticks, [f"{k:,}" for k in ticks])
    ax.minorticks_off()
    ax.set(xlabel="features kept (k)", ylabel=safe_label(evaluation.measure, 40))
    ax.set_ylim(bottom=min(0, error.min(), biased.min()))
    ax.legend(frameon=False, fontsize=9, ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
    return ax

"""Plots of rankings, evaluations and projections.

Each draws on `ax`, or on a new figure, and returns the axes.
"""

from fastfs.plots.components import principal_components
from fastfs.plots.counts import library_sizes, mean_variance
from fastfs.plots.evaluation import error_curves
from fastfs.plots.projection import projection
from fastfs.plots.samples import distribution, heatmap, kaplan_meier, roc_curves
from fastfs.plots.scores import ma, p_histogram, top_scores, volcano

__all__ = [
    "distribution",
    "error_curves",
    "heatmap",
    "kaplan_meier",
    "library_sizes",
    "ma",
    "mean_variance",
    "p_histogram",
    "principal_components",
    "projection",
    "roc_curves",
    "top_scores",
    "volcano",
]

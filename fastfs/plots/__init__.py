"""Pictures of a `Ranking`. Each draws on `ax`, or on a new figure, and returns the axes."""

from fastfs.plots.evaluation import error_curves
from fastfs.plots.projection import projection
from fastfs.plots.samples import distribution, heatmap, roc_curves
from fastfs.plots.scores import p_histogram, top_scores, volcano

__all__ = [
    "distribution",
    "error_curves",
    "heatmap",
    "p_histogram",
    "projection",
    "roc_curves",
    "top_scores",
    "volcano",
]

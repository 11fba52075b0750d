"""ReliefF on data of any size: find each sample's neighbours, then score features against them."""

from fastfs.select.multivariate.relief.estimator import ReliefF

__all__ = ["ReliefF"]

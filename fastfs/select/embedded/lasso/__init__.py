"""The lasso on data of any size: solve on a working set of features, then check all the others."""

from fastfs.select.embedded.lasso.estimator import Lasso

__all__ = ["Lasso"]

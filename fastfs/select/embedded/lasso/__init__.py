"""The lasso on data of any size: solve on a working set of features, then check all the others."""

"""p-values that hold for sparse, tied and skewed features: see "p-values" in the manual."""

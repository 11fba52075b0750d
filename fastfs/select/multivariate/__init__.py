"""Multivariate filters, which judge a feature beside the others."""

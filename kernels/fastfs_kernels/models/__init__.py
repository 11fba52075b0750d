"""Fitting models, and their tail probabilities."""

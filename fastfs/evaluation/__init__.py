"""Nested cross-validation of a selector and a model."""

"""Sums for each class and feature."""

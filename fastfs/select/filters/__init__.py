"""Filters, which judge each feature alone."""

"""Logarithms, and common scales for samples and for features."""

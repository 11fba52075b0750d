"""Cutting text into terms, and numbering them."""

"""Matrices and their names, and one reader per file format."""

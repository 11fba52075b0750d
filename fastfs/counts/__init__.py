"""Differential expression of sequencing counts."""

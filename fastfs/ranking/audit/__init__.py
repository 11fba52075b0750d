"""Samples that look swapped, failed or duplicated."""

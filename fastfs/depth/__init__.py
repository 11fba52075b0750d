"""Sequencing depth: library sizes, and the values that counts are scored on."""

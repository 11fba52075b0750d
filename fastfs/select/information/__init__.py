"""Binned features, and the information that they share."""

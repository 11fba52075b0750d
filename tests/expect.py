"""Marks for the warnings that a test's data is made to raise. Any other warning is an error."""

import pytest


def warnings_of(*starts, category="fastfs.FastfsWarning"):
    """Allow the warnings whose text starts with one of these patterns, which have no colon."""
    return pytest.mark.filterwarnings(*(f"ignore:{start}:{category}" for start in starts))


gaps = warnings_of("No .* for .* with missing values")
no_variation = warnings_of("No variation within the classes")
infinities = warnings_of("Infinite values in")
no_zeros = warnings_of("chi2, info_gain and the other presence scores")
unlabelled = warnings_of("Left out .* with no label")

"""What a scan gathers about each feature.

The summaries are in moments, presence, order, regression and weighted; the other files serve them.
"""

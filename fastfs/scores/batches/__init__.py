"""Comparing within batches: `pools` add up the batches' parts, and `statistics` score the sums."""

"""Wrappers, which judge a subset by a learner's error."""

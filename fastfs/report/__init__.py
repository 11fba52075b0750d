"""The HTML report of a ranking."""

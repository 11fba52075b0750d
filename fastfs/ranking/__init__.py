"""`rank` and its kin: from a label and a list of scores to a `Ranking`."""

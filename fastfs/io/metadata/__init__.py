"""Sample sheets, feature tables and labels, joined to a Dataset."""

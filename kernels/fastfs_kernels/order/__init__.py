"""Ranks and bin counts: by strips for dense data, and by runs for any data."""

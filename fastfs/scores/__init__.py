"""From summaries to statistics. Every score is one entry in `table.SCORES`."""

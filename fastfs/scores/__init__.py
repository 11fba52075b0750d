"""From summaries to columns. Every score is a `Statistic`, listed in `table.STATISTICS`."""

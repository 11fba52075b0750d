"""Plans blocks within the memory budget, runs tasks on them, and merges their summaries."""

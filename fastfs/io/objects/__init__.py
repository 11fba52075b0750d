"""Arrays, data frames and AnnData objects as input."""

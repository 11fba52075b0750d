"""R's .rds and .RData files: their objects, data frames, matrices and experiments."""

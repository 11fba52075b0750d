"""One reader for each format that is not HDF5, and what they share."""

"""One reader for each format that is neither a plain table, nor HDF5 or Zarr."""

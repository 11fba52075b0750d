"""Stores of nested groups and arrays, HDF5 or Zarr, and the formats that are built on them."""

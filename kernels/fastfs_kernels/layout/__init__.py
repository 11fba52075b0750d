"""Rearranging stored values: HDF5 chunks, sparse matrices and transposes."""

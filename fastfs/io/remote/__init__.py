"""HDF5 files and Zarr stores at URLs, through fsspec."""

"""Reading and writing the datasets of HDF5 files."""

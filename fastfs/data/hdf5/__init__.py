"""HDF5 files, read where they lie: plain ones, h5ad, 10x, loom, GCTX and ARCHS4."""

from fastfs.data.hdf5.formats import FORMATS
from fastfs.data.hdf5.opening import from_h5py, open_hdf5, survey

__all__ = ["FORMATS", "from_h5py", "open_hdf5", "survey"]

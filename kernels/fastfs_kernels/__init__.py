"""The Numba kernels of fastfs: arrays in, arrays out. They check no bounds and start no threads."""

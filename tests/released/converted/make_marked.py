"""Wrote marked.h5ad: whole numbers that are no counts, with library sizes and a warning kept."""

from pathlib import Path

import numpy as np

import fastfs

VALUES, SIZES = np.arange(90).reshape(3, 30) % 7, np.array([100.0, 200, 400])
WARNING = "Values were imputed."

if __name__ == "__main__":
    data = fastfs.open(VALUES).with_library_sizes(SIZES)
    data.pvalue_warnings = (WARNING,)
    fastfs.convert(data, Path(__file__).with_name("marked.h5ad"))

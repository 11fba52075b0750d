"""The classic data sets of feature selection, from the folder that FASTFS_TEST_DATA names."""

import numpy as np
import pandas as pd
from scipy.io import loadmat
from sklearn.preprocessing import scale

from benchmarks.workloads import real_data

#: Madelon's informative features and their linear combinations. The other 480 are noise.
MADELON_REAL = {28, 48, 64, 105, 128, 153, 241, 281, 318, 336, 338, 378, 433, 442, 451, 453, 455}
MADELON_REAL |= {472, 475, 493}


def matlab(name):
    file = loadmat(real_data() / "benchmarks" / "skfeature" / f"{name}.mat")
    return file["X"], file["Y"].ravel()


def _logged(path):
    table = pd.read_csv(real_data() / "benchmarks" / path, index_col=0)
    return np.log(table.drop(columns="class").to_numpy()), table["class"].to_numpy(str)


def colon():
    """Logged, then standardised by sample and by gene."""
    X, y = _logged("alon_colon/derived_colon.csv")
    return scale(scale(X, axis=1)), y


def srbct():
    return _logged("khan_srbct/derived_srbct.csv")

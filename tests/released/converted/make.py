"""Wrote the files beside it, with fastfs 0.1.0. They are never written again by a later version."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import fastfs

VALUES = (np.arange(30).reshape(6, 5) * 7 % 4 * 1.5).astype("f4")
VALUES[4, 2] = np.nan
GENES = ["CD4", "007", "NA", "SEPT2", "β-actin"]
SAMPLES = pd.DataFrame(
    {
        "group": ["case", "control", "case", None, "control", "case"],
        "stage": pd.Categorical(["II", "I", "III", "I", "II", "I"], ["III", "II", "I"], True),
        "age": [61.5, 48.0, np.nan, 70.25, 55.0, 39.0],
        "visits": pd.array([1, None, 3, 2, 2, 9], "Int64"),
        "smoker": [True, False, False, True, False, True],
    },
    index=[f"patient {number}" for number in range(6)],
)

if __name__ == "__main__":
    assert fastfs.__version__ == "0.1.0"
    for name, values, compression in (
        ("dense", VALUES, None),
        ("sparse", sparse.csr_array(VALUES), "gzip"),
    ):
        data = fastfs.open(values, feature_names=GENES, sample_names=SAMPLES.index, samples=SAMPLES)
        path = Path(__file__).with_name(f"{name}.h5ad")
        fastfs.convert(data, path, y="group", compression=compression)

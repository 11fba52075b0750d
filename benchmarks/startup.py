"""Start-up: a whole `fastfs rank` on a small table, beside merely importing scikit-learn."""

import os
import subprocess
import sys
import tempfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.harness import THREADS, Row, best_times, print_rows

PEER = "import sklearn.feature_selection"


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)


def rows():
    values, labels = np.random.default_rng(0).normal(size=(40, 200)), np.arange(40) % 2
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "small.csv")
        pd.DataFrame(values).add_prefix("gene").assign(y=labels).to_csv(table, index=False)

        def rank(cache=Path(folder, "cache")):
            arguments = ["rank", table, "--label", "y", "--threads", THREADS]
            return python("-m", "fastfs", *arguments, NUMBA_CACHE_DIR=str(cache))

        ours = pd.read_csv(BytesIO(rank().stdout), sep="\t", index_col="feature")["t"]
        expected = stats.ttest_ind(values[labels == 1], values[labels == 0]).statistic
        np.testing.assert_allclose(ours[[f"gene{i}" for i in range(200)]], expected, rtol=1e-9)
        warm, cold, peer = best_times(
            rank, lambda: rank(tempfile.mkdtemp(dir=folder)), lambda: python("-c", PEER)
        )
    yield Row("`fastfs rank`, small table, warm", warm, f"`{PEER}`", peer)
    yield Row("the same, first ever run", cold, "the same", peer)


if __name__ == "__main__":
    print_rows(rows())

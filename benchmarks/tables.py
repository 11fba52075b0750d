"""Reading and writing tables, and whole commands beside the scripts that they replace."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import fastfs
from benchmarks import workloads
from benchmarks.harness import THREADS, Row, best_times
from benchmarks.startup import python

READING = """
import sys
import numpy as np, pandas as pd
table = pd.read_csv(sys.argv[1], sep="\\t", index_col=0)
y = pd.read_csv(sys.argv[2], index_col=0)["group"][table.columns].to_numpy()
"""
#: For each command, its options and what the script does after reading.
SCRIPTS = {
    "rank": (
        ["--scores", "t"],
        """
from sklearn.feature_selection import f_classif
f, p = f_classif(table.to_numpy().T, y)
pd.DataFrame({"f": f, "p": p}, table.index).sort_values("p").to_csv(sys.argv[3], sep="\\t")
""",
    ),
    "select": (
        ["-k", "50"],
        """
from sklearn.feature_selection import SelectKBest
kept = SelectKBest(k=50).fit(table.to_numpy().T, y).get_support()
table.index[kept].to_series().to_csv(sys.argv[3], sep="\\t")
""",
    ),
}


def write(path, values):
    """Genes × samples."""
    frame = pd.DataFrame(values).add_prefix("s").add_prefix("gene", axis=0)
    frame.rename_axis("gene_id").to_csv(path, sep="\t")


def reading(path, values, kind):
    write(path, values)

    def read():
        return fastfs.open(path, features_in="rows", threads=THREADS)

    np.testing.assert_array_equal(read().read().T, values)
    ours, theirs = best_times(read, partial(pd.read_csv, path, sep="\t", index_col=0))
    return Row(f"`open`, table of {kind}", ours, "pandas' `read_csv`", theirs, 1)


def commands(path):
    sheet, ours, theirs = (path.with_name(name) for name in ("sheet.csv", "a.tsv", "b.tsv"))
    groups = pd.Series(workloads.labels(500), name="group").add_prefix("s")
    groups.rename_axis("sample").to_csv(sheet)
    for name, (options, script) in SCRIPTS.items():
        given = [path, "--samples", sheet, "--label", "group", "--threads", THREADS, "-o", ours]
        seconds, peer = best_times(
            partial(python, "-m", "fastfs", name, *given, *options),
            partial(python, "-c", READING + script, path, sheet, theirs),
        )
        best = [pd.read_csv(each, sep="\t", nrows=50).iloc[:, 0] for each in (ours, theirs)]
        assert set(best[0]) == set(best[1])
        job = f"`fastfs {name}`, table to table"
        yield Row(job, seconds, "a pandas and scikit-learn script", peer)


def rows():
    random = np.random.default_rng(0)
    counts = random.negative_binomial(
        2, 2 / (2 + random.lognormal(4, 2, (20_000, 1))), (20_000, 500)
    )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.tsv")
        yield reading(path, counts, "counts")
        yield reading(path, random.normal(8, 2, counts.shape).round(4), "decimals")
        yield from commands(path)

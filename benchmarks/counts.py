"""Differential expression of counts, beside edgeR and limma in R: python -m benchmarks.counts"""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import fastfs
from benchmarks.harness import THREADS, Row, best_time, print_rows

#: Prints the seconds that the analysis took, without starting R or reading the counts.
PIPELINE = """
suppressMessages({library(edgeR); library(limma)})
counts <- matrix(readBin("counts", "integer", 2e6), 20000)
design <- model.matrix(~ factor(0:99 %% 4) + factor(0:99 %/% 50))
analyse <- function(counts) {
  y <- DGEList(counts)
  y <- calcNormFactors(y[filterByExpr(y, design), , keep.lib.sizes = FALSE])
  topTable(eBayes(lmFit(voom(y, design), design)), coef = 5, number = Inf, sort.by = "none")
}
invisible(analyse(counts[1:500, ]))
cat(system.time(table <- analyse(counts))[["elapsed"]])
writeBin(c(table$t, table$logFC, table$adj.P.Val), "table")
"""


def study():
    """100 samples × 20,000 genes, negative binomial, in two groups and four batches."""
    random = np.random.default_rng(0)
    group, batch = np.arange(100) // 50, np.arange(100) % 4
    logs = random.normal(4, 2, 20_000) + random.normal(0, 0.3, (100, 1))
    logs += random.normal(0, 0.2, (4, 20_000))[batch]
    logs += np.outer(group, random.normal(size=20_000) * (random.random(20_000) < 0.1))
    size = random.gamma(4, 3, 20_000) + 1
    counts = random.negative_binomial(size, size / (size + np.exp(logs)))
    return counts.astype(np.int32), group, np.array(list("abcd"))[batch]


def analyse(counts, group, batch):
    ranking = fastfs.differential_expression(counts, group, covariates=batch, threads=THREADS)
    return ranking["moderated_t"], ranking["mean_diff"], ranking["moderated_t_q"]


def in_r(counts):
    """R's seconds and its table, or None twice if R, edgeR or limma is absent."""
    if shutil.which("Rscript") is None:
        return None, None
    with tempfile.TemporaryDirectory() as folder:
        counts.tofile(Path(folder, "counts"))
        Path(folder, "voom.R").write_text(PIPELINE)
        run = subprocess.run(["Rscript", "voom.R"], cwd=folder, capture_output=True, text=True)
        if run.returncode and "there is no package" in run.stderr:
            return None, None
        run.check_returncode()
        return float(run.stdout), np.fromfile(Path(folder, "table")).reshape(3, -1)


def rows():
    data = study()
    theirs, expected = in_r(data[0])
    if expected is not None:
        np.testing.assert_allclose(analyse(*data), expected, rtol=1e-6, atol=1e-9)
    ours = best_time(lambda: analyse(*data))
    peer = "edgeR's filter and TMM, voom, limma"
    yield Row("`differential_expression`, counts", ours, peer, theirs, 40)


if __name__ == "__main__":
    print_rows(rows())

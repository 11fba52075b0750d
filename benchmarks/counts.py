"""Differential expression of counts, beside limma and DESeq2 in R: python -m benchmarks.counts"""

import numpy as np

import fastfs
from benchmarks import peers
from benchmarks.harness import THREADS, Row, best_time, print_rows

DESIGN = "design <- model.matrix(~ factor(0:99 %% 4) + y); storage.mode(X) <- 'integer'"
VOOM = """{
  d <- DGEList(X)
  d <- calcNormFactors(d[filterByExpr(d, design), , keep.lib.sizes = FALSE])
  topTable(eBayes(lmFit(voom(d, design), design)), coef = 5, number = Inf, sort.by = "none")$t
}"""
DESEQ2 = """{
  d <- DESeqDataSetFromMatrix(X[edgeR::filterByExpr(X, design), ], data.frame(y), ~1)
  results(DESeq(d, full = design))$stat
}"""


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


def row(method, genes, peer, package, call, floor, tolerance, share):
    counts, group, batch = study()
    counts = counts[:, :genes].copy()

    def run():
        options = {"covariates": batch, "method": method, "threads": THREADS}
        ranking = fastfs.differential_expression(counts, group, **options)
        ranking["moderated_t_q"]
        return ranking["moderated_t"][ranking.kept]

    theirs, expected = peers.in_r(package, call, counts, group, repeats=2, before=DESIGN)
    if theirs:
        assert np.isclose(run(), expected, tolerance).mean() >= share
    return Row(f"`{method}`, 100 × {genes:,} counts", best_time(run), peer, theirs, floor)


def rows():
    yield row("voom", 20_000, "edgeR's filter and TMM, voom, limma", "edgeR", VOOM, 40, 1e-6, 1)
    yield row("deseq2", 4_000, "DESeq2", "DESeq2", DESEQ2, 20, 0.03, 0.97)


if __name__ == "__main__":
    print_rows(rows())

"""A random intercept for each gene, beside lmerTest in R: python -m benchmarks.repeated"""

import numpy as np

import fastfs
from benchmarks import peers
from benchmarks.harness import THREADS, Row, best_time, print_rows

SAMPLES, GENES, GENES_IN_R = 252, 4_000, 50
DESIGN = "subject <- factor(0:251 %/% 15); late <- 0:251 %% 15 > 6"
LOOP = """apply(X, 1, function(gene) {
  coef(summary(lmer(gene ~ late + y + (1 | subject))))["y", "t value"]
})"""


def rows():
    random, (subject, time) = np.random.default_rng(0), np.divmod(np.arange(SAMPLES), 15)
    own = random.normal(size=(17, GENES)) * random.lognormal(-0.5, 0.5, GENES)
    X, arm = own[subject] + random.normal(size=(SAMPLES, GENES)), subject % 2

    def run():
        ranking = fastfs.rank(X, arm, covariates=time > 6, replicate=subject, threads=THREADS)
        ranking["t_q"]
        return ranking["t"]

    theirs, expected = peers.in_r("lmerTest", LOOP, X[:, :GENES_IN_R], arm, 2, DESIGN)
    if theirs:
        np.testing.assert_allclose(run()[:GENES_IN_R], expected, rtol=1e-3)
        theirs *= GENES / GENES_IN_R
    job, peer = f"`replicate`, {SAMPLES} × {GENES:,}", f"lmerTest, scaled from {GENES_IN_R} genes"
    yield Row(job, best_time(run), peer, theirs, 300)


if __name__ == "__main__":
    print_rows(rows())

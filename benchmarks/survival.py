"""`cox` beside R's `coxph.fit` in a loop."""

import numpy as np

import fastfs
from benchmarks import peers, workloads
from benchmarks.harness import THREADS, Row, best_time

#: `y` is the time, negated where it is censored.
LOOP = """{
  times <- Surv(abs(y), y > 0)
  control <- coxph.control()
  apply(X, 1, function(x) {
    fit <- coxph.fit(matrix(x), times, NULL, NULL, NULL, control, NULL, "efron", NULL, FALSE)
    fit$coefficients / sqrt(fit$var[1])
  })
}"""


def rows():
    X, _ = workloads.normal(500, 20_000)
    random = np.random.default_rng(2)
    times, events = 1 + random.exponential(400, 500).round(), random.random(500) < 0.6

    def run():
        ranking = fastfs.rank(X, times, event=events, threads=THREADS)
        return ranking["cox"], ranking["cox_p"]

    theirs, z = peers.in_r("survival", LOOP, X, np.where(events, times, -times), repeats=1)
    if theirs:
        np.testing.assert_allclose(run()[0], z, atol=1e-6)
    yield Row("`cox`, survival", best_time(run), "R's `coxph.fit` in a loop", theirs, 20)

"""The hot loops compile to vector instructions. A small edit can silently undo that."""

import re

import numba
import numpy as np
import pytest

import fastfs
from fastfs_kernels.models import voom
from fastfs_kernels.moments import presence
from tests import expect, twins

pytestmark = pytest.mark.skipif(
    bool(numba.config.DISABLE_JIT or numba.config.BOUNDSCHECK), reason="needs the tuned build"
)


@pytest.mark.parametrize(
    "kernel",
    [presence.presence_totals, voom.log_counts],
    ids=lambda kernel: kernel.__name__,
)
@expect.no_zeros
def test_loops_run_across_features(kernel):
    X = np.random.default_rng(0).normal(size=(30, 9)).astype("f4")
    fastfs.differential_expression((50 + X).round(), twins.shuffled_labels(0, 30))
    X[0, 0] = np.nan
    fastfs.rank(X, twins.shuffled_labels(0, 30, 3), scores="f,chi2")
    fresh = numba.jit(**kernel.targetoptions)(kernel.py_func)  # Cached code cannot be inspected.
    fresh.compile(kernel.signatures[0])
    assert re.search(r"fadd <\d+ x double>", fresh.inspect_llvm(kernel.signatures[0]))

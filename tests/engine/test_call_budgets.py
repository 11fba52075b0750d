"""Every public call that takes `memory` keeps to it, on a file twice as large."""

import inspect
import tracemalloc
from operator import attrgetter

import anndata
import numpy as np
import pandas as pd
import pytest

import fastfs
from fastfs import extract, plots, prepare, select, stats
from tests import expect

pytestmark = pytest.mark.slow

BUDGET, SHAPE = 16_000_000, (1000, 4000)
#: The names, the labels and the result, which the budget does not cover.
BESIDES = 2_000_000
#: Pictures take a fixed amount too, as the page of limits says.
PICTURES = {"plots.principal_components": 40_000_000, "write_report": 150_000_000}
RUN = {"memory": BUDGET, "threads": 2}
WORDS = [" ".join(f"w{(line * 7 + n) % 900}" for n in range(900)) for line in range(900)]


def scanned(view):
    """Lazy results do their work when they are read."""
    return fastfs.rank(view, scores="variance", **RUN)


def fitting(estimator):
    return lambda data: estimator.set_params(**RUN).fit(data, "group")


def preparing(estimator):
    return lambda data: scanned(estimator.set_params(**RUN).fit_transform(data))


def as_scanpy(data):
    adata = anndata.read_h5ad(data.origin, backed="r")
    fastfs.rank_genes_groups(adata, "group", method="wilcoxon", **RUN)
    adata.file.close()


CALLS = {
    "rank": lambda data: fastfs.rank(data, "group", positive="b", **RUN),
    "markers": lambda data: fastfs.markers(data, "donor", **RUN),
    "permutation_test": lambda data: fastfs.permutation_test(data, "group", permutations=3, **RUN),
    "differential_expression": lambda data: fastfs.differential_expression(data, "group", **RUN),
    "gene_sets": lambda data: fastfs.gene_sets(
        fastfs.rank(data, "group", scores="t", **RUN), data, {"a": data.feature_names[:200]}, **RUN
    ),
    "rank_genes_groups": as_scanpy,
    "interactions": lambda data: fastfs.interactions(data, "group", **RUN),
    "evaluate": lambda data: fastfs.evaluate(data, "group", select.Filter(), ks=[2], cv=2, **RUN),
    "convert": lambda data: fastfs.convert(data, f"{data.origin}.copy.h5ad", **RUN),
    "open": lambda data: fastfs.open(f"{data.origin}.csv", **RUN).close(),
    "open_text": lambda data: fastfs.open_text(WORDS[: data.shape[0]], **RUN).close(),
    "extract.WordCounter": lambda data: extract.WordCounter(**RUN).fit(WORDS[: data.shape[0]]),
    "score_func": lambda data: fastfs.score_func("auc", **RUN)(data, data.annotation("group")),
    "plots.principal_components": lambda data: plots.principal_components(
        fastfs.rank(data, "group", scores="t", **RUN), data, **RUN
    ),
    "write_report": lambda data: fastfs.write_report(
        fastfs.rank(data, "group", scores="t", **RUN), f"{data.origin}.html", data, **RUN
    ),
    "prepare.aggregate": lambda data: prepare.aggregate(data, "donor", **RUN),
    "prepare.collapse_features": lambda data: prepare.collapse_features(data, "symbol", **RUN),
    "prepare.drop_incomplete": lambda data: prepare.drop_incomplete(data, **RUN),
    "prepare.drop_outlying": lambda data: prepare.drop_outlying(data, max_share=0.5, **RUN),
    "prepare.filter_expression": lambda data: prepare.filter_expression(data, min_cpm=1, **RUN),
    "prepare.library_sizes": lambda data: prepare.library_sizes(data, **RUN),
    "prepare.rank_imputed": lambda data: prepare.rank_imputed(
        data.take_features(slice(2500)),
        "group",
        scores="t",
        imputations=2,
        factors=1,
        max_iter=2,
        **RUN,
    ),
    "prepare.transform": lambda data: scanned(prepare.transform(data, "quantile", **RUN)),
    "prepare.Impute": preparing(prepare.Impute()),
    "prepare.Outliers": preparing(prepare.Outliers(method="mad")),
    "prepare.Softmax": preparing(prepare.Softmax()),
    "prepare.Standardize": preparing(prepare.Standardize()),
    "stats.t_test": lambda data: stats.t_test(data, mean=30, **RUN),
    "stats.z_test": lambda data: stats.z_test(data, mean=30, sigma=5, **RUN),
    "select.Exhaustive": fitting(select.Exhaustive(prefilter=6)),
    "select.HighlyVariable": fitting(select.HighlyVariable(50, flavor="seurat_v3")),
    "select.MarkovBlanket": fitting(select.MarkovBlanket(3, prefilter=20)),
    "select.Sequential": fitting(select.Sequential(k=2, prefilter=10)),
    "select.Stable": fitting(select.Stable(select.Filter(k=5), n_pairs=2)),
    "select.Winnow": lambda data: fitting(select.Winnow(3, epochs=1))(
        data.take_features(slice(2250))  # It holds the active cells, and here half are.
    ),
    "select.BoostedStumps": fitting(select.BoostedStumps(rounds=3)),
    **{
        f"select.{name}": fitting(getattr(select, name)(k=2))
        for name in ("Filter", "MRMR", "JMI", "CMIM", "BestPairs", "Lasso", "BestSubset")
    },
    "select.ReliefF": lambda data: fitting(select.ReliefF(2))(data.take_features(slice(3000))),
    **{
        f"extract.{name}": fitting(getattr(extract, name)(1, tol=0.1))
        for name in ("PCA", "ICA", "LDA", "MMC")
    },
    "extract.OrthogonalCentroid": fitting(extract.OrthogonalCentroid(1)),
}


def write_study(folder, height, width):
    random, path = np.random.default_rng(0), folder / f"{height}.h5ad"
    donor = np.arange(height) % 6
    obs = pd.DataFrame({"group": np.array(["a", "b"])[donor % 2], "donor": donor.astype(str)})
    var = pd.DataFrame({"symbol": (np.arange(width) // 2).astype(str)})
    rates = random.uniform(20, 40, width) + 20 * (donor % 2)[:, None] * (np.arange(width) < 90)
    X = random.poisson(rates).astype(np.float64)
    anndata.AnnData(X, obs.rename(str), var.rename(str)).write_h5ad(path)
    table = pd.DataFrame(X[:, :2250].astype(int)).add_prefix("g").add_prefix("s", axis=0)
    table.to_csv(f"{path}.csv")
    return path


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A small file, which loads the code, and a large one."""
    folder = tmp_path_factory.mktemp("calls")
    return write_study(folder, 200, 100), write_study(folder, *SHAPE)


def test_no_call_is_missing():
    packages = {"": fastfs} | {f"{p.__name__[7:]}.": p for p in (extract, plots, prepare, select)}
    names = [
        p + name
        for p, package in (packages | {"stats.": stats}).items()
        for name in package.__all__
    ]
    calls = {name: attrgetter(name)(fastfs) for name in names}
    assert set(CALLS) == {
        name
        for name, call in calls.items()
        if (inspect.isfunction(call) or hasattr(call, "fit"))
        and "memory" in inspect.signature(call).parameters
    }


@pytest.mark.parametrize("name", CALLS)
@expect.warnings_of(
    "Taking .* as the positive", "The values look like counts", "The EM fit had not"
)
def test_the_peak_is_within_the_budget(files, name):
    with fastfs.open(files[0]) as small, fastfs.open(files[1]) as large:
        CALLS[name](small)
        tracemalloc.start()
        try:
            CALLS[name](large)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak <= BUDGET + PICTURES.get(name, BESIDES)

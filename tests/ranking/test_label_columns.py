"""A label that is made of several columns."""

import numpy as np
import pandas as pd
import pytest

import fastfs
from fastfs import FastfsWarning, InputError

COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(np.arange(30, 60), (24, 30))).add_prefix("g")
GENES = np.log2(COUNTS)
SHEET = pd.DataFrame({"line": ["wt", "ko"] * 12, "dose": [2] * 12 + [10] * 12})
TABLE = GENES.join(SHEET)
JOINED = (SHEET["line"] + "_" + SHEET["dose"].astype(str)).to_numpy()


def converted(data, y, folder):
    with fastfs.open(fastfs.convert(data, folder / "x.h5ad", y=y)) as dataset:
        return fastfs.rank(dataset)["f"]


CALLS = {
    "rank": lambda X, y, _: fastfs.rank(X, y, contrast="ko_10 - wt_2")["t"],
    "markers": lambda X, y, _: fastfs.markers(X, y, scores="t")["ko_2"]["t"],
    "roc": lambda X, y, _: fastfs.roc_curve(X, y, "g1", positive="ko_2").tpr,
    "filter": lambda X, y, _: fastfs.select.Filter("f", k=3).fit(X, y).transform(X[:2]),
    "lda": lambda X, y, _: fastfs.extract.LDA().fit(X, y).components_,
    "convert": converted,
}


@pytest.mark.parametrize("y", [["line", "dose"], "line, dose"])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_columns_give_what_their_joined_values_do(call, y, tmp_path):
    np.testing.assert_allclose(call(TABLE, y, tmp_path), call(GENES, JOINED, tmp_path))


@pytest.mark.parametrize("y", [("dose", "line"), "dose,line"])
def test_classes_keep_their_order_and_can_be_written_in_a_contrast(y):
    options = {"compare": {"x": "10_ko - 2_ko"}, "replicate": np.arange(24) // 4}
    found = fastfs.differential_expression(COUNTS.join(SHEET), y, **options)["x"]
    assert found.target.groups == ["2_ko", "2_wt", "10_ko", "10_wt"]
    assert found.target.describe() == "dose,line: 10_ko (3) against 2_ko (3)"


def test_a_column_with_a_comma_and_a_list_of_labels_keep_their_meanings():
    found = fastfs.rank(GENES.assign(**{"g1,g2": [0, 1] * 12}), "g1,g2")
    assert (len(found), found.target.groups) == (30, [0, 1])
    found = fastfs.rank(GENES[:2], ["g1", "g2"], positive="g1", scores="auc")
    assert (len(found), found.target.groups) == (30, ["g2", "g1"])
    assert len(fastfs.rank(TABLE.rename(columns={"line": "a,b"}), ["a,b", "dose"])) == 30


def test_gaps_typos_and_clashes():
    with pytest.warns(FastfsWarning, match="Left out 1 sample"):
        fastfs.rank(TABLE.assign(dose=[np.nan, *SHEET["dose"][1:]]), ["line", "dose"])
    with pytest.raises(InputError, match="Did you mean 'line'"):
        fastfs.rank(fastfs.open(GENES).with_annotations(SHEET), ["lime", "dose"])
    with pytest.raises(InputError, match="y has 2 values"):
        fastfs.rank(GENES, ["a", "b"])
    with pytest.raises(InputError, match="would be called 'a_b_c'"):
        fastfs.rank(GENES.assign(x=["a_b", "a"] * 12, y=["c", "b_c"] * 12), ["x", "y"])
    with pytest.raises(InputError, match="line,dose"):
        fastfs.rank(TABLE, [0, 0, 1] * 8, covariates="line,dose")

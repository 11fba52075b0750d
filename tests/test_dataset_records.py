"""What a `Dataset` records beside its values, and that views keep it."""

import numpy as np
import pandas as pd
import pytest

import fastfs
from fastfs.data.scale import Scale


def test_views_keep_what_is_recorded():
    frame = pd.DataFrame(np.arange(12.0).reshape(4, 3), columns=list("abc"))
    symbols = pd.DataFrame({"symbol": ["C", "A", "A", "Z"]}, index=list("caaz"))
    dataset = fastfs.open(frame).with_features(symbols).with_scale(Scale("log", 2))
    with pytest.warns(fastfs.FastfsWarning, match="Mind"):
        dataset = dataset.with_library_sizes([10, 20, 30, 40]).with_warning("Mind this.")
    view = dataset.take_samples(np.array([False, True, False, True])).take_features(["a", "c"])
    assert view.features.symbol.to_dict() == {"a": "A", "c": "C"}
    assert view.library_sizes.tolist() == [20, 40]
    assert (str(view.likely_scale()), view.notes) == ("log2(x + 1)", ("Mind this.",))
    assert view.with_library_sizes([1, 2]).library_sizes.tolist() == [1, 2]
    assert dataset.library_sizes.tolist() == [10, 20, 30, 40]


def test_scale_is_guessed_from_the_values():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.gamma(0.5, 40, 300), (50, 300)) + 0.0
    logs = np.log1p(counts)
    made = {"counts": counts, "linear": counts / 1.7, "log": logs, "scaled": logs - logs.mean(0)}
    for kind, values in made.items():
        assert fastfs.open(values).likely_scale() == Scale(kind, guessed=True)
    assert fastfs.open(counts > 3).likely_scale() is None

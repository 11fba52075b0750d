"""Survival statuses as data portals and R write them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastfs

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(30, 2)), columns=["a", "b"]).assign(days=np.arange(1, 31))
SEEN = RANDOM.random(30) < 0.6


@pytest.mark.parametrize(
    ("censored", "seen", "event"),
    [
        ("0:LIVING", "1:DECEASED", "status"),
        ("0:DiseaseFree", "1:Recurred/Progressed", "status"),
        ("0:ALIVE OR DEAD TUMOR FREE", "1:DEAD WITH TUMOR", "status"),
        ("0:Metastasis free", "1:Metastasis", "status"),
        ("DiseaseFree", "Recurred/Progressed", "status"),
        (1, 2, "status == 2"),
        (2, 1, "status==1"),
        ("well", "very ill", "status == 'very ill'"),
    ],
)
def test_codings_of_the_event(tmp_path, censored, seen, event):
    table = TABLE.assign(status=np.where(SEEN, seen, censored))
    table.to_csv(tmp_path / "patients.tsv", sep="\t", index=False)
    expected = fastfs.rank(TABLE, "days", event=SEEN)
    for data in (table, tmp_path / "patients.tsv"):
        found = fastfs.rank(data, "days", event=event)
        assert list(found.names) == ["a", "b"]
        assert_allclose(found["cox"], expected["cox"])


@pytest.mark.parametrize(("censored", "seen"), [(1, 2), (-1, 1), ("0:DECEASED", "1:LIVING")])
def test_a_doubtful_coding_is_refused_with_the_remedy(censored, seen):
    with pytest.raises(fastfs.InputError, match=f'event="status == {seen}"'):
        fastfs.rank(TABLE.assign(status=np.where(SEEN, seen, censored)), "days", event="status")

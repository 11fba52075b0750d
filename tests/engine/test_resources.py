import math

import numpy as np
import pytest

from fastfs._utils import positional_io
from fastfs._utils.threads import in_threads
from fastfs.engine import spill
from fastfs.engine.resources import cpu_quota


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, math.inf),
        ({"cpu.max": "max 100000\n"}, math.inf),
        ({"cpu.max": "250000 100000\n"}, 2.5),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, math.inf),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 0.5),
    ],
)
def test_a_containers_quota(files, cores, tmp_path):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert cpu_quota(tmp_path) == cores


@pytest.mark.parametrize("scatters", {positional_io.HAS_PREADV, False})
def test_threads_share_a_temporary_file(scatters, monkeypatch):
    monkeypatch.setattr(positional_io, "HAS_PREADV", scatters)
    with spill.store(on_disk=True) as store:

        def there_and_back(size):
            ticket, back = store.put(np.arange(size) * size), np.empty(size - 3, int)
            store.fetch(ticket, 3, back)
            return np.array_equal(back, np.arange(3, size) * size)

        assert all(in_threads(there_and_back, range(4, 20_000, 97), 8))

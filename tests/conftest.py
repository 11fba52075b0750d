import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real files and reference values."""
    folder = os.environ.get("FASTFS_TEST_DATA")
    if not folder:
        pytest.skip("FASTFS_TEST_DATA does not name the folder of real test data")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A background job starts with Ctrl-C ignored, and would hand that down to its children."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on the names of tests, and gzip writes the time into its bytes."""
    return argname if isinstance(val, bytes) else None

import gc
import hashlib
import os
import signal
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.servers import HttpServer, S3Server

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ.setdefault("MPLBACKEND", "agg")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real files and reference values. Tests that use it are marked slow."""
    folder = os.environ.get("FASTFS_TEST_DATA")
    if not folder:
        pytest.skip("FASTFS_TEST_DATA does not name the folder of real test data")
    return Path(folder)


@pytest.fixture(scope="session")
def scanpy():
    """Its kernels stay Python: they take half a minute to compile, and get only small data."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("numba.config.DISABLE_JIT", True)
        return pytest.importorskip("scanpy")


@pytest.fixture
def http_server(tmp_path):
    """Serves `tmp_path`: see `url`, `requests`, `bytes`, `reset` and `fault`."""
    with HttpServer(tmp_path) as server:
        yield server


@pytest.fixture(scope="module")
def s3():
    """An S3 server. botocore is kept from this machine's settings, proxies and metadata service."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("AWS_") or name.lower().endswith("_proxy"):
                patch.delenv(name)
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
            patch.setenv(name, os.devnull)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("no_proxy", "*")
        with closing(S3Server()) as server:
            yield server


@pytest.fixture(scope="session", autouse=True)
def collect_garbage_seldom():
    """Compiling makes so many objects that the collector would keep searching all the libraries."""
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def interruptible():
    """A background job starts with Ctrl-C ignored, and would hand that down to its children."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def compile_each_kernel_once(tmp_path_factory):
    """A worker that needs the kernel that another is compiling waits, and loads it from disk."""
    if "PYTEST_XDIST_WORKER" not in os.environ or os.name != "posix":
        return
    import fcntl

    from numba.core.caching import NullCache
    from numba.core.compiler_lock import global_compiler_lock
    from numba.core.dispatcher import Dispatcher

    shared, compile_now = tmp_path_factory.getbasetemp().parent, Dispatcher.compile

    def compile_in_turn(kernel, signature):
        if isinstance(kernel._cache, NullCache):
            return compile_now(kernel, signature)
        key = f"{kernel.py_func.__module__}.{kernel.py_func.__qualname__}{signature}"
        lock = shared / f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.lock"
        with global_compiler_lock, lock.open("w") as file:
            fcntl.lockf(file, fcntl.LOCK_EX)
            return compile_now(kernel, signature)

    Dispatcher.compile = compile_in_turn


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests on Dask, on S3 and on real data are slow."""
    for item in items:
        if "dask" in item.name or {"client", "real_data", "s3"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on the names of tests, and gzip writes the time into its bytes."""
    return argname if isinstance(val, bytes) else None

"""The engine among other threads and processes."""

import ast
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fastfs
import fastfs_kernels
from fastfs._utils.threads import in_threads
from tests import twins

X = np.random.default_rng(0).normal(size=(60, 40_000))
#: Ranking would take ten seconds to compile, through the same cache as this one kernel.
SMALL_JOB = """
import numpy as np
from fastfs_kernels.moments.tables import CLASS_FIELDS, COUNT, merge_tables
table = np.ones((1, CLASS_FIELDS, 1))
merge_tables(table, np.zeros(1, np.int64), table.copy())
assert table[0, COUNT, 0] == 2
"""


def scores(seed):
    ranking = fastfs.rank(X, twins.shuffled_labels(seed, len(X)), threads=2)
    return np.array([ranking[column] for column in ranking])


def python(code, **environment):
    return subprocess.Popen([sys.executable, "-c", code], env=os.environ | environment)


def test_calls_from_several_threads():
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(scores, [0, 1, 2] * 3))
    np.testing.assert_array_equal(found, [*map(scores, range(3))] * 3)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_calls_from_a_forked_child():
    expected = [scores(0), scores(1)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        np.testing.assert_array_equal(pool.map_async(scores, [0, 1]).get(120), expected)


FORKS_DURING_A_CALL = """
import os, signal, threading, time, numpy as np, fastfs
X, y = np.arange(40.0).reshape(10, 4) % 7, np.arange(10) % 2
call = lambda: fastfs.rank(X, y, scores="t")["t"]
reached = threading.Event()
def pause(): reached.is_set() or reached.set() or time.sleep(0.3)
{}
threading.Thread(target=call, daemon=True).start()
assert reached.wait(100)
if not (child := os.fork()):
    signal.alarm(100)
    os._exit(int(not np.isfinite(call()).all()))
os._exit(int(os.waitpid(child, 0)[1] != 0))
"""
#: How to hold up the first thread inside each thing that has a lock, while the main one forks.
HOLD_UPS = {
    "property": """
from fastfs.engine.grouping import Members
of = Members.of
Members.of = lambda *job: pause() or of(*job)
""",
    "import": """
import sys
class Finder:
    def find_spec(name, *_): name == "fastfs.engine.summarise" and pause()
sys.meta_path.insert(0, Finder)
""",
    "compiler": """
from fastfs_kernels import jit
load = jit._SafeCache.load_overload
jit._SafeCache.load_overload = lambda *job: pause() or load(*job)
""",
}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("inside", HOLD_UPS)
@pytest.mark.slow
def test_a_child_forked_during_a_first_call_finds_no_lock_held(inside):
    assert python(FORKS_DURING_A_CALL.format(HOLD_UPS[inside])).wait() == 0


@pytest.mark.slow
def test_no_writable_cache_folder():
    refuse = """
from numba.core import caching
def refuse(self): raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
"""
    uncached = """
import fastfs.ranking.rank, fastfs.engine.summarise
assert merge_tables.stats.cache_path is None
"""
    assert python(refuse + SMALL_JOB + uncached).wait() == 0


@pytest.mark.slow
def test_first_runs_at_once_then_a_damaged_cache(tmp_path):
    first = [python(SMALL_JOB, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(3)]
    assert [process.wait() for process in first] == [0, 0, 0]
    cached = "assert merge_tables.stats.cache_hits"
    assert python(SMALL_JOB + cached, NUMBA_CACHE_DIR=str(tmp_path)).wait() == 0
    files = list(tmp_path.rglob("tables.*.nb?"))
    assert files
    for file in files:
        file.write_bytes(file.read_bytes()[:40])
    assert python(SMALL_JOB, NUMBA_CACHE_DIR=str(tmp_path)).wait() == 0


def test_ranking_arrays_imports_nothing_heavy():
    code = """
import sys, numpy as np, fastfs
ranking = fastfs.rank(np.arange(90.0).reshape(10, 9) % 7, np.arange(10) % 2)
repr(ranking), ranking["t_q"]
assert not {"pandas", "sklearn", "scipy.stats", "h5py"} & set(sys.modules)
"""
    assert python(code).wait() == 0


def test_no_kernel_returns_what_turns_an_interrupt_into_a_system_error():
    """Numba does that for an array in a tuple, or one that was passed in, but not for a new one."""
    for path in Path(fastfs_kernels.__file__).parent.rglob("*.py"):
        for function in ast.parse(path.read_text("utf-8")).body:
            decorators = set(map(ast.unparse, getattr(function, "decorator_list", ())))
            if not decorators & {"kernel", "lean_kernel"}:
                continue
            returns = ast.unparse(function.returns)
            assert returns == "Array" or "Array" not in returns, function.name
            if returns == "Array":
                found = (n.value for n in ast.walk(function) if isinstance(n, ast.Return))
                arguments = {each.arg for each in function.args.args}
                assert not arguments & set(map(ast.unparse, found)), function.name


def test_an_interrupt_drops_the_tasks_not_begun():
    begun, threads = [], set()

    def task(number):
        begun.append(number)
        threads.add(threading.current_thread())
        if number == 5:
            signal.raise_signal(signal.SIGINT)
        time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        list(in_threads(task, range(1000), 3))
    assert len(begun) < 30
    assert threads & set(threading.enumerate()) <= {threading.current_thread()}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_are_kept_for_the_next_call_but_not_across_a_fork():
    def workers():
        def task(_):
            time.sleep(0.01)
            return threading.current_thread()

        return set(in_threads(task, range(20), 2)) - {threading.current_thread()}

    (worker,) = workers()
    assert workers() == {worker}
    if not (child := os.fork()):
        os._exit(len(workers()))
    assert not worker.is_alive()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1

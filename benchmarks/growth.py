"""Each call that takes `memory`, on a file and on ten times as much: python -m benchmarks.growth"""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import fastfs
from benchmarks.harness import best_time, duration, hardware
from tests.engine.test_call_budgets import CALLS, RUN, write_study

SHAPES = (400, 4000), (4000, 4000)
#: Their examples there have a fixed size. `text_scale` measures the first two.
FIXED = {"open_text", "extract.WordCounter", "prepare.rank_imputed"}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    RUN["memory"] = "128MB"
    print(f"{hardware()}\n\n| Call | 400 samples | 4,000 samples | Growth |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        paths = [write_study(Path(folder), *shape) for shape in SHAPES]
        with fastfs.open(paths[0]) as small, fastfs.open(paths[1]) as large:
            for name in sorted(CALLS.keys() - FIXED):
                once = best_time(partial(CALLS[name], small), 0.2)
                tenfold = best_time(partial(CALLS[name], large), 0.2, warm=False)
                cells = duration(once), duration(tenfold), f"{tenfold / once:.1f}×"
                print(f"| `{name}` | {' | '.join(cells)} |", flush=True)

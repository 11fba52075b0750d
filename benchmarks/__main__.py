"""The table of ratios: python -m benchmarks [ranking cells ...]"""

import os
import sys
from importlib import import_module

from benchmarks.harness import print_rows

MODULES = "ranking unlike hdf5 cells counts repeated survival tables text subsets best_subsets"
MODULES += " extraction startup"

if __name__ == "__main__":
    os.environ["TQDM_DISABLE"] = "1"  # The peers' progress bars would break the table.
    names = sys.argv[1:] or MODULES.split()
    print_rows(row for name in names for row in import_module(f"benchmarks.{name}").rows())

"""The table of ratios: python -m benchmarks"""

from itertools import chain

from benchmarks import extraction, hdf5, ranking, startup, subsets
from benchmarks.harness import print_rows

if __name__ == "__main__":
    print_rows(chain.from_iterable(m.rows() for m in (ranking, hdf5, subsets, extraction, startup)))

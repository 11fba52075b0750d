"""Selectors for scikit-learn: filters, wrappers and embedded methods."""

from fastfs.select.blanket import MarkovBlanket
from fastfs.select.boosting import BoostedStumps
from fastfs.select.exhaustive import Exhaustive
from fastfs.select.filter import Filter
from fastfs.select.greedy import CMIM, JMI, MRMR
from fastfs.select.highly_variable import HighlyVariable
from fastfs.select.interactions import BestPairs
from fastfs.select.lasso import Lasso
from fastfs.select.relief import ReliefF
from fastfs.select.sequential import Sequential
from fastfs.select.stable import Stable
from fastfs.select.winnow import Winnow

__all__ = [
    "CMIM",
    "JMI",
    "MRMR",
    "BestPairs",
    "BoostedStumps",
    "Exhaustive",
    "Filter",
    "HighlyVariable",
    "Lasso",
    "MarkovBlanket",
    "ReliefF",
    "Sequential",
    "Stable",
    "Winnow",
]

"""Feature ranking and selection at memory speed."""

from importlib import import_module
from typing import Any

from fastfs.errors import FastfsWarning, InputError

__version__ = "0.1.0"

# Names load on first use, so that ranking an array never pays for pandas or scikit-learn.
_HOMES = {
    "Dataset": "fastfs.data.dataset",
    "Markers": "fastfs.ranking.markers",
    "Ranking": "fastfs.ranking.result",
    "convert": "fastfs.conversion",
    "evaluate": "fastfs.select.evaluation",
    "interactions": "fastfs.select.interactions",
    "markers": "fastfs.ranking.markers",
    "open": "fastfs.data.opening",
    "open_text": "fastfs.data.text",
    "permutation_test": "fastfs.ranking.permutation",
    "rank": "fastfs.ranking.rank",
    "relevance": "fastfs.select.relevance",
    "roc_curve": "fastfs.ranking.roc",
    "score_func": "fastfs.select.score_function",
    "write_report": "fastfs.output.report",
}
_SUBPACKAGES = ("extract", "plots", "prepare", "select", "stats", "theory")

__all__ = ["FastfsWarning", "InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        globals()[name] = getattr(import_module(_HOMES[name]), name)
        return globals()[name]
    if name in _SUBPACKAGES:
        return import_module(f"fastfs.{name}")
    raise AttributeError(f"module 'fastfs' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBPACKAGES])

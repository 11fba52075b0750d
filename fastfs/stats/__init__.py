"""Distributions, multiple testing, the classical tests, and pooling over imputations."""

from fastfs.lazy import on_first_use

_HOMES = {
    "acceptance_interval": "classical",
    "pool": "pooling",
    "t_test": "classical",
    "z_test": "classical",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = on_first_use(__name__, _HOMES)

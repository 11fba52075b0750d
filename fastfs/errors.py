"""How fastfs tells its user that something is wrong."""

import sys
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from importlib import import_module
from itertools import islice
from math import inf
from numbers import Integral, Real
from typing import Any, SupportsIndex

from fastfs._utils.urls import hiding_secrets


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the remedy.

    Examples
    --------
    >>> import fastfs
    >>> fastfs.rank([[1], [2], [3]], [0, 1])
    Traceback (most recent call last):
    fastfs.errors.InputError: y has 2 values, but the data has 3 samples.
    """

    def __init__(self, *args: object) -> None:
        # A signed link may be quoted from any argument that it was given for by mistake.
        super().__init__(*(hiding_secrets(arg) if isinstance(arg, str) else arg for arg in args))


class FastfsWarning(UserWarning):
    """The result is as defined, but something about it deserves a look.

    Examples
    --------
    >>> import fastfs, warnings
    >>> warnings.simplefilter("error", fastfs.FastfsWarning)  # to stop at any doubt
    """


_muted = ContextVar("muted", default=False)
_recordings: ContextVar[tuple[list[str], ...]] = ContextVar("recordings", default=())


@contextmanager
def muted() -> Iterator[None]:
    """Silence `warn` in this thread alone. Python's warning filters are shared by all threads."""
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)


@contextmanager
def recorded() -> Iterator[list[str]]:
    """Collect what `warn` says in this thread, for a result's notes.

    Within it, a repeated message is not warned again.
    """
    notes: list[str] = []
    token = _recordings.set((*_recordings.get(), notes))
    try:
        yield notes
    finally:
        _recordings.reset(token)


def warn(message: str) -> None:
    """Issue a `FastfsWarning` that points at the user's own line."""
    if _muted.get():
        return
    fresh = [notes for notes in _recordings.get() if message not in notes]
    for notes in fresh:
        notes.append(message)
    if len(fresh) < len(_recordings.get()):
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("fastfs."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FastfsWarning, stacklevel=level)


def listing(items: Iterable[Any], most: int = 12) -> str:
    """Quote the first few items for a message, with control characters escaped."""
    first = list(islice(items, most + 1))
    return ", ".join(repr(str(item)) for item in first[:most]) + (", ..." * (len(first) > most))


def counted(count: SupportsIndex, noun: str) -> str:
    """For instance "1 feature" or "2,600 features"."""
    return f"{count:,} {noun}{'' if int(count) == 1 else 's'}"


def unknown(kind: str, given: object, choices: Collection[Any]) -> InputError:
    """The error for a name that is not among the valid ones."""
    names = [str(choice) for choice in choices]
    near = get_close_matches(str(given), names[:5000], n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    valid = f"Choose from {listing(names, 30)}." if names else "There are none to choose from."
    return InputError(f"Unknown {kind} {str(given)!r}.{hint} {valid}")


def whole_number(name: str, value: Any, least: int = 0) -> int:
    """Check an option that counts something."""
    if isinstance(value, bool) or not isinstance(value, (int, Integral)) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def real_number(name: str, value: Any, above: float = -inf, below: float = inf) -> float:
    """Check an option that is a finite number, strictly within its bounds."""
    if isinstance(value, bool) or not isinstance(value, Real) or not above < float(value) < below:
        bounds = [f" above {above:g}"] * (above > -inf) + [f" below {below:g}"] * (below < inf)
        raise InputError(f"{name} must be a finite number{' and'.join(bounds)}, not {value!r}.")
    return float(value)


def optional_import(module: str, extra: str) -> Any:
    """Import a dependency that only an extra installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"This needs the package {module.partition('.')[0]}, from the {extra!r} extra. "
            f'In a clone of fastfs-select, run: pip install ".[{extra}]"'
        ) from error


def fraction(name: str, value: Any) -> float:
    """Check an option that is a share or a probability."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) <= 1:
        raise InputError(f"{name} must be above 0 and at most 1, not {value!r}.")
    return float(value)

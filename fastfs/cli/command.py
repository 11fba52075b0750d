"""What every command shares: groups of options, notes, and a clean end."""

import errno
import inspect
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, is_dataclass
from functools import wraps
from typing import Any

import typer

from fastfs.cli import terminal
from fastfs.cli.help import show_all
from fastfs.errors import FastfsWarning, InputError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@dataclass(frozen=True)
class _SharedOptions:
    verbose: bool = typer.Option(False, "--verbose", help="Say which route each scan takes.")
    help_all: bool = typer.Option(
        False, "--help-all", callback=show_all, is_eager=True, help="Show every option."
    )


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Make a typer command of a function.

    A parameter whose type is a dataclass stands for all of its fields, which are typer options or
    further dataclasses. The function receives the filled dataclass.
    """

    @wraps(function)
    def run(**values: Any) -> None:
        log = _showing_log() if values["verbose"] else nullcontext()
        with _ending_cleanly(), _warnings_as_notes(), _noting_compilation(), log:
            _call(function, values)
            sys.stdout.flush()

    # A group may come twice, alone and inside another. Its options take their last place.
    found = [*_options(function), *_options(_SharedOptions)]
    options = [option for place, option in enumerate(found) if option not in found[place + 1 :]]
    run.__signature__ = inspect.Signature(options)  # type: ignore[attr-defined]
    run.__annotations__ = {option.name: option.annotation for option in options}
    return run


def _options(owner: Any) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(owner).parameters.values():
        if is_dataclass(parameter.annotation):
            yield from _options(parameter.annotation)
        else:
            yield parameter.replace(kind=parameter.KEYWORD_ONLY)


def _call(owner: Any, values: dict[str, Any]) -> Any:
    types = {name: p.annotation for name, p in inspect.signature(owner).parameters.items()}
    return owner(
        **{n: _call(t, values) if is_dataclass(t) else values[n] for n, t in types.items()}
    )


@contextmanager
def _ending_cleanly() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        _discard_output()  # The reader, `head` say, has all that it wants.
    except (InputError, OSError) as error:
        message = str(error)
        if isinstance(error, OSError) and error.errno in _NO_ROOM and not error.filename:
            message = f"Cannot write the output: {os.strerror(error.errno)}."
        terminal.error(message)
        try:
            sys.stdout.flush()
        except OSError:
            _discard_output()
        raise typer.Exit(2) from None
    except MemoryError:
        terminal.error("Out of memory. Lower --memory, or convert the data with fastfs convert.")
        raise typer.Exit(1) from None


def _discard_output() -> None:
    """Or Python would try to flush it again at exit, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _warnings_as_notes() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("always", FastfsWarning)
        warnings.showwarning = lambda message, *_, **__: terminal.note(str(message))
        terminal.forget_notes()
        yield


@contextmanager
def _showing_log() -> Iterator[None]:
    log, handler = logging.getLogger("fastfs"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("debug: %(message)s"))
    level = log.level
    log.setLevel(logging.DEBUG)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def _noting_compilation() -> Iterator[None]:
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            terminal.status("Compiling kernels for this machine. Later runs will start faster.")

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield

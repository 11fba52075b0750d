"""Running the manual's examples."""

import shlex
import warnings
from itertools import takewhile
from pathlib import Path

from typer.testing import CliRunner

from fastfs import FastfsWarning
from fastfs.cli.app import app


def record_warnings(monkeypatch):
    """A list that gets the text of every `FastfsWarning` from now on, for the test to judge."""
    warnings.simplefilter("ignore", FastfsWarning)
    said, warn = [], warnings.warn

    def record(message, category=None, stacklevel=1, *args, **kwargs):
        """Commands turn warnings into notes, so they are seen here, where they are raised."""
        if category is FastfsWarning:
            said.append(str(message))
        warn(message, category, stacklevel + 1, *args, **kwargs)

    monkeypatch.setattr(warnings, "warn", record)

    return said


def run_command(line):
    """Run it up to any pipe or redirection, and honour a redirection. Returns the notes."""
    words = shlex.split(line, comments=True)
    arguments = list(takewhile(lambda word: word not in ("|", ">"), words))
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"fastfs {line}\n{result.stderr}"
    if words[len(arguments) : -1] == [">"]:
        Path(words[-1]).write_bytes(result.stdout_bytes)
    return result.stderr

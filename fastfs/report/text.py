"""What a user wrote, made fit to send: it stays text, and names no folder."""

import re
from collections.abc import Iterable
from html import escape

from fastfs.io.output.display import printable
from fastfs.io.output.folders import without_folders


def html(value: object) -> str:
    return escape(printable(str(value)))


def prose(value: object) -> str:
    """A note, option or title, which may hold paths."""
    return html(without_folders(str(value)))


def sample_labels(names: Iterable[object]) -> list[str]:
    """Samples that are named by their files' paths keep only as much as tells them apart."""
    whole = [str(name) for name in names]
    short = [without_folders(name) for name in whole]
    parts = 1
    while len(set(short)) < len(set(whole)):
        parts += 1
        tails = ["/".join(re.split(r"[/\\]", name)[-parts:]) for name in whole]
        if tails == short:
            break
        short = tails
    return [printable(name) for name in short]

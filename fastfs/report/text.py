"""What a user wrote, made fit to send: it stays text, and names no folder."""

import os
import re
from collections.abc import Iterable
from html import escape

from fastfs.io.output.display import printable

_PATH_START = re.compile(r"""(?:^|(?<=[\s'"`=(\[,])|(?<= -o))(?=[^\s'"`=(\[,])""")
_ABSOLUTE = re.compile(r"~[/\\]|[A-Za-z]:[/\\]|\\\\(?=\w)|/(?=[^\s/<>]+/\w)")
_FOLDERS = re.compile(r"""[^\s'"`,]*[/\\](?=[^\s'"`,])""")
_SEPARATOR = re.compile(r"(?<=[^/\\])[/\\](?=\S)")
_LONGEST_PATH = 1024


def html(value: object) -> str:
    return escape(printable(str(value)))


def prose(value: object) -> str:
    """A note, option or title, which may hold paths."""
    return html(without_folders(str(value)))


def without_folders(text: str) -> str:
    """Text with each path cut down to its last part."""
    kept, done = [], 0
    for start in (match.start() for match in _PATH_START.finditer(text)):
        if start >= done and (length := _folder_length(text[start : start + _LONGEST_PATH])):
            kept.append(text[done:start])
            done = start + length
    return "".join(kept) + text[done:]


def _folder_length(text: str) -> int:
    """How much of its start is folders. Only the disk can tell "my data/a.csv" from "CD4/CD8"."""
    ends = [match.end() for match in _SEPARATOR.finditer(text)]
    if text.startswith(("\\\\", "//")):  # To look for it would be to ask another machine.
        ends = []
    end = max((end for end in ends if os.path.isdir(text[:end])), default=0)  # noqa: PTH112
    further = _FOLDERS.match(text, end) if end or _ABSOLUTE.match(text) else None
    return further.end() if further else end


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

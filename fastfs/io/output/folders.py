"""Text for a file that is sent to others, without the folders of the sender's machine."""

import os
import re

_PATH_START = re.compile(r"""(?:^|(?<=[\s'"`=(\[,])|(?<= -o))(?=[^\s'"`=(\[,])""")
_ABSOLUTE = re.compile(r"~[/\\]|[A-Za-z]:[/\\]|\\\\(?=\w)|/(?=[^\s/<>]+/\w)")
_FOLDERS = re.compile(r"""[^\s'"`,]*[/\\](?=[^\s'"`,])""")
_SEPARATOR = re.compile(r"(?<=[^/\\])[/\\](?=\S)")
_LONGEST_PATH = 1024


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

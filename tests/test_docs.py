"""The examples in the README and the docs run as they are written.

A page runs from top to bottom in an empty folder: its `python` blocks in one namespace, and the
`fastfs ...` lines of its `sh` blocks. A block fenced as `python no-run` or `sh no-run` is skipped.
"""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def script_of(page):
    """The page as one program, in which each example keeps its line number."""
    text = page.read_text("utf-8")
    lines = [""] * (text.count("\n") + 1)
    for block in BLOCK.finditer(text):
        first, code = text.count("\n", 0, block.start(2)), block[2]
        if block[1] == "python":
            lines[first : first + code.count("\n")] = code.split("\n")[:-1]
            continue
        for command in re.finditer(r"^fastfs (?:\\\n|.)*", code, re.MULTILINE):
            call = f"__import__('subprocess').run({command[0]!r}, shell=True, check=True)"
            lines[first + code.count("\n", 0, command.start())] = call
    return "\n".join(lines)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    script, folder = tmp_path / f"{page.name}.py", tmp_path / "empty"
    script.write_text(script_of(page), "utf-8")
    folder.mkdir()
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "MPLBACKEND": "agg"}
    done = subprocess.run(
        [sys.executable, script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_only_runnable_lines_are_taken(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nx = 1\n```\n```python no-run\ny = 2\n```\n"
        "```sh\nmake demo\nfastfs demo \\\n  --seed 1\n```\n```sh no-run\nfastfs info\n```\n"
    )
    taken = {n: line for n, line in enumerate(script_of(page).split("\n"), 1) if line}
    assert list(taken) == [2, 9]
    assert taken[2] == "x = 1"
    assert "--seed 1" in taken[9]

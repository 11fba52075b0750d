"""The examples in the README and the docs run as they are written, and raise no warning.

A page runs from top to bottom in an empty folder: its `python` blocks in one namespace, and the
`fastfs ...` lines of its `sh` blocks. A block fenced as `python no-run` or `sh no-run` is skipped.
One fenced as `python warns` or `sh warns` must raise a `FastfsWarning`, and no other may.
"""

import re
import sys
from pathlib import Path

import pytest
import sklearn

from tests.manual import record_warnings, run_command

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)( warns)?\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    """Run a page's examples. Returns a line for each block that warned, or failed to."""
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    said = record_warnings(monkeypatch)

    def run(page):
        text, names, faults = page.read_text("utf-8"), {"__name__": "__main__"}, []
        for block in BLOCK.finditer(text):
            language, should_warn, code = block.groups()
            line = text.count("\n", 0, block.start(3))
            said.clear()
            if language == "python":
                exec(compile("\n" * line + code, str(page), "exec"), names)
            else:
                for command in re.findall(r"^fastfs ((?:\\\n|.)*)", code, re.MULTILINE):
                    run_command(command.replace("\\\n", " "))
            if bool(said) != bool(should_warn):
                faults.append(f"{page.name}:{line}: {' | '.join(said) or 'no warning'}")
        return faults

    with sklearn.config_context():
        yield run
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_without_warnings(page, run_page):
    faults = run_page(page)
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_blocks_are_run_or_skipped_and_held_to_their_fence(tmp_path, run_page):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nfrom fastfs.errors import warn\nwarn('unmeant')\n```\n"
        "```python warns\nwarn('meant')\n```\n"
        "```python no-run\n1 / 0\n```\n"
        "```sh warns\nmake demo\nfastfs \\\n  --version > version.txt\n```\n"
        "```sh no-run\nfastfs info\n```\n"
    )
    assert run_page(page) == ["page.md:1: unmeant", "page.md:11: no warning"]
    assert Path("version.txt").read_text().startswith("fastfs ")

"""The public surface is what docs/api.md lists, and the command's options are pinned here.

Released names, arguments and flags are kept for good: add to the lists, and never take away.
"""

import ast
import inspect
import re
from operator import attrgetter
from pathlib import Path

import pytest
import typer

import fastfs
from fastfs.cli.app import app

ROOT = Path(__file__).parent.parent
PACKAGES = ("extract", "plots", "prepare", "select", "stats", "theory")
BLOCKS = re.findall(r"```text\n(.*?)```", (ROOT / "docs/api.md").read_text("utf-8"), re.DOTALL)
#: Pairs of a dotted name and its parameters. "RUN" stands for the three that most calls share.
LISTED = re.findall(r"^([\w.]+)(\(.*?\)$)?", "".join(BLOCKS), re.MULTILINE | re.DOTALL)
RUN = 'threads=None, memory="1GB", progress=False'


def parameters(text):
    return ast.unparse(ast.parse(f"def f{text}: pass").body[0].args)


def signature_of(function):
    found = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in found if each.name != "self"]
    return str(inspect.Signature(bare))


@pytest.mark.parametrize(("name", "listed"), LISTED, ids=[name for name, _ in LISTED])
def test_signature(name, listed):
    found = attrgetter(name)(fastfs)
    if listed:
        assert parameters(signature_of(found)) == parameters(listed.replace("RUN", RUN))


def test_every_exported_name_is_listed():
    exported = set(fastfs.__all__) - set(PACKAGES)
    exported |= {f"{name}.{each}" for name in PACKAGES for each in getattr(fastfs, name).__all__}
    assert exported <= {name for name, _ in LISTED}


def test_options_of_the_commands():
    lines = Path(__file__).with_name("options.txt").read_text().split("\n\n")
    pinned = {words[0]: set(words[1:]) for words in map(str.split, lines)}
    commands = typer.main.get_command(app).commands
    assert pinned == {
        name: {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        for name, command in commands.items()
    }


#: Each may import those after it.
LAYERS = [
    {"cli"},
    {"output", "plots"},
    {"select", "prepare", "extract"},
    {"estimators", "conversion", "theory"},
    {"ranking"},
    {"scores", "stats"},
    {"engine"},
    {"data"},
    {"files", "errors", "types"},
]


def test_imports_run_downward():
    """Imports inside functions and for types alone are exempt: `Ranking.save` needs one."""
    depth = {name: place for place, names in enumerate(LAYERS) for name in names}
    upward = []
    for path in (ROOT / "fastfs").rglob("[!_]*.py"):
        own = path.relative_to(ROOT / "fastfs").parts[0].removesuffix(".py")
        imported = re.findall(r"^from fastfs\.(\w+)", path.read_text("utf-8"), re.MULTILINE)
        upward += [(path.name, name) for name in imported if depth[name] < depth[own]]
    assert upward == []
    for path in (ROOT / "kernels").rglob("*.py"):
        assert not re.search(r"(from|import) fastfs\b", path.read_text("utf-8")), path

"""What was released still exists: `released/` lists the names, arguments and flags.

They are kept for good: add to the lists at a release, and never take away.
"""

import ast
import inspect
import re
from graphlib import TopologicalSorter
from operator import attrgetter
from pathlib import Path

import pytest
import typer

import fastfs.counts.result
from fastfs.cli.app import app

ROOT, RELEASED = Path(__file__).parent.parent, Path(__file__).with_name("released")
#: Pairs of a dotted name and its parameters. "RUN" stands for the three that most calls share.
SIGNATURES = re.findall(
    r"^([\w.]+)(\(.*?\)$)?", (RELEASED / "signatures.txt").read_text(), re.MULTILINE | re.DOTALL
)
RUN = 'threads=None, memory="1GB", progress=False'


@pytest.mark.parametrize(("name", "listed"), SIGNATURES, ids=[name for name, _ in SIGNATURES])
def test_released_calls_still_bind(name, listed):
    found = attrgetter(name)(fastfs)
    if not listed:
        return
    released = inspect.signature(eval(f"(lambda {listed[1:-1].replace('RUN', RUN)}: 0)")).parameters
    present = {n: each for n, each in inspect.signature(found).parameters.items() if n != "self"}
    for place, old in enumerate(released.values()):
        assert old.default in (old.empty, present[old.name].default)
        assert old.kind == old.KEYWORD_ONLY or list(present)[place] == old.name
        assert old.kind >= present[old.name].kind
    assert all(
        present[new].default is not inspect.Parameter.empty for new in present - released.keys()
    )


def test_released_options_of_the_commands():
    commands = typer.main.get_command(app).commands
    for name, *flags in map(str.split, (RELEASED / "options.txt").read_text().split("\n\n")):
        present = {f for each in commands[name].params for f in (*each.opts, *each.secondary_opts)}
        assert set(flags) <= present


#: Each may import those after it.
LAYERS = [
    {"cli"},
    {"report"},
    {"evaluation", "enrichment"},
    {"plots"},
    {"counts"},
    {"select", "prepare", "extract"},
    {"learners", "theory"},
    {"ranking"},
    {"depth"},
    {"scores", "stats"},
    {"summaries"},
    {"design"},
    {"io"},
    {"engine"},
    {"data"},
    {"_utils", "errors"},
]


def imports(node):
    """What a module imports, inside its functions and for type checking too."""
    for each in ast.walk(node):
        if isinstance(each, ast.ImportFrom):
            yield from (f"{each.module}.{name.name}" for name in each.names)


def test_imports_run_downward_and_in_no_circle():
    paths = {
        ".".join(p.relative_to(ROOT).with_suffix("").parts): p
        for p in ROOT.glob("fastfs/**/[!_]*.py")
    }
    graph = {}
    for module, path in paths.items():
        names = list(imports(ast.parse(path.read_text("utf-8"))))
        graph[module] = {*names, *(name.rpartition(".")[0] for name in names)} & paths.keys()
    TopologicalSorter(graph).prepare()
    depth = {name: place for place, names in enumerate(LAYERS) for name in names}
    layer = {module: depth[module.split(".")[1]] for module in graph}
    assert [(a, b) for a in graph for b in graph[a] if layer[b] < layer[a]] == []
    for path in (ROOT / "kernels").rglob("*.py"):
        assert not re.search(r"(from|import) fastfs\b", path.read_text("utf-8")), path

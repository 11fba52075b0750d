import shlex

import pytest
import typer

from fastfs.cli.app import app
from fastfs.cli.help import _MAIN_OPTIONS

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_a_screen_and_explains_its_examples(fastfs_cli, name):
    page = fastfs_cli(f"{name} --help").stdout
    assert len(page.splitlines()) <= 40 and max(map(len, page.splitlines())) <= 80
    introduction, _, options = page.partition("Main options:")
    examples = [line for line in introduction.splitlines() if line.startswith("  fastfs ")]
    assert examples
    listed = options.replace(",", " ").split()
    for example in examples:
        words = shlex.split(example)[2:]
        COMMANDS[name].make_context(name, list(words))
        assert all(word in listed for word in words if word.startswith("-"))
    assert {"--help-all", *_MAIN_OPTIONS[name].split()} <= set(listed)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_all_lists_every_option(fastfs_cli, name):
    page = fastfs_cli(f"{name} --help-all").stdout
    listed = page.partition("Main options:")[2].replace(",", " ").split()
    flags = [f for each in COMMANDS[name].params for f in each.opts if f.startswith("-")]
    assert [flag for flag in flags if flag not in listed] == []
    assert "<bool>" not in page


def test_the_program_lists_its_commands(fastfs_cli):
    page = fastfs_cli("--help").stdout
    assert all(f"\n  {name} " in page for name in COMMANDS)
    assert "<bool>" not in page

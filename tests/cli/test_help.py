import shlex

import pytest
import typer

from fastfs.cli.app import app

COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_help_starts_with_examples_that_parse_and_lists_every_option(fastfs_cli, name):
    page = fastfs_cli(f"{name} --help").stdout
    introduction, _, options = page.partition("Common options:")
    examples = [line for line in introduction.splitlines() if line.startswith("  fastfs ")]
    assert examples
    for example in examples:
        words = shlex.split(example)[2:]
        COMMANDS[name].make_context(name, list(words))
        common = options.partition("\n\n")[0].replace(",", " ").split()
        assert all(word in common for word in words if word.startswith("-"))
    listed = options.replace(",", " ").split()
    flags = [f for each in COMMANDS[name].params for f in each.opts if f.startswith("-")]
    assert [flag for flag in flags if flag not in listed] == []
    assert "<bool>" not in page


def test_the_program_lists_its_commands(fastfs_cli):
    page = fastfs_cli("--help").stdout
    assert all(f"\n  {name} " in page for name in COMMANDS)
    assert "<bool>" not in page

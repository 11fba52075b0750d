"""The page that `--help` prints: examples, the options that they use, then all others."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand, TyperGroup

_COMMON = "Common options"


class Command(TyperCommand):
    """A command whose `epilog` holds its examples, one on each line."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_introduction(self, ctx, formatter)
        _write_options(self, ctx, formatter)


class Group(TyperGroup):
    """The program itself, which also lists its commands."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_introduction(self, ctx, formatter)
        with formatter.section("Commands"):
            formatter.write_dl([(n, _summary(each)) for n, each in self.commands.items()])
        _write_options(self, ctx, formatter)


def _summary(command: Any) -> str:
    return " ".join((command.help or "").partition("\n\n")[0].split())


def _write_introduction(command: Any, ctx: Any, formatter: Any) -> None:
    operands = [each.metavar for each in command.params if each.param_type_name == "argument"]
    words = ["COMMAND"] if isinstance(command, Group) else operands
    formatter.write_usage(ctx.command_path, " ".join([*words, "[OPTIONS]"]))
    formatter.write_paragraph()
    formatter.write_text(command.help or "")
    with formatter.section("Examples"):
        for line in command.epilog.splitlines():
            formatter.write(f"  {line}\n")  # Not wrapped, so that it can be pasted.


def _write_options(command: Any, ctx: Any, formatter: Any) -> None:
    shown = set(command.epilog.split()) - {"--help"}
    sections: dict[str, list[tuple[str, str]]] = defaultdict(list, {_COMMON: []})
    operands = 0
    for each in command.get_params(ctx):
        if each.param_type_name == "argument":
            sections[_COMMON].insert(operands, (each.metavar, each.help))
            operands += 1
        elif not each.hidden:
            common = shown.intersection(each.opts + each.secondary_opts)
            sections[_COMMON if common else each.rich_help_panel or ""].append(_entry(each))
    sections["Options" if isinstance(command, Group) else "Other options"] = sections.pop("", [])
    for title, entries in sections.items():
        if entries:
            with formatter.section(title):
                formatter.write_dl(entries, col_max=24)


def _entry(option: Any) -> tuple[str, str]:
    flags = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    if option.is_flag:
        return flags, option.help or ""
    default = "" if option.default is None else f" Default: {option.default}."
    return f"{flags} {option.metavar or option.name.upper()}", f"{option.help or ''}{default}"

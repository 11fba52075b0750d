"""The pages of help: `--help` fits a screen, and `--help-all` has every option."""

from collections import defaultdict
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from fastfs._utils.urls import hiding_secrets

_EXAMPLES = """\
demo --save demo.h5
rank genes.tsv --samples sheet.csv --label group --positive case
rank study.h5ad --label group --scores t,auc --top 100 -o best.xlsx
de counts.tsv --samples sheet.csv --label group --positive treated
de cells.h5ad --label group --positive ill --replicate donor
markers cells.h5ad --label cell_type --top 10 -o markers.xlsx
markers screen.h5ad --label guide --reference control
markers reviews.csv --text --scores info_gain
select table.csv --label outcome --method mrmr -k 20
select study.h5ad --label group --fdr 0.05 -o reduced.h5ad
evaluate table.csv --label outcome --ks 1,5,20 --plot errors.png
extract study.h5ad --label tissue --n-components 5 --plot pca.png
info study.h5ad
info genes.tsv --samples sheet.csv
convert genes.tsv study.h5ad --samples sheet.csv
convert corpus.jsonl words.h5ad --text""".splitlines()

#: What `--help` lists beside the options of a command's examples.
_MAIN_OPTIONS = {
    "rank": "--where --reference --covariates --transform --report",
    "de": "--reference --covariates --design --within --lfc --gene-sets --output --report",
    "markers": "--samples --where --groups --targets --direction --min-log2fc --report",
    "select": "--samples --by --estimator --matrix --using",
    "evaluate": "--samples --method --estimator --cv --groups --output",
    "extract": "--samples --method --standardize --components --output",
    "info": "--key --features-in --format --text",
    "convert": "--label --where --key --transform --compression",
    "demo": "--seed",
}
_MAIN, _WANTS_ALL = "Main options", "fastfs.help_all"


def show_all(ctx: typer.Context, wanted: bool) -> None:
    """The callback of `--help-all`."""
    if wanted:
        ctx.meta[_WANTS_ALL] = True
        typer.echo(ctx.get_help())
        raise typer.Exit


class Command(TyperCommand):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        parameters: list[Any] = self.get_params(ctx)
        operands = [each for each in parameters if each.param_type_name == "argument"]
        examples = [line for line in _EXAMPLES if line.startswith(f"{self.name} ")]
        _write_introduction(self, ctx, formatter, [each.metavar for each in operands], examples)

        main = " ".join([*examples, _MAIN_OPTIONS[str(self.name)], "--memory --help-all"]).split()
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list)
        sections[_MAIN] = [(each.metavar, each.help) for each in operands]
        for each in parameters:
            if each not in operands:
                title = _MAIN if {*main} & {*each.opts} else each.rich_help_panel
                sections[title or ""].append(_entry(each))
        sections["Other options"] = sections.pop("")
        for title in sections if ctx.meta.get(_WANTS_ALL) else [_MAIN]:
            with formatter.section(title):
                formatter.write_dl(sections[title], col_max=24)


class Group(TyperGroup):
    """The program itself, which lists its commands."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Exception as error:  # typer quotes the words that it has no place for.
            if isinstance(message := vars(error).get("message"), str):
                vars(error)["message"] = hiding_secrets(message)
            raise

    def format_help(self, ctx: Any, formatter: Any) -> None:
        examples = ["demo", "rank table.csv --label outcome", "rank --help"]
        _write_introduction(self, ctx, formatter, ["COMMAND"], examples)
        with formatter.section("Commands"):
            formatter.write_dl([(n, _summary(each)) for n, each in self.commands.items()])
        with formatter.section("Options"):
            formatter.write_dl([_entry(each) for each in self.get_params(ctx)])


def _summary(command: Any) -> str:
    return " ".join((command.help or "").partition("\n\n")[0].split())


def _write_introduction(
    command: Any, ctx: Any, formatter: Any, operands: list[str], examples: list[str]
) -> None:
    formatter.write_usage(ctx.command_path, " ".join([*operands, "[OPTIONS]"]))
    formatter.write_paragraph()
    formatter.write_text(command.help or "")
    with formatter.section("Examples"):
        for line in examples:
            formatter.write(f"  fastfs {line}\n")  # Not wrapped, so that it can be pasted.


def _entry(option: Any) -> tuple[str, str]:
    flags = ", ".join([*sorted(option.opts, key=len), *option.secondary_opts])
    if option.is_flag:
        return flags, option.help or ""
    default = "" if option.default is None else f" Default: {option.default}."
    return f"{flags} {option.metavar or option.name.upper()}", f"{option.help or ''}{default}"

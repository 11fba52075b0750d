"""What `rank` and `de` do with a result: test gene sets, and write or show it all."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import fastfs
from fastfs.cli import terminal
from fastfs.cli.options.common import (
    TERMINAL_ROWS,
    TERMINAL_ROWS_EACH,
    TOP,
    OutputOptions,
    ResourceOptions,
    output_option,
)
from fastfs.cli.options.data import SourceOptions
from fastfs.cli.options.report import ReportOptions
from fastfs.errors import counted

if TYPE_CHECKING:
    import pandas as pd

_Found: TypeAlias = "fastfs.Ranking | fastfs.Rankings[fastfs.Ranking]"
_Captions: TypeAlias = Callable[["fastfs.Ranking"], tuple[str, str]]
_TERMINAL_SETS = 10


@dataclass(frozen=True, kw_only=True)
class RankingOptions:
    table: OutputOptions
    top: int | None = TOP
    page: ReportOptions
    gene_sets: Path | None = output_option(
        "FILE",
        "Test the sets of this GMT file. With -o genes.xlsx their table is genes.sets.xlsx; "
        "without -o, a pipe gets it in place of the genes.",
    )

    def check(self, data: SourceOptions, *, several: bool) -> None:
        """Refuse a bad file or destination before the work."""
        from fastfs.io.gmt import read_gmt

        inputs = *data.inputs, self.gene_sets
        self.table.check(*inputs, ranking=not several)
        self.page.check(*inputs)
        if self.gene_sets is not None:
            read_gmt(self.gene_sets)
            _beside(self.table).check(*inputs)

    def deliver(
        self,
        found: _Found,
        dataset: "fastfs.Dataset",
        data: SourceOptions,
        resources: ResourceOptions,
        columns: list[str],
        captions: _Captions,
    ) -> None:
        """A terminal gets `columns`. `captions` gives a single ranking's title and summary."""
        terminal.note(*found.notes)
        sets = _tested(self.gene_sets, found, dataset, resources) if self.gene_sets else None
        if (path := self.table.output) is not None:
            found.save(path, self.top)
            terminal.status(f"Wrote {path}.")
        self.page.write(found, dataset, data, resources, sets)
        if sets is None or path is not None or sys.stdout.isatty():  # A pipe holds one table.
            self._show(found, columns, captions)
        if sets is not None:
            tests = counted(int(sets["p"].notna().sum()), "gene set")
            title = f"{int((sets['q'] < 0.05).sum()):,} of {tests} with q < 0.05"
            if sys.stdout.isatty():
                print()
            else:
                terminal.note(f"{title}.")
            _beside(self.table).emit(sets, title, view=sets.head(_TERMINAL_SETS))

    def _show(self, found: _Found, columns: list[str], captions: _Captions) -> None:
        """A terminal gets the best features of each ranking, and a pipe what no file has got."""
        from fastfs.ranking.rankings import heading

        if isinstance(found, fastfs.Rankings):
            rows = TERMINAL_ROWS_EACH
            parts = [(each, heading(name, each), each.summary()) for name, each in found.items()]
        else:
            rows, parts = TERMINAL_ROWS, [(found, *captions(found))]
        for ranking, title, summary in parts:
            if not sys.stdout.isatty():
                terminal.status(f"{title}. {summary}".strip())
                continue
            terminal.show_table(ranking.top(self.top or rows).filter(columns), title, summary)
            if ranking is not found:
                print()
        if self.table.output is None and not sys.stdout.isatty():
            terminal.pipe_table(found.to_frame() if self.top is None else found.top(self.top))


def _tested(
    sets: Path, found: _Found, dataset: "fastfs.Dataset", resources: ResourceOptions
) -> "pd.DataFrame":
    """The gene sets' table for a ranking, or one for all of several."""
    import pandas as pd

    def test(ranking: "fastfs.Ranking") -> pd.DataFrame:
        return fastfs.gene_sets(ranking, dataset, sets, **resources.keywords())

    if not isinstance(found, fastfs.Rankings):
        return test(found)
    table = pd.concat({name: test(each) for name, each in found.items()}, names=["comparison"])
    return table.reset_index("comparison").sort_values("p", kind="stable")


def _beside(output: OutputOptions) -> OutputOptions:
    from fastfs.io.output.tables import table_format

    if output.output is None:
        return output
    suffix = table_format(output.output, ranking=True)
    name = f"{output.output.name[: -len(suffix)]}.sets{suffix.replace('.rnk', '.tsv')}"
    return OutputOptions(output=output.output.with_name(name))

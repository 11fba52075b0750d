"""The --gene-sets option, for `rank` and `de`."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fastfs
from fastfs.cli import terminal
from fastfs.cli.options.common import OutputOptions, ResourceOptions, output_option
from fastfs.errors import counted

if TYPE_CHECKING:
    import pandas as pd

    from fastfs.data.dataset import Dataset

_TERMINAL_SETS = 10


@dataclass(frozen=True, kw_only=True)
class GeneSetOptions:
    gene_sets: Path | None = output_option(
        "FILE",
        "Test the sets of this GMT file. With -o genes.xlsx their table is genes.sets.xlsx; "
        "without -o, a pipe gets it in place of the genes.",
    )

    def check(self, output: OutputOptions, *inputs: Path | None) -> None:
        """Refuse a bad file or destination. Call it before the work, with `*data.inputs`."""
        if self.gene_sets is not None:
            from fastfs.io.gmt import read_gmt

            read_gmt(self.gene_sets)
            output.check(self.gene_sets, ranking=True)
            _beside(output).check(self.gene_sets, *inputs)

    def takes_pipe(self, output: OutputOptions) -> bool:
        """A pipe can hold one table."""
        return self.gene_sets is not None and output.output is None and not sys.stdout.isatty()

    def test(
        self, found: Any, dataset: "Dataset", resources: ResourceOptions
    ) -> "pd.DataFrame | None":
        """The table of a ranking, or those of a mapping of rankings one after another."""
        import pandas as pd

        from fastfs.ranking.rankings import Rankings

        if self.gene_sets is None:
            return None
        if not isinstance(found, Rankings):
            return fastfs.gene_sets(found, dataset, self.gene_sets, **resources.keywords())
        within, tables = found.within, {}
        for key, ranking in found.items():
            whole = within is None or ranking.pseudobulk is not None
            own = dataset if whole else dataset.where(str(within), found.parts[key][0])
            tables[key] = fastfs.gene_sets(ranking, own, self.gene_sets, **resources.keywords())
        table = pd.concat(tables, names=["comparison"]).reset_index("comparison")
        return table.sort_values("p", kind="stable")

    def emit(self, table: "pd.DataFrame | None", output: OutputOptions) -> None:
        if table is not None:
            tests = counted(int(table["p"].notna().sum()), "gene set")
            title = f"{int((table['q'] < 0.05).sum()):,} of {tests} with q < 0.05"
            if sys.stdout.isatty():
                print()
            else:
                terminal.note(f"{title}.")
            _beside(output).emit(table, title, view=table.head(_TERMINAL_SETS))


def _beside(output: OutputOptions) -> OutputOptions:
    from fastfs.io.output.tables import table_format

    if output.output is None:
        return output
    suffix = table_format(output.output, ranking=True)
    name = f"{output.output.name[: -len(suffix)]}.sets{suffix.replace('.rnk', '.tsv')}"
    return OutputOptions(output=output.output.with_name(name))

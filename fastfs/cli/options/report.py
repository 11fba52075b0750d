"""The --report option, for `rank`, `de` and `markers`."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import fastfs
from fastfs._utils.urls import is_url, without_secrets
from fastfs.cli import terminal
from fastfs.cli.options.common import ResourceOptions, check_destination, output_option
from fastfs.cli.options.data import SourceOptions

if TYPE_CHECKING:
    import pandas as pd


def _command(storage_options: str | None) -> str:
    """The command as it was typed, but for its secrets."""
    words = (without_secrets(word) if is_url(word) else word for word in sys.argv[1:])
    if storage_options:
        words = (word.replace(storage_options, "...") for word in words)
    return shlex.join(["fastfs", *words])


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    report: Path | None = output_option("FILE", "Write an HTML report.")

    def check(self, *inputs: Path | None) -> None:
        """Refuse a bad path or suffix. Call it before the work, with `*data.inputs`."""
        if self.report is not None:
            from fastfs.report.writing import check_report_path

            check_destination(self.report, *inputs)
            check_report_path(self.report)

    def write(
        self,
        ranking: "fastfs.Ranking | fastfs.Rankings[fastfs.Ranking] | fastfs.Markers",
        dataset: "fastfs.Dataset",
        data: SourceOptions,
        resources: ResourceOptions,
        sets: "pd.DataFrame | None" = None,
    ) -> None:
        if self.report is None:
            return
        details = {"command": _command(data.storage_options), **data.details()}
        ranking.notes = terminal.notes()  # With those from reading, such as samples left out.
        title = Path(without_secrets(data.data[0])).resolve().name
        options = {"title": title, **resources.keywords()}
        fastfs.write_report(
            ranking, self.report, dataset, details=details, gene_sets=sets, **options
        )
        terminal.status(f"Wrote {self.report}.")

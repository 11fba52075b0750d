"""The --report option, for `rank` and `de`."""

import shlex
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import fastfs
from fastfs.cli import terminal
from fastfs.cli.options.common import ResourceOptions, check_destination, output_option
from fastfs.cli.options.data import SourceOptions

if TYPE_CHECKING:
    from fastfs.data.dataset import Dataset
    from fastfs.ranking.result import Ranking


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
        ranking: "Ranking",
        dataset: "Dataset",
        data: SourceOptions,
        resources: ResourceOptions,
    ) -> None:
        if self.report is None:
            return
        details = {"command": shlex.join(["fastfs", *sys.argv[1:]]), **data.details()}
        ranking.notes = terminal.notes()  # With those from reading, such as samples left out.
        title = data.data[0].resolve().name
        fastfs.write_report(
            ranking, self.report, dataset, title=title, details=details, **resources.keywords()
        )
        terminal.status(f"Wrote {self.report}.")

"""The option of the commands that draw one picture."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from fastfs._utils.files import replacing
from fastfs.cli import terminal
from fastfs.cli.options.common import check_destination, output_option
from fastfs.errors import optional_import, unknown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMATS = (".png", ".svg", ".pdf")


@dataclass(frozen=True, kw_only=True)
class PictureOptions:
    plot: Path | None = output_option("FILE", "Draw it: .png, .svg or .pdf.")

    def check(self, *inputs: Path | None) -> None:
        """Refuse a bad path or suffix. Call it before the work."""
        if self.plot is not None:
            check_destination(self.plot, *inputs)
            optional_import("matplotlib", "plot")
            if self.plot.suffix.lower() not in _FORMATS:
                raise unknown("picture format", self.plot.suffix, _FORMATS)

    def draw(self, paint: Callable[["Axes"], object]) -> None:
        if self.plot is not None:
            from matplotlib.figure import Figure

            figure = Figure((6, 4.4), dpi=150, layout="constrained")
            paint(figure.subplots())
            with replacing(self.plot) as draft:
                figure.savefig(draft)
            terminal.status(f"Wrote {self.plot}.")

"""The plots that a report shows, which depend on the target and the scores."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from fastfs import plots
from fastfs.output.columns import effect_column, leading_score, tested_score
from fastfs.plots.excerpt import excerpt

if TYPE_CHECKING:
    from fastfs.ranking.result import Ranking

FDR = 0.05
_HEAT_MAP_ROWS, _PANELS = 30, 4


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    #: For each panel, a function that draws on `ax=`.
    panels: list[Callable[..., Any]]
    #: In inches.
    size: tuple[float, float] = (5.8, 4.3)

    @property
    def wide(self) -> bool:
        return self.size[0] > 8

    def address(self) -> str:
        """The picture as a data URL. It is SVG, so the browser's fonts show names in any script."""
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        image = io.BytesIO()
        with warnings.catch_warnings(), rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}):
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure = Figure(self.size, layout="constrained")
            for place, draw in enumerate(self.panels, 1):
                draw(ax=figure.add_subplot(1, len(self.panels), place))
            figure.savefig(image, format="svg", dpi=200, metadata={"Date": None})
        return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def pictures(ranking: "Ranking", data: Any) -> list[Picture]:
    """The small pictures, in pairs, and then the wide ones."""
    found = [*_of_p_values(ranking), *(() if data is None else _of_samples(ranking, data))]
    small = [picture for picture in found if not picture.wide]
    if len(small) % 2 or not small:
        caption = f"The {leading_score(ranking)} of the features at the top of the table."
        small.append(Picture("Best scores", caption, [partial(plots.top_scores, ranking)]))
    return small + [picture for picture in found if picture.wide]


def _of_p_values(ranking: "Ranking") -> Iterator[Picture]:
    score = tested_score(ranking)
    if score is None:
        return
    if effect_column(ranking, score):
        yield Picture(
            "Effect and evidence",
            f"One dot per feature, coloured at a false discovery rate of {FDR:.0%}.",
            [partial(plots.volcano, ranking, fdr=FDR)],
        )
    yield Picture(
        "P-values",
        "Real effects make a peak at zero. Elsewhere the bars should be level.",
        [partial(plots.p_histogram, ranking)],
    )


def _of_samples(ranking: "Ranking", data: Any) -> Iterator[Picture]:
    best = excerpt(ranking, data, top=_HEAT_MAP_ROWS)
    count = len(best.feature_names)
    if len(best.groups) == 2:
        yield Picture(
            "ROC curves",
            "A feature that is lower in the positive group lies under the diagonal.",
            [partial(plots.roc_curves, ranking, best)],
        )
    yield Picture(
        "Heat map",
        "The best features, each standardised across the samples.",
        [partial(plots.heatmap, ranking, best, top=count)],
        (11.5, 1.6 + 0.17 * count),
    )
    shown = min(count, _PANELS if len(best.groups) <= 12 else _PANELS // 2)
    yield Picture(
        "The best features, sample by sample",
        "The values that were scored, before any adjustment for covariates or pairs.",
        [partial(plots.distribution, ranking, best, place) for place in range(shown)],
        (11.5, 3.4),
    )

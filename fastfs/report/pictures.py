"""The plots that a report shows, which depend on the target and the scores."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastfs import plots
from fastfs.counts.result import CountRanking
from fastfs.data.scale import Scale
from fastfs.engine.resources import Resources
from fastfs.plots.components import MOST_NAMES, Components, components
from fastfs.plots.excerpt import Excerpt, excerpt_of, needs_data, scored_values
from fastfs.plots.scores import column_title
from fastfs.ranking.audit.procedure import audit_values
from fastfs.ranking.columns import effect_column, tested_score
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

    def data_url(self) -> str:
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


def pictures(ranking: Ranking, data: Any, resources: Resources) -> list[Picture]:
    """The small pictures, in pairs, and then the wide ones."""
    scale, of_samples = None, []
    if data is not None or not needs_data(ranking):
        with scored_values(ranking, data, resources.memory) as dataset:
            audit_values(ranking, dataset, resources)
            scale, overview = dataset.likely_scale(), components(ranking, dataset, resources)
            best = excerpt_of(ranking, dataset, None, _HEAT_MAP_ROWS)
        of_samples = [_overview(ranking, overview), *_of_samples(ranking, best)]
    found = [*_of_p_values(ranking, scale), *of_samples, *_of_counts(ranking)]
    small = [picture for picture in found if not picture.wide]
    if len(small) % 2 or not small:
        caption = f"The {column_title(ranking, ranking.leading_score)} of the best features."
        small.append(Picture("Best scores", caption, [partial(plots.top_scores, ranking)]))
    return small + [picture for picture in found if picture.wide]


def _of_p_values(ranking: Ranking, scale: Scale | None) -> Iterator[Picture]:
    score = tested_score(ranking)
    if score is None:
        return
    if effect := effect_column(ranking, score):
        title = column_title(ranking, effect, scale)
        yield Picture(
            "Effect and evidence",
            f"One dot per feature, coloured at a false discovery rate of {FDR:.0%}.",
            [lambda ax: plots.volcano(ranking, fdr=FDR, ax=ax).set_xlabel(title)],
        )
    level = "With a fold-change threshold, unchanged genes pile up at p = 1."
    if "lfc" not in ranking.options:
        level = "Elsewhere the bars should be level."
    yield Picture(
        "P-values",
        f"Real effects make a peak at zero. {level}",
        [partial(plots.p_histogram, ranking)],
    )


def _of_counts(ranking: Ranking) -> Iterator[Picture]:
    if not isinstance(ranking, CountRanking):
        return
    yield Picture(
        "Library sizes",
        "A dash far from the top of its bar marks a sample of unusual composition.",
        [partial(plots.library_sizes, ranking)],
    )
    yield Picture(
        "Mean-variance trend",
        "It sets the weights, and should fall. If it first rises, raise min_count.",
        [partial(plots.mean_variance, ranking)],
    )
    if "mean_diff" in ranking:
        yield Picture(
            "MA plot",
            "The grey cloud should lie on zero at every level of expression.",
            [partial(plots.ma, ranking, fdr=FDR)],
        )


def _overview(ranking: Ranking, found: Components) -> Picture:
    many = len(found.points) > MOST_NAMES
    named = " The samples farthest from their own class are named." if many else ""
    return Picture(
        "Principal components",
        f"Found without the label, so a swapped sample lies among the wrong colour.{named}",
        [partial(plots.principal_components, ranking, found)],
    )


def _of_samples(ranking: Ranking, best: Excerpt) -> Iterator[Picture]:
    count = len(best.feature_names)
    if best.events is not None:
        panels = range(min(count, _PANELS))
        yield Picture(
            "Kaplan-Meier curves",
            "The best features, each split at its median, without covariates. Ticks mark censored "
            "times. The best of many look better here than they will on new patients.",
            [partial(plots.kaplan_meier, ranking, best, place) for place in panels],
            (11.5, 3.4),
        )
        return  # A censored time is no value to sort samples by.
    if len(best.groups) == 2 and not isinstance(ranking, CountRanking):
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

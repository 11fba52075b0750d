"""What a report of markers has of its own: the dot plot, and values in every class."""

from copy import copy

import numpy as np

from fastfs._utils.types import Array, Data
from fastfs.data.dataset import Dataset
from fastfs.design.target import REST
from fastfs.engine.resources import Resources
from fastfs.plots.excerpt import feature_labels, places_of, scored_values
from fastfs.ranking.markers.result import Markers
from fastfs.ranking.result import Ranking
from fastfs.report.sections import best_found, card
from fastfs.report.text import html
from fastfs.summaries.feature_moments import feature_moments

#: More classes than this fit no plot. The dot plot takes those with the strongest markers.
MOST_CLASSES = 40
#: About how many features fit the page's width, and the most for one class.
_COLUMNS, _MOST_EACH = 44, 5
_HOW_TO_READ = (
    "A dot's area is the share of the class that is not zero. Its colour is the class's mean, up "
    "to the feature's highest. Choose a name for its table."
)


def across_classes(found: Markers) -> Ranking:
    """A ranking whose samples have their own classes, and not just the two of one comparison."""
    ranking = copy(max(found.values(), key=len))
    ranking.target, ranking.findings = found.target, []
    return ranking


def dot_plot(found: Markers, data: Data | None, resources: Resources) -> str:
    """A table with a row for each class, and a dot for each of every class's best features."""
    rankings = list(found.values())
    most = min(_COLUMNS // min(len(rankings), MOST_CLASSES), _MOST_EACH)
    ranks = [best_found(each, most) for each in rankings]
    strengths = [
        each.merit[each.order[r[:1]]].sum() for each, r in zip(rankings, ranks, strict=True)
    ]
    drawn = np.sort(np.argsort(np.negative(strengths), kind="stable")[:MOST_CLASSES]).tolist()
    rows, best = [rankings[n] for n in drawn], {n: rankings[n].order[ranks[n]] for n in drawn}
    places = np.concatenate([places_of(rankings[n])[best[n]] for n in drawn])
    if not len(places) or (data is None and "nonzero_positive" not in rows[0]):
        return ""
    if data is None:
        shares, means = _recorded(rows, places)
    else:
        with scored_values(max(rows, key=len), data, resources) as dataset:
            shares, means = _measured(found, rows, dataset, places, resources)
    # Where no value is zero, as on arrays, zero is no baseline.
    low = np.fmin(np.fmin.reduce(means), 0 if (shares < 1).any() else np.nan)
    span = np.fmax.reduce(means) - low
    levels = np.nan_to_num((means - low) / np.where(span > 0, span, 1))

    edges = [' class="first"' * (at == 0) for n in drawn for at in range(len(best[n]))]
    features = [
        _link(label, n, f' data-row="{rank}"')
        for n in drawn
        for rank, label in zip(ranks[n], feature_labels(rankings[n], best[n]), strict=True)
    ]
    table = "<tr><td></td>" + "".join(map("<th{}>{}</th>".format, edges, features)) + "</tr>"
    names = [_link(rankings[n].positive, n) for n in drawn]
    names.append("others" if found.reference == REST else html(found.reference))
    for name, *row in zip(names, shares, levels, means, strict=False):
        cells = "".join(map("<td{}>{}</td>".format, edges, map(_dot, *row)))
        table += f'<tr><th class="text">{name}</th>{cells}</tr>'
    said = _HOW_TO_READ + " An empty place was cut by top." * bool(
        np.isnan(shares).any() and data is None
    )
    if data is not None and "batch" in rows[0].options:
        said += " The markers were found within batches, but a dot has the class's cells from all."
    if len(drawn) < len(rankings):
        said += f" These are the strongest {len(drawn)} of {len(rankings):,} classes."
    key = "".join(f"<span>{_dot(share, 0.6)} {share:.0%}</span>" for share in (0.1, 0.5, 1))
    content = (
        f'<p class="aside">{said}</p><div class="scroll" tabindex="0"><table>{table}</table></div>'
        f'<p class="legend">{key}<span>low <i class="ramp"></i> high</span></p>'
    )
    return card("The best markers of each class", content, "dots")


def _link(name: object, place: int, row: str = "") -> str:
    return f'<button class="link" data-class="{place}"{row}>{html(name)}</button>'


def _dot(share: float, level: float, mean: float | None = None) -> str:
    tip = "" if mean is None else f' title="{share:.0%} not zero, mean {mean:.3g}"'
    look = f"--size:{np.sqrt(share):.2f};--level:{level:.0%}"
    return f'<i style="{look}"{tip}></i>' if share == share else ""


def _measured(
    found: Markers, rows: list[Ranking], dataset: Dataset, places: Array, resources: Resources
) -> Array:
    """`[share or mean, row, feature]`. A last row has the compared samples that are in no other."""
    members = [each.target.codes == 1 for each in rows]
    others = (rows[0].target.codes == 0) & ~np.any(members, axis=0)
    # Samples may have several labels, so each row is a set of the target's classes.
    codes, classes = found.target.codes, len(found.target.groups)
    inside = np.array(
        [np.bincount(codes[m], minlength=classes) > 0 for m in [*members, others] if m.any()]
    )
    distinct, columns = np.unique(places, return_inverse=True)
    moments = feature_moments(dataset.take_features(distinct), resources, codes, find_zeros=True)
    sums = inside @ np.array([moments.stored, np.nan_to_num(moments.mean) * moments.count])
    with np.errstate(all="ignore"):
        return np.asarray(sums / (inside @ moments.count))[:, :, columns]


def _recorded(rows: list[Ranking], places: Array) -> Array:
    """`_measured`, as far as the result has it: with `top`, a class knows only its own best."""
    found = np.full((2, len(rows), len(places)), np.nan)
    for at, each in enumerate(rows):
        values = each.table.values
        rows_there, columns = (places_of(each)[:, None] == places).nonzero()
        means = values.get("mean_positive", values.get("_mean_positive"))
        found[:, at, columns] = np.array([values["nonzero_positive"], means])[:, rows_there]
    return found

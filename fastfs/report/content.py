"""All that the page's script is given, within the size that a mail can have."""

from collections import defaultdict
from contextlib import nullcontext
from typing import Any, TypeAlias

import numpy as np

from fastfs._utils.types import Array
from fastfs.counts.result import CountRanking
from fastfs.data.scale import Scale
from fastfs.engine.resources import Resources
from fastfs.io.inputs import opened
from fastfs.plots.excerpt import needs_data, places_of, scored_values
from fastfs.ranking.audit.procedure import audit_values, share_audit
from fastfs.ranking.markers.result import Markers
from fastfs.ranking.rankings import Rankings
from fastfs.ranking.result import Ranking
from fastfs.report import markers, samples, table

Reported: TypeAlias = "Ranking | Rankings[Ranking] | Markers"

#: Rows in one table, cells in all tables, and samples' values. A number takes 3 to 4 bytes.
MOST_ROWS, MOST_CELLS, MOST_VALUES = 200_000, 3_000_000, 1_000_000


def by_name(found: Reported) -> dict[Any, Ranking]:
    return {"": found} if isinstance(found, Ranking) else dict(found)


def for_script(found: Reported, data: Any, resources: Resources) -> dict[str, Any]:
    """Comparisons of the same samples in the same classes share a study, which has the values."""
    rankings, within, parts = by_name(found), None, {}
    if isinstance(found, Rankings) and found.within is not None:
        within, parts = found.within, {name: key[0] for name, key in found.parts.items()}
    sharing = defaultdict(list)
    whole_study = markers.across_classes(found) if isinstance(found, Markers) else None
    if whole_study is not None and len(whole_study.target.groups) > markers.MOST_CLASSES:
        data = None
    for name, each in rankings.items():
        target = each.target
        key = (
            (parts.get(name), target.codes.tobytes(), *target.groups) if whole_study is None else ()
        )
        sharing[key].append(name)
    columns = sum(len(table.table_columns(each)) for each in rankings.values())
    rows, values = min(MOST_ROWS, MOST_CELLS // columns), MOST_VALUES // len(sharing)

    studies: list[dict[str, Any]] = []
    comparisons = {}
    once = within is not None and data is not None and any(map(needs_data, rankings.values()))
    with opened(data, within, memory=resources.memory) if once else nullcontext(data) as whole:
        for names in sharing.values():
            own = [rankings[name] for name in names]
            features = samples.best_features(own, rows, values)
            study, scale = _study(
                own if whole_study is None else [whole_study], whole, features, resources
            )
            for name, each in zip(names, own, strict=True):
                comparisons[name] = _comparison(each, rows, features, scale)
                comparisons[name]["study"] = len(studies)
            studies.append(study)
    return {"studies": studies, "comparisons": [comparisons[name] for name in rankings]}


def _study(
    rankings: list[Ranking], data: Any, features: Array, resources: Resources
) -> tuple[dict[str, Any], Scale | None]:
    study: dict[str, Any] = {}
    ranking, scale = rankings[0], None
    if len(features) and (data is not None or not needs_data(ranking)):
        with scored_values(ranking, data, resources) as dataset:
            if ranking.findings is None:
                audit_values(ranking, dataset, resources)
                share_audit(*rankings)
            study["components"] = samples.of_components(ranking, dataset, resources)
            study["samples"] = samples.of_values(ranking, dataset, features, resources)
            scale = dataset.likely_scale()
    if isinstance(ranking, CountRanking):
        study |= samples.of_counts(ranking)
    return study, scale


def _comparison(
    ranking: Ranking, rows: int, features: Array, scale: Scale | None
) -> dict[str, Any]:
    """A row's slot is its place among the `features` that carry values, or -1."""
    best = ranking.order[:rows]
    places = places_of(ranking)[best]
    slots = np.where(np.isin(places, features), features.searchsorted(places), -1)
    return table.of_ranking(ranking, best, scale) | {"slots": slots.tolist()}

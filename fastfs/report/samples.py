"""What the page's script shows of the samples: their values, components and libraries."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastfs._utils.types import Array
from fastfs.counts.result import CountRanking
from fastfs.data.blocks import to_dense
from fastfs.data.dataset import Dataset
from fastfs.design.residuals import model_of_samples
from fastfs.engine.loading import load_in_blocks
from fastfs.engine.resources import Resources
from fastfs.io.output.display import printable
from fastfs.plots.components import components
from fastfs.plots.excerpt import places_of, target_values
from fastfs.ranking.result import Ranking
from fastfs.report.text import sample_labels

#: Of more samples, a random subset carries values.
MOST_SAMPLES = 1000
_MOST_TREND_DOTS = 3000


def of_counts(ranking: CountRanking) -> dict[str, Any]:
    """The library sizes and the mean-variance trend, which need no data."""
    model, trend = ranking.count_model, ranking.trend
    libraries = _described(ranking, model.samples, model.sample_names)
    step = -(-len(trend.means) // _MOST_TREND_DOTS)
    return {
        "libraries": libraries | _points(model.totals, model.sizes / model.totals),
        "trend": _points(trend.means[::step], trend.sqrt_sd[::step]),
        "curve": _points(trend.knots, trend.levels),
    }


def of_components(ranking: Ranking, dataset: Dataset, resources: Resources) -> dict[str, Any]:
    found = components(ranking, dataset, resources)
    described = _described(ranking, found.samples, found.names)
    return described | _points(*found.points.T) | {"shares": found.shares.tolist()}


def best_features(rankings: Sequence[Ranking], rows: int, values: int) -> Array:
    """Where the features that carry values lie in the data: the best of each ranking in turn."""
    orders = [places_of(each)[each.order[:rows]] for each in rankings]
    turns = np.concatenate([np.arange(len(order)) for order in orders])
    places = np.concatenate(orders)[np.argsort(turns, kind="stable")]
    firsts = np.sort(np.unique(places, return_index=True)[1])
    return np.sort(places[firsts[: max(1, values // len(_chosen_samples(rankings[0])))]])


def of_values(
    ranking: Ranking, dataset: Dataset, features: Array, resources: Resources
) -> dict[str, Any]:
    """The values of `features`, which ascend, as a line of text for each."""
    samples, used = _chosen_samples(ranking), np.flatnonzero(ranking.target.codes >= 0)
    part = dataset.take_samples(samples).take_features(features)
    values = to_dense(load_in_blocks(part, resources))
    events, blocks, scale = ranking.target.events, _blocks(ranking), dataset.scale
    unit = "value" if scale is None else str(scale)
    return _described(ranking, samples, part.sample_names) | {
        "evenly": bool(ranking.target.groups),
        "adjusted": bool(ranking.design.adjustments),
        "unit": "log2 counts per million" if isinstance(ranking, CountRanking) else unit,
        "events": None if events is None else events[samples].tolist(),
        "blocks": None if blocks is None else blocks[used.searchsorted(samples)].tolist(),
        "values": [_line(column) for column in values.T],
    }


def _chosen_samples(ranking: Ranking) -> Array:
    """All that were compared, or a random subset in which small classes stay whole."""
    target = ranking.target
    samples = np.flatnonzero(target.codes >= 0)
    if len(samples) <= MOST_SAMPLES:
        return samples
    samples = np.random.default_rng(0).permutation(samples)
    if target.groups:
        samples = samples[np.argsort(target.codes[samples], kind="stable")]
        codes = target.codes[samples]
        turns = np.arange(len(codes)) - codes.searchsorted(codes)
        samples = samples[np.argsort(turns, kind="stable")]
    return np.sort(samples[:MOST_SAMPLES])


def _blocks(ranking: Ranking) -> Array | None:
    """Each compared sample's donor, pair or block, if none has two samples of one class."""
    target = ranking.target
    if ranking.design.model is None or not target.groups:
        return None
    model, codes = model_of_samples(ranking.design), target.codes[target.codes >= 0]
    donors = ranking.design.donors
    blocks = (model.levels if donors is None else donors.codes)[np.argsort(model.rows)]
    return blocks if np.unique([blocks, codes], axis=1).shape[1] == len(codes) else None


def _described(ranking: Ranking, samples: Array, names: Array) -> dict[str, Any]:
    """Each sample's name, and its place in `groups` or else its value of the label."""
    target, (labels, groups) = ranking.target, target_values(ranking)
    flagged = {name for name, *_ in ranking.findings or ()}
    return {
        "names": sample_labels(names),
        "flagged": [place for place, name in enumerate(names) if name in flagged],
        "total": int(np.count_nonzero(target.codes >= 0)),
        "label": "" if target.kind == "none" else printable(target.name),
        "groups": [printable(group) for group in groups],
        "labels": "\n".join(map(repr, labels[samples].tolist())),
    }


def _points(x: Array, y: Array) -> dict[str, str]:
    return {"x": _line(x), "y": _line(y)}


def _line(values: Array) -> str:
    """Six digits, and more where the first are the same throughout, or the numbers are whole."""
    finite = values[np.isfinite(values)].astype(np.float64)
    digits = 15
    if len(finite) and (finite != finite.round()).any():
        spread = np.ptp(finite / np.abs(finite).max()) or 1
        digits = min(15, max(6, 5 - int(np.log10(spread))))
    return "\n".join(map(f"{{:.{digits}g}}".format, values.tolist()))

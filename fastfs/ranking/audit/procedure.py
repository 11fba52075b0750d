"""The audit of a ranking's samples, from a bounded subset of its genes."""

from collections.abc import Iterator

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.blocks import to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.views import FeatureSubset
from fastfs.design.design import Design
from fastfs.design.residuals import model_of_samples
from fastfs.engine.blas import blas_threads
from fastfs.engine.loading import load_in_blocks
from fastfs.engine.resources import Resources
from fastfs.errors import warn
from fastfs.ranking.audit.distances import duplicates, neighbours, outliers, usual_in_class
from fastfs.ranking.audit.swaps import swaps
from fastfs.ranking.result import Ranking

#: A sample's place among those that the design uses, what it looks like, and the evidence.
Finding = tuple[int, str, str]

_FEWEST_SAMPLES, _FEWEST_GENES, _MOST_GENES = 4, 100, 2048
#: The genes are taken in so many runs, which leaves most chunks of a wide file unread.
_RUNS = 32
#: So many values are enough. Each takes two thirds of these bytes: the caller may hold the rest.
_ENOUGH_VALUES, _BYTES_PER_VALUE = 1 << 19, 160
#: A library with a smaller share of the reads of its class has failed.
_FEW_READS = 1 / 20
_MOST_NOTED = 6


def audit_counts(
    ranking: Ranking, counts: Dataset, sizes: Array, resources: Resources, summed: bool
) -> None:
    """Audit the better expressed genes. Sums of cells may have few reads, and be sound."""
    means, ranking.findings = ranking["mean"], []
    least = np.nanmedian(means) if len(ranking) >= 2 * _FEWEST_GENES else -np.inf
    genes = np.flatnonzero(means >= least)
    if (values := _excerpt(ranking.design, counts, genes, resources)) is None:
        return
    values = np.log2(values + 0.5) - np.log2(sizes[:, None])
    sampling = np.mean(2 ** -values.mean(axis=0)) / sizes / np.log(2) ** 2
    shallow = [] if summed else list(_shallow(sizes, _classes(ranking.design)))
    _record(ranking, counts, [*shallow, *_findings(values, ranking.design, counts, sampling)])


def audit_values(ranking: Ranking, dataset: Dataset, resources: Resources) -> None:
    """Audit what `rank` scored, if it is like a study of expression: wide, dense and logged."""
    samples, features = dataset.shape
    if ranking.findings is not None or dataset.matrix.sparse or samples > features:
        return
    scale = dataset.likely_scale(resources.memory)
    if scale is None or scale.kind not in ("log", "scaled") or ranking.design.grouping.comparisons:
        return
    if (values := _excerpt(ranking.design, dataset, np.arange(features), resources)) is None:
        return
    seen = np.isfinite(values)
    usable = (seen & (values != 0)).mean(axis=0) >= 0.8  # Cells are mostly zeros.
    if usable.sum() >= _FEWEST_GENES:
        values, seen = values[:, usable], seen[:, usable]
        values = np.where(seen, values, values.mean(axis=0, where=seen))
        found = _findings(values, ranking.design, dataset, np.zeros(len(values)))
        _record(ranking, dataset, list(found))


def share_audit(audited: Ranking, *others: Ranking) -> None:
    """Give what was just found to the other comparisons of the same samples."""
    for other in others:
        other.findings = audited.findings
        other.notes += audited.notes[-1:] * bool(audited.findings)


def _excerpt(design: Design, dataset: Dataset, genes: Array, resources: Resources) -> Array | None:
    """`[used sample, gene]`, or None if the study or the budget is too small."""
    used = design.target.codes >= 0
    samples = int(used.sum())
    count = min(len(genes), _MOST_GENES, max(_ENOUGH_VALUES // samples, 2 * _FEWEST_GENES))
    count = min(count, resources.memory // (_BYTES_PER_VALUE * samples))
    if count < _FEWEST_GENES or samples < _FEWEST_SAMPLES:
        return None
    places = np.arange(count)
    places += places * _RUNS // count * (len(genes) - count) // (_RUNS - 1)
    view = Dataset(FeatureSubset(dataset.matrix, genes[places]))
    view = view.take_samples(dataset.spread_codes(design.target.codes) >= 0)
    return to_dense(load_in_blocks(view, resources.halved())).astype(np.float64, order="C")


def _classes(design: Design) -> Array:
    codes = design.target.codes[design.target.codes >= 0]
    return codes if design.target.kind == "classes" else np.zeros_like(codes)


def _shallow(sizes: Array, codes: Array) -> Iterator[Finding]:
    usual = np.minimum(-usual_in_class(-sizes, codes), np.median(sizes))
    for sample in np.flatnonzero(sizes < _FEW_READS * usual):
        reads = f"{sizes[sample]:,.0f} reads, where {usual[sample]:,.0f} is usual"
        yield int(sample), "failed", f"Its library has {reads}."


def _findings(
    values: Array, design: Design, dataset: Dataset, sampling: Array
) -> Iterator[Finding]:
    target, codes = design.target, _classes(design)
    used = np.flatnonzero(target.codes >= 0)
    values -= values.mean(axis=0)
    values -= values.mean(axis=1, keepdims=True)
    with blas_threads(1), np.errstate(all="ignore"):
        nearest, squares = neighbours(values)
        for sample, ratio in _known(duplicates(nearest, squares)):
            twin = dataset.sample_names[used[nearest[sample]]]
            evidence = f"Its distance from {twin!r} is {ratio:.0%} of the usual nearest distance."
            yield sample, "duplicated", evidence
        far = outliers(squares, codes, sampling)
        if design.donors:  # The others lie near their donor's samples, and an only one cannot.
            donors = design.donors.factor.levels(used)
            assert donors is not None
            far[np.bincount(donors)[donors] == 1] = np.nan
        for sample, ratio in _known(far):
            evidence = f"It is {ratio:.1f} times as far from the nearest sample as is usual."
            yield sample, "failed", evidence
        if not codes.any():
            return
        model = model_of_samples(design)
        for place, other, way, stray in swaps(values[model.rows], codes[model.rows], model):
            sample = model.rows[place]
            own, new = (repr(str(target.groups[code])) for code in (codes[sample], other))
            evidence = (
                f"It is labelled {own}, but lies {way:.0%} of the way from that class to {new}, "
                f"where their other samples stray by about {stray:.0%}."
            )
            yield sample, "swapped", evidence


def _known(ratios: Array) -> list[tuple[int, float]]:
    return [(int(sample), ratios[sample]) for sample in np.flatnonzero(ratios == ratios)]


def _record(ranking: Ranking, dataset: Dataset, findings: list[Finding]) -> None:
    """Keep each sample's first finding, which accounts for its others. Note them, and warn once."""
    first = {finding[0]: finding for finding in reversed(findings)}
    used = np.flatnonzero(ranking.target.codes >= 0)
    ranking.findings = [(dataset.sample_names[used[at]], *first[at][1:]) for at in sorted(first)]
    if ranking.findings:
        said = [f"Sample {name!r} looks {kind}. {why}" for name, kind, why in ranking.findings]
        rest = [f"{len(said) - _MOST_NOTED:,} more are in `audit`."] * (len(said) > _MOST_NOTED)
        ranking.notes.append(
            " ".join([*said[:_MOST_NOTED], *rest, "No sample was dropped for it."])
        )
        warn(ranking.notes[-1])

"""The rows in which HTSeq and STAR tally the reads that fit no gene."""

from fastfs.data.dataset import Dataset
from fastfs.data.scale import Scale
from fastfs.errors import counted, listing

_HTSEQ = ("no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique")
_STAR = ("N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous")
#: R puts an X before the underscores.
_TALLIES = frozenset({*_STAR, *(prefix + name for name in _HTSEQ for prefix in ("", "__", "X__"))})


def without_summary_counters(dataset: Dataset) -> Dataset:
    names = dataset.feature_names
    found = _TALLIES.intersection(names)
    if found <= {"ambiguous"} or len(found) == len(names):  # Alone, that is just a word.
        return dataset
    genes = dataset.take_features([name not in found for name in names])
    genes.notes += (
        f"Left out {counted(len(found), 'row')} of {dataset.origin} that count unassigned "
        f"reads: {listing(sorted(found))}.",
    )
    return genes.with_scale(genes.scale or Scale("counts")) if _are_whole(genes) else genes


def _are_whole(dataset: Dataset) -> bool:
    """The tallies outlast normalising, so they alone do not show that these are counts."""
    scale = dataset.likely_scale()
    return scale is not None and scale.kind == "counts"

"""A folder with a file of counts for each sample: HTSeq, STAR, featureCounts, salmon and others."""

import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fastfs.data.dataset import Dataset
from fastfs.data.matrix import in_memory
from fastfs.data.readers.options import ReadOptions
from fastfs.data.readers.streams import text_lines, wrapping_read_errors
from fastfs.data.tables.header import delimited_table
from fastfs.data.tables.headings import is_id_heading
from fastfs.errors import InputError, counted, listing, unknown, warn
from fastfs.types import Array

#: Where a tool leaves many files, the one with the counts. Genes go before transcripts.
_OWN_NAMES = (
    "readspergene.out.tab",
    "quant.genes.sf",
    "quant.sf",
    "abundance.tsv",
    "genes.results",
    "isoforms.results",
    "star_gene_counts.tsv",
)
_PLAIN = re.compile(r"(?i)([._-](htseq|raw|gene|featurecounts?|counts?)|\.(txt|tsv|csv|tab|out))+$")
#: The column of counts, as salmon, kallisto, RSEM and the GDC head it.
_COUNTS = ("NumReads", "est_counts", "expected_count", "unstranded", "count", "counts")
_STAR = ["gene", "unstranded", "forward", "reverse"]


class _Counts(NamedTuple):
    features: Array
    values: Array
    #: For STAR, the share of the stranded counts that are on the forward strand.
    forward: float | None


def read_count_files(request: ReadOptions) -> Dataset:
    """`key` names the column to read."""
    request.refuse_named_part()
    files = _samples(request.path)
    first, *others = files.values()
    features, counts, forward = _read(first, request)
    values, shares = np.empty((len(files), len(features))), [forward]
    values[0] = counts
    for row, path in enumerate(others, 1):
        found = _read(path, request)
        values[row] = _in_order(found, features, f"{path} and {first}")
        shares.append(found.forward)
    share = float(np.median([share for share in shares if share is not None] or [0.5]))
    if request.key is None and abs(share - 0.5) > 0.3:
        strand = "forward" if share > 0.5 else "reverse"
        warn(
            f"STAR's unstranded counts in {request.origin} are read, but the libraries look "
            f"stranded: {max(share, 1 - share):.0%} of reads are {strand}. "
            f'Set key="{strand}" (--key).'
        )
    matrix = in_memory(values, request.origin)
    return Dataset(matrix, feature_names=features, sample_names=[*files], origin=request.origin)


def _samples(folder: Path) -> dict[str, Path]:
    """A sample is called as its file is, less the endings, or else as the file's folder is."""
    with wrapping_read_errors(folder):
        paths = sorted(p for p in (*folder.glob("*"), *folder.glob("*/*")) if p.is_file())
    names = {p: re.sub(r"\.(gz|bz2|xz)$", "", p.name) for p in paths if p.name[0] != "."}
    for own in _OWN_NAMES:
        if stems := {p: n[: -len(own)] for p, n in names.items() if n.lower().endswith(own)}:
            break
    else:
        tables = {p: n for p, n in names.items() if _PLAIN.search(n)}
        top = {p: n for p, n in tables.items() if p.parent == folder and _has_counts(p)}
        nested = max(Counter(p.parent for p in tables).values(), default=0) == 1
        found = top or {p: n for p, n in tables.items() if nested and _has_counts(p)}
        stems = {p: _PLAIN.sub("", n) for p, n in found.items()}
        if found and (others := [p.name for p in tables if p.parent == folder and p not in found]):
            warn(f"Left out {counted(len(others), 'file')} without counts: {listing(others, 3)}.")
    if not stems:
        raise InputError(
            f"{folder} is a folder without a matrix.mtx or a file of counts for each sample. For "
            "documents in a folder per class, use fastfs.open_text (--text)."
        )
    if len(set(stems.values())) < len(stems) or not all(stems.values()):
        apart = len({p.parent for p in stems}) == len(stems)
        stems = {p: p.parent.name if apart else stem for p, stem in stems.items()}
    samples = {stem.rstrip("._-"): path for path, stem in stems.items()}
    if len(samples) < len(stems):
        raise InputError(
            f"{folder} has two files for one sample: {listing(p.name for p in stems)}."
        )
    return samples


def _has_counts(path: Path) -> bool:
    """Whether its first lines are names with one number each, or have a column of counts."""
    try:
        lines = [line.strip().replace('"', "") for line in islice(text_lines(path, None), 12)]
    except InputError:
        return True  # Reading it will say what is wrong.
    lines = [line for line in lines if line and line[0] != "#"]
    if len(lines) < 2:
        return False
    headings = re.split("[\t,]", lines[0])
    pair = all(re.fullmatch(r"[^\t,]+[\t, ]\s*[\d.]+(e\+?\d+)?", line) for line in lines[1:])
    return pair or headings[0] == "Geneid" or not set(_COUNTS).isdisjoint(headings)


def _read(path: Path, request: ReadOptions) -> _Counts:
    start = next((line for line in text_lines(path, request.encoding) if line[:1] != "#"), "")
    headless = request.dialect.header == "infer" and re.fullmatch(r"[^#]+[\s,]\d[\d.e+]*\s*", start)
    headless = headless and not is_id_heading(re.split("[\t,]", start)[0].strip('"'))
    dialect = replace(request.dialect, header=None) if headless else request.dialect
    table = delimited_table(replace(request, path=path, key=None, dialect=dialect))
    headings = table.header or (_STAR if len(table.headings) == 4 else table.headings)
    wanted = _COUNTS if request.key is None else [request.key]
    column = next((headings.index(name) for name in wanted if name in headings), None)
    if column is None and request.key is not None:
        raise unknown(f"column of {path}", request.key, headings[1:])
    if column is None and len(headings) != (7 if headings[0] == "Geneid" else 2):
        raise InputError(f"Choose a column of {path} with key= (--key): {listing(headings[1:])}.")
    column = len(headings) - 1 if column is None else column
    values = table.matrix(table.rows, [column]).read(slice(0, len(table.lines)), slice(0, 1))[:, 0]
    strands = table.numbers(table.rows[4:], [2, 3]).sum(0) if headings == _STAR else np.zeros(2)
    return _Counts(
        table.columns([0])[0], values, strands[0] / strands.sum() if strands.any() else None
    )


def _in_order(found: _Counts, features: Array, both: str) -> Any:
    if np.array_equal(found.features, features):
        return found.values
    places = {name: place for place, name in enumerate(found.features)}
    odd = sorted(places.keys() ^ set(features))
    if odd or not len(places) == len(features) == len(found.features):
        raise InputError(
            f"{both} do not list the same features, once each. Only one has: "
            f"{listing(odd, 3) or 'a repeat'}. Count all samples against one annotation, and keep "
            "other files out of the folder."
        )
    return found.values[[places[name] for name in features]]

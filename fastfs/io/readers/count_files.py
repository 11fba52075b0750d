"""A folder with a file of counts for each sample: HTSeq, STAR, featureCounts, salmon and others."""

import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.data.matrix import in_memory
from fastfs.data.scale import Scale
from fastfs.errors import InputError, counted, listing, unknown, warn
from fastfs.io.damage import reading
from fastfs.io.readers import transcripts
from fastfs.io.readers.options import ReadOptions
from fastfs.io.readers.streams import text_lines
from fastfs.io.tables.header import framed
from fastfs.io.tables.headings import is_id_heading
from fastfs.io.tables.orientation import drop_summaries
from fastfs.io.tables.rows import delimited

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
_PLAIN = re.compile(
    r"(?i)([._-](htseq|raw|gene|featurecounts?|counts?)|\.(txt|tsv|csv|tab|tabular|out))+$"
)
#: The column of counts, as salmon, kallisto, RSEM and the GDC head it.
_COUNTS = ("NumReads", "est_counts", "expected_count", "unstranded", "count", "counts")
_GENE_FACTS = ("Chr", "Start", "End", "Strand", "Length")
#: The column of effective lengths, as salmon, kallisto and RSEM head it.
_LENGTHS = ("EffectiveLength", "eff_length", "effective_length")
_STAR = ["gene", "unstranded", "forward", "reverse"]
#: STAR's columns for the two strands, in its own files and in the GDC's.
_STRANDS = (("forward", "reverse"), ("stranded_first", "stranded_second"))
#: The share of reads on one strand in a typical stranded library, and in the worst.
_STRANDED, _BARELY_STRANDED = 0.8, 0.65


class _Counts(NamedTuple):
    features: Array
    #: The counts, and then the effective lengths if they are to be corrected for.
    values: Array
    heading: str
    #: For STAR, the genes' reads in the column of each strand.
    strands: dict[str, float]


def read_count_files(request: ReadOptions) -> Dataset:
    """`key` names the column to read."""
    request.refuse_named_part()
    files = _samples(request.path)
    first, *others = files.values()
    found = _read(first, request)
    values = np.empty((len(found.values), len(files), len(found.features)))
    values[:, 0], strands = found.values, [found.strands]
    for row, path in enumerate(others, 1):
        other = _read(path, request)
        values[:, row] = _in_order(other, found.features, len(values), f"{path} and {first}")
        strands.append(other.strands)
    if request.key is None and (strand := _shared_strand(strands, request.origin)):
        dataset = read_count_files(replace(request, key=strand))
        dataset.notes += (
            f"Read STAR's {strand} counts, as the libraries of {request.origin} are stranded. "
            'key="unstranded" (--key) reads those of both strands.',
        )
        return dataset
    (counts, *lengths), names, symbols, notes = values, found.features, None, []
    if request.tx2gene is not None:
        genes = transcripts.genes_of(names, request.tx2gene, request.encoding)
        codes, names = genes["gene"].factorize()
        symbols = genes.groupby("gene").first().loc[names] if "symbol" in genes else None
        lengths = [transcripts.gene_lengths(counts, each, codes) for each in lengths]
        counts = transcripts.summed(counts, codes)
        notes.append(
            f"Summed the transcripts of {request.origin} to {counted(len(names), 'gene')}."
        )
    if lengths:
        counts = transcripts.length_scaled(counts, *lengths)
        notes.append(
            "Corrected the counts for each sample's effective lengths, as tximport's "
            f'lengthScaledTPM does. For 3\' tags, key="{found.heading}" (--key) leaves them alone.'
        )
    are_counts = found.heading in _COUNTS or ((counts >= 0) & (counts % 1 == 0)).all()
    return Dataset(
        in_memory(counts, request.origin),
        feature_names=names,
        sample_names=[*files],
        features=symbols,
        scale=Scale("counts") if are_counts else None,
        notes=notes,
        origin=request.origin,
    )


def _shared_strand(libraries: list[dict[str, float]], origin: str) -> str | None:
    """The column that has most of the reads of every library, if there is one."""
    libraries = [reads for reads in libraries if any(reads.values())]
    for strand in libraries[0] if libraries else ():
        shares = np.array([reads.get(strand, 0) / sum(reads.values()) for reads in libraries])
        if np.median(shares) > _STRANDED and shares.min() > _BARELY_STRANDED:
            return strand
        if shares.max() > _STRANDED and shares.min() <= _BARELY_STRANDED:
            warn(
                f"The libraries of {origin} were not made alike: from {shares.min():.0%} to "
                f"{shares.max():.0%} of their reads are {strand}. Read STAR's unstranded counts, "
                "which suit them all. The kind of library may belong among the covariates."
            )
            break
    return None


def _samples(folder: Path) -> dict[str, Path]:
    """A sample is called as its file is, less the endings, or else as the file's folder is."""
    with reading(folder):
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
    is_lengths = headings[1:] == ["Length"] or re.search(r"(?i)feature.lengths", path.name)
    if is_lengths or headings[0] in ("Status", "Assigned"):  # featureCounts' other outputs.
        return False
    pair = all(re.fullmatch(r"[^\t,]+[\t, ]\s*[\d.]+(e\+?\d+)?", line) for line in lines[1:])
    return pair or headings[0] == "Geneid" or not set(_COUNTS).isdisjoint(headings)


def _read(path: Path, request: ReadOptions) -> _Counts:
    start = next((line for line in text_lines(path, request.encoding) if line[:1] != "#"), "")
    dialect, headed = request.dialect, is_id_heading(re.split("[\t,]", start)[0].strip('"'))
    if dialect.header == "infer" and not headed and re.fullmatch(r"[^#]+[\s,]\d[\d.e+]*\s*", start):
        dialect = replace(dialect, header=None)
    table = framed(delimited(replace(request, path=path, dialect=dialect)))
    drop_summaries(table)
    headings = table.header or (_STAR if len(table.headings) == 4 else table.headings)
    wanted = _COUNTS if request.key is None else [request.key]
    column = next((headings.index(name) for name in wanted if name in headings), None)
    if column is None and request.key is not None:
        raise unknown(f"column of {path}", request.key, headings[1:])
    # featureCounts heads the counts with the sample's name. Galaxy keeps few of its other columns.
    others = [c for c, heading in enumerate(headings) if c and heading not in _GENE_FACTS]
    if column is None and len(others) != 1:
        raise InputError(f"Choose a column of {path} with key= (--key): {listing(headings[1:])}.")
    column = others[0] if column is None else column
    lengths = [headings.index(name) for name in _LENGTHS if name in headings and not request.key]
    values = np.hstack([table.matrix(table.rows, [c]).read_whole() for c in (column, *lengths)]).T
    features = table.column(0)
    genes = np.flatnonzero([not name.startswith("N_") for name in features])
    pair = next((pair for pair in _STRANDS if set(pair) <= set(headings)), ())
    strands = {name: np.nansum(table.numbers(genes, [headings.index(name)])) for name in pair}
    return _Counts(features, values, headings[column], strands)


def _in_order(found: _Counts, features: Array, rows: int, both: str) -> Array:
    if len(found.values) != rows:
        raise InputError(f"Only one of {both} has effective lengths.")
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
    return found.values[:, [places[name] for name in features]]

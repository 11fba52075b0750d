"""What a column's heading says about it, by common convention."""

import re
from collections.abc import Sequence

from fastfs.data.names import fold_case

_FEATURE = r"gene|probe|probe ?set|transcript|protein|feature|otu|entrez|entrez ?gene|ensembl"
_SAMPLE = r"sample|patient|subject|cell|barcode|specimen|accession|run|row|record|participant"

_FEATURE_NAMES = re.compile(rf"({_FEATURE}|(hugo |hgnc )?symbol)s? ?(id|name|symbol)?s?|id ref")
_NAMES = re.compile(
    rf"|({_SAMPLE})s? ?(id|name|no|number)?s?|(.* )?ids?|names?|identifier|index|unnamed: 0"
)
_COUNTER = re.compile(
    r"|idx|index|(s|sl|sr) ?no|(serial|row|line|obs|case|entry) ?(no|nr|num|number|index|idx)"
    r"|row|serial|unnamed: [\d ]+|(index )?level 0"
)
_LABEL = re.compile(
    r"class|label|group|condition|target|y|stage|grade|batch|treatment|diagnosis|category|topic"
    r"|sentiment"
)
_TEXT = re.compile(
    r"(.* )?text|document|doc|content|body|message|sms|review|sentence|comment|tweet|abstract"
)
_SYMBOL = (
    re.compile(r"((gene|hgnc|mgi|hugo|pr gene) ?)?symbols?"),
    re.compile(r"(external )?gene ?names?|genes?|ilmn gene"),
)
_FEATURE_FACT = re.compile(
    r"((gene|transcript|exon|exonic|feature|effective|eff|tx|cds) ?)?"
    r"(length|len|width|start|end|stop|strand|biotype|description)( ?(bp|kb|position))?"
    r"|chr|chrom|chromosome|seqnames?|pos|position|gc( ?content)?|base ?mean|gene ?type"
    r"|(row ?)?(total|sum|mean|average)"
)


def _words(heading: str) -> str:
    """For instance "mouse id" for "MouseID"."""
    spaced = re.sub(r"(?<=[a-z])(?=I[Dd]$)", " ", heading[:1000])  # It may be a whole document.
    return re.sub(r"[\s_.#-]+", " ", spaced).strip().casefold()


def called(name: str, headings: Sequence[str]) -> list[str]:
    """The headings that are this name exactly, or else but for letter case and outer spaces."""
    exact = [heading for heading in headings if heading == name]
    return exact or [heading for heading in headings if fold_case(heading) == fold_case(name)]


def is_feature_id_heading(heading: str) -> bool:
    return _FEATURE_NAMES.fullmatch(_words(heading)) is not None


def is_id_heading(heading: str) -> bool:
    """Whether a column of names would have this heading, as "sample", "gene_id" or none."""
    return is_feature_id_heading(heading) or _NAMES.fullmatch(_words(heading)) is not None


def headed_id(headings: Sequence[str]) -> list[int]:
    """The places of headings such as "patient_id"."""
    return [n for n, h in enumerate(headings) if h[-2:].lower() == "id" and is_id_heading(h)]


def is_numeric_id_heading(heading: str) -> bool:
    """As `is_id_heading`, but above numbers, where some words could as well name a measurement."""
    return is_id_heading(heading) and _words(heading) not in ("protein", "run", "cell", "feature")


def is_counter_heading(heading: str) -> bool:
    """Whether it is like "Idx", "#" or "Row number"."""
    return bool(heading) and _COUNTER.fullmatch(_words(heading)) is not None


def is_unheaded(heading: str) -> bool:
    return _words(heading) in ("", "unnamed: 0")


def is_label_heading(heading: str) -> bool:
    return _LABEL.fullmatch(_words(heading)) is not None


def text_headings(headings: Sequence[str]) -> list[str]:
    """The headings that a column of documents would have. "text" outranks the others."""
    likely = [heading for heading in headings if _TEXT.fullmatch(_words(heading))]
    return [heading for heading in likely if fold_case(heading) == "text"] or likely


def symbol_heading(headings: Sequence[str]) -> int | None:
    """The place of the column of gene symbols. "Symbol" outranks "Gene name", which may be long."""
    found = (
        n for p in _SYMBOL for n, heading in enumerate(headings) if p.fullmatch(_words(heading))
    )
    return next(found, None)


def is_feature_annotation_heading(heading: str) -> bool:
    """Whether it is "Length", "Start" or the like, which stand beside the samples of a table."""
    return is_feature_id_heading(heading) or _FEATURE_FACT.fullmatch(_words(heading)) is not None


def zero_padded(cell: str) -> bool:
    """Whether it is like 007, which is a name however much it looks like a number."""
    return len(cell) > 1 and cell[0] == "0" and cell.isdecimal()

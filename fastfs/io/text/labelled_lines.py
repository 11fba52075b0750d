"""A label and a document on each line, with a tab between them and no header."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path

from fastfs.errors import InputError, counted, warn
from fastfs.io.tables.numerals import MISSING, is_numeral
from fastfs.io.text.corpus import Corpus
from fastfs.io.text.options import SAMPLED_LINES, TITLE_LINES, CorpusOptions


def labelled_lines(path: Path, layout: CorpusOptions, corpus: Corpus) -> Iterator[str]:
    """Quotes mean nothing here: SMS Spam has many that never close."""
    sep = layout.sep or "\t"
    first_lines = layout.first_lines(path)
    # Spreadsheets save an empty last column as a separator at the end of each line.
    padded = all(line.rstrip("\n").endswith(sep) and line.count(sep) > 1 for line in first_lines)

    def lines() -> Iterator[str]:
        found = layout.lines(path)
        return (line.rstrip("\n").removesuffix(sep) for line in found) if padded else found

    # The ends of a line are enough to judge it by, and a document may be a book.
    sample = [
        (line.partition(sep)[0][:200].strip(), line.rpartition(sep)[2][:200].strip(), sep in line)
        for line in islice(filter(str.strip, lines()), SAMPLED_LINES)
    ]
    text_first = _text_comes_first([(first, last) for first, last, split in sample if split])
    titles = _count_titles(sample, text_first)
    if layout.header is not None:
        _refuse_several_labels(first_lines[titles:], sep, path)
    if titles:
        warn(
            f"Left out {counted(titles, 'line')} above the documents of {path}, from "
            f"{sample[0][0][:40]!r}. Set skiprows= (--skiprows) to say where they start."
        )
    labels: list[str] = []
    for number, line in enumerate(lines(), 1):
        if not line or line.isspace():
            continue
        if titles:
            titles -= 1
            continue
        if text_first:
            text, found, label = line.rpartition(sep)
        else:
            label, found, text = line.partition(sep)
            text = text.removesuffix("\n")
        if not found:
            mark = "tab" if sep == "\t" else repr(sep)
            raise InputError(
                f"Line {number} of {path} has no {mark}: {line.strip()[:40]!r}. Each line should "
                "be label<TAB>text. Set sep= (--sep) for another separator, or text_column= "
                "(--text-column) for a table with a header."
            )
        labels.append(sys.intern(label))
        yield text
    tidy = {label: _unquoted(label.strip()) for label in set(labels)}
    corpus.label, corpus.columns = "label", {"label": list(map(tidy.__getitem__, labels))}
    if layout.header is not None:
        _check_labels(corpus.columns["label"], corpus)


def _text_comes_first(pairs: list[tuple[str, str]]) -> bool:
    """Whether the first cells have more words, and the last repeat or are one word, as labels."""
    firsts, lasts = [first for first, _ in pairs], [last for _, last in pairs if last]
    wordier = sum(len(cell.split()) for cell in firsts) > sum(len(cell.split()) for cell in lasts)
    labelled = len(set(lasts)) < len(set(firsts)) or (_is_prose(firsts) and not _is_prose(lasts))
    return wordier and 2 * len(lasts) > len(firsts) and labelled


def _is_prose(cells: Sequence[str]) -> bool:
    """Whether most cells are distinct, and have several words."""
    return 2 * len({cell for cell in cells if " " in cell}) > len(cells)


def _refuse_several_labels(lines: list[str], sep: str, path: Path) -> None:
    """The words of a second label, a rating or an id would be counted with the document's."""
    rows = [[cell.strip() for cell in line.split(sep)] for line in lines]
    if len(rows) < 3 or len(set(map(len, rows))) > 1 or len(rows[0]) < 3:
        return
    columns = [cells for cells in zip(*rows, strict=True) if any(cells)]
    repeat = [len(rows) >= 5 and 2 * len(set(cells)) <= len(cells) for cells in columns]
    short = [all(" " not in cell and len(cell) < 40 for cell in cells) for cells in columns]
    others = sum(map(max, repeat, short)) if any(map(_is_prose, columns)) else sum(repeat)
    if others > 1:
        raise InputError(
            f"{path} has {len(rows[0])} columns, and more than one is like a label or an id. Name "
            "them with text_column= and label_column= (--text-column); without a header, give "
            "positions and header=None (--header none). header=None alone reads all but one "
            "column as text."
        )


def _count_titles(sample: list[tuple[str, str, bool]], text_first: bool) -> int:
    """The first lines that have one cell, unless that is a label beside an empty document."""
    labels = Counter(last if text_first else first for first, last, _ in sample)

    def is_title(line: tuple[str, str, bool]) -> bool:
        first, last, split = line
        return not split or (not last and labels[first] <= 1 and len(labels) < len(sample))

    titles = len(list(takewhile(is_title, sample)))
    return titles if titles < min(TITLE_LINES, len(sample) - titles) else 0


def _unquoted(label: str) -> str:
    return label[1:-1] if label[:1] == label[-1:] == '"' else label


def _check_labels(labels: list[str], corpus: Corpus) -> None:
    counts = Counter(labels)
    worded = len(labels) > 2 and labels[0] not in MISSING
    above_numbers = worded and all(map(is_numeral, labels[1:]))
    if (len(labels) < 5 and not above_numbers) or is_numeral(labels[0]):
        return
    if len(counts) > 0.9 * len(labels) and not above_numbers:
        warn(
            f"Nearly every line of {corpus.origin} has a label of its own, such as "
            f"{labels[0][:40]!r}. If the label is elsewhere on the line, set header=None (--header "
            "none) and give its position as label_column= (--label-column)."
        )
    elif above_numbers or [label for label, count in counts.items() if count == 1] == labels[:1]:
        raise InputError(
            f"Only the first line of {corpus.origin} has the label {labels[0][:40]!r}. If it is a "
            "header, name its columns with text_column= and label_column= (--text-column); if a "
            "title, set skiprows=1 (--skiprows 1); if a document, set header=None (--header none)."
        )

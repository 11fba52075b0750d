"""The n-grams of characters, as scikit-learn's analyzers "char" and "char_wb" cut them."""

import numpy as np

from fastfs.io.text.units import Units, joined
from fastfs.io.text.vocabulary import PADDING
from fastfs_kernels.text.tokens import split_characters

#: Unicode has no white space beyond the ideographic space.
_IS_SPACE = np.array([chr(point).isspace() for point in range(0x3001)])


def characters_in(documents: list[str], lowercase: bool, by_word: bool) -> Units:
    """In runs: whole documents, or words between two spaces."""
    lowered = map(str.lower, documents) if lowercase else documents
    text = joined([document.encode("utf-8", "surrogatepass") for document in lowered])
    most = len(text) + by_word * len(text) // 2  # "a b" becomes " a  b ".
    spaced, starts = np.empty(most + PADDING, np.uint8), np.empty(most + 1, np.int64)
    runs = np.empty(len(documents) + by_word * len(text) // 2 + 1, np.int64)
    ends = np.empty(len(documents) + 1, np.int64)
    split_characters(text, _IS_SPACE, by_word, spaced, starts, runs, ends)
    runs = runs[: ends[-1] + 1]
    return Units(spaced, starts[: runs[-1] + 1], runs, 0, ends if by_word else None)

"""Turning documents into numbered terms: by kernels, or by a user's own tokenizer or pattern."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

import numpy as np

from fastfs._utils.types import Array
from fastfs.errors import InputError, unknown, whole_number
from fastfs.io.text.characters import characters_in
from fastfs.io.text.units import Units
from fastfs.io.text.vocabulary import Spans, Vocabulary
from fastfs.io.text.words import given_words, normalized, pieces, word_pattern, words_in

if TYPE_CHECKING:
    from sklearn.feature_extraction.text import CountVectorizer

Tokenizer = Callable[[str], list[str]]
Analyzer = Literal["word", "char", "char_wb"]


class TermBatch(NamedTuple):
    """The terms of some documents, in the order of the text."""

    #: -1 for a term that has no number.
    numbers: Array
    #: Where each document's terms end, after a leading 0.
    ends: Array
    #: The places of the terms without a number, and their text.
    unknown: tuple[Array, Spans] | None = None
    #: Whether it is a piece of one long document, which goes on in the next batch.
    unfinished: bool = False


class TermIndex:
    """Finds the n-grams of words, and gives each distinct one a number."""

    #: Whether `split` may run in several threads.
    threaded = True
    #: What documents lack if they have no term.
    lacking = "words of two or more letters, stop words apart"

    def __init__(
        self, sizes: tuple[int, int], lowercase: bool, stop_words: Collection[str] | None = None
    ) -> None:
        self._sizes, self._lowercase = sizes, lowercase
        #: Roughly how many terms a word starts.
        self.terms_per_word = sizes[1] - sizes[0] + 1
        self._stop_words = Vocabulary.of(stop_words) if stop_words else None
        self.vocabulary = Vocabulary()

    def split(self, documents: list[str]) -> TermBatch:
        return self._batch(*self._units(documents).ngrams(*self._sizes))

    def split_long(self, document: str, size: int) -> Iterator[TermBatch]:
        """The terms of one document, for about `size` characters at a time."""
        carried = b""  # The units from which an n-gram may reach into the next piece.
        for piece in self._pieces(document, size):
            units = self._units([carried.decode("utf-8", "surrogatepass") + piece])
            yield self._piece(units, len(carried) + 1)
            carried = units.last(self._sizes[1] - 1)

    def number_unknown(self, batch: TermBatch) -> None:
        """Number the batch's new terms. Call it from one thread."""
        if batch.unknown and len(batch.unknown[0]):
            batch.numbers[batch.unknown[0]] = self.vocabulary.add(batch.unknown[1])

    def restrict(self, terms: Array) -> None:
        """Know only these terms, numbered by position."""
        self.vocabulary = Vocabulary.of(terms)

    def _pieces(self, document: str, size: int) -> Iterator[str]:
        return pieces(document, size)

    def _units(self, documents: list[str]) -> Units:
        words = words_in(documents, self._lowercase)
        if self._stop_words is not None:
            words.keep(self._stop_words.find(words.ngrams(1, 1)[0]) < 0)
        return words

    def _piece(self, units: Units, first_end: int) -> TermBatch:
        """The terms that end at this byte or later. The piece before has had the others."""
        text, places = units.ngrams(*self._sizes)[0]
        places = places[places[:, 0] + places[:, 1] >= first_end]
        batch = self._batch(Spans(text, places), np.array([0, len(places)]))
        return batch._replace(unfinished=True)

    def _batch(self, spans: Spans, ends: Array) -> TermBatch:
        numbers = self.vocabulary.find(spans)
        unknown = np.flatnonzero(numbers < 0)
        return TermBatch(numbers, ends, (unknown, Spans(spans.text, spans.places.take(unknown, 0))))


def numbering_for(
    analyzer: Analyzer,
    ngrams: int | tuple[int, int],
    stop_words: str | Collection[str] | None,
    lowercase: bool,
    token_pattern: str | None,
    tokenizer: Tokenizer | None,
) -> TermIndex:
    """Check the options of `open_text` that say what a term is."""
    shortest, longest = (
        ngrams if isinstance(ngrams, tuple | list) and len(ngrams) == 2 else (1, ngrams)
    )
    shortest = whole_number("ngrams", shortest, 1)
    sizes = (shortest, whole_number("ngrams", longest, shortest))
    if not isinstance(analyzer, str) or analyzer not in get_args(Analyzer):
        raise unknown("analyzer", analyzer, get_args(Analyzer))
    if analyzer != "word":
        for_words = {
            "stop_words": stop_words,
            "token_pattern": token_pattern,
            "tokenizer": tokenizer,
        }
        for name in (name for name, value in for_words.items() if value is not None):
            raise InputError(f"{name} is for words, and does not go with analyzer={analyzer!r}.")
        return _ByCharacters(sizes, bool(lowercase), by_word=analyzer == "char_wb")
    if token_pattern or tokenizer is not None:
        return _ByTokenizer(sizes, _vectorizer(stop_words, lowercase, token_pattern, tokenizer))
    if stop_words is not None:
        stop_words = _vectorizer(stop_words, lowercase, None, None).get_stop_words()
    return TermIndex(sizes, bool(lowercase), stop_words)


def _vectorizer(
    stop_words: Collection[str] | None,
    lowercase: bool,
    pattern: str | None,
    tokenizer: Tokenizer | None,
) -> "CountVectorizer":
    from sklearn.feature_extraction.text import CountVectorizer

    if isinstance(stop_words, str) and stop_words != "english":
        raise InputError(f'stop_words must be "english" or a list of words, not {stop_words!r}.')
    try:
        if stop_words is not None and not isinstance(stop_words, str):
            stop_words = [normalized(word, lowercase) for word in stop_words]
        vectorizer = CountVectorizer(
            stop_words=stop_words,
            preprocessor=partial(normalized, lowercase=lowercase),
            token_pattern=pattern or word_pattern(),
            tokenizer=tokenizer,
        )
        vectorizer.build_analyzer()
    except (re.error, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot use this token_pattern or stop_words: {error}.") from error
    return vectorizer


class _ByCharacters(TermIndex):
    lacking = "runs of that many characters"

    def __init__(self, sizes: tuple[int, int], lowercase: bool, by_word: bool) -> None:
        super().__init__(sizes, lowercase)
        self._by_word = by_word
        self.terms_per_word *= 5

    def _pieces(self, document: str, size: int) -> Iterator[str]:
        """No cut parts a word, or else white space. A sigma is lowered by its neighbours."""
        cut = re.compile(r"\s" if self._by_word else r"\S")
        return pieces(document.lower() if self._lowercase else document, size, cut)

    def _units(self, documents: list[str]) -> Units:
        return characters_in(documents, self._lowercase, self._by_word)


class _ByTokenizer(TermIndex):
    """Python finds the words, with a user's own pattern or function."""

    threaded = False

    def __init__(self, sizes: tuple[int, int], vectorizer: "CountVectorizer") -> None:
        super().__init__(sizes, vectorizer.lowercase)
        self._vectorizer, self._tokenize = vectorizer, vectorizer.build_tokenizer()
        self._left_out = vectorizer.get_stop_words() or ()
        self.terms_per_word *= 8  # Each is a string, of any length.

    def split_long(self, document: str, size: int) -> Iterator[TermBatch]:
        """A user's word may span any cut, so it is the words that come in pieces."""
        words = self._words(document, self._vectorizer.tokenizer or self._matches)
        carried: list[bytes] = []
        while new := list(islice(words, size // 8 + 1)):
            window = carried + new
            yield self._piece(given_words([window]), sum(map(len, carried)) + len(carried))
            carried = window[max(len(window) - self._sizes[1] + 1, 0) :]

    def _units(self, documents: list[str]) -> Units:
        return given_words(self._words(document, self._tokenize) for document in documents)

    def _words(self, document: str, tokenize: Callable[[str], Iterable[str]]) -> Iterator[bytes]:
        words = tokenize(self._vectorizer.preprocessor(document))
        return (str(w).encode("utf-8", "surrogatepass") for w in words if w not in self._left_out)

    def _matches(self, text: str) -> Iterator[str]:
        """As `findall`, but one by one."""
        matches = re.finditer(self._vectorizer.token_pattern, text)
        return (match.groups("")[0] if match.re.groups else match[0] for match in matches)

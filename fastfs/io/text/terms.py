"""Turning documents into numbered terms: by kernels, or by a user's own tokenizer or pattern."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, islice, repeat
from typing import Any, Literal, get_args

import numpy as np

from fastfs._utils.types import Array
from fastfs.errors import InputError, unknown, whole_number
from fastfs.io.text.characters import Characters
from fastfs.io.text.vocabulary import Spans, Vocabulary
from fastfs.io.text.words import Words, normalized, pieces, word_pattern

Tokenizer = Callable[[str], list[str]]
Analyzer = Literal["word", "char", "char_wb"]


@dataclass
class TermBatch:
    """The terms of some documents, in the order of the text."""

    #: -1 for a term that has no number.
    numbers: Array
    #: Where each document's terms end, after a leading 0.
    ends: Array
    #: The terms without a number, in a form that their `TermIndex` knows.
    unknown: Any
    #: Whether it is a piece of one long document, which goes on in the next batch.
    unfinished: bool = False


class TermIndex(ABC):
    """Finds the terms of documents, and gives each distinct term a number."""

    #: Whether `split` may run in several threads.
    threaded: bool
    #: Roughly how many terms a word starts.
    terms_per_word: int
    #: What documents lack if they have no term.
    lacking = "words of two or more letters, stop words apart"

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def split(self, documents: list[str]) -> TermBatch: ...

    @abstractmethod
    def split_long(self, document: str, size: int) -> Iterator[TermBatch]:
        """The terms of one document, for about `size` characters at a time."""

    @abstractmethod
    def number_unknown(self, batch: TermBatch) -> None:
        """Number the batch's new terms. Call it from one thread."""

    @abstractmethod
    def sorted(self, numbers: Array) -> tuple[Array, Array]:
        """These numbers in the alphabetical order of their terms, and the terms."""

    @abstractmethod
    def restrict(self, terms: Array) -> None:
        """Know only these terms, numbered by position."""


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
        vectorizer = _vectorizer(sizes, stop_words, lowercase, token_pattern, tokenizer)
        return _ByAnalyzer(vectorizer, sizes)
    if stop_words is not None:
        stop_words = _vectorizer(sizes, stop_words, lowercase, None, None).get_stop_words()
    return _ByKernels(sizes, stop_words, bool(lowercase))


def _vectorizer(
    sizes: tuple[int, int],
    stop_words: Collection[str] | None,
    lowercase: bool,
    pattern: str | None,
    tokenizer: Tokenizer | None,
) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer

    if isinstance(stop_words, str) and stop_words != "english":
        raise InputError(f'stop_words must be "english" or a list of words, not {stop_words!r}.')
    try:
        if stop_words is not None and not isinstance(stop_words, str):
            stop_words = [normalized(word, lowercase) for word in stop_words]
        vectorizer = CountVectorizer(
            ngram_range=sizes,
            stop_words=stop_words,
            preprocessor=partial(normalized, lowercase=lowercase),
            token_pattern=pattern or word_pattern(),
            tokenizer=tokenizer,
        )
        vectorizer.build_analyzer()
    except (re.error, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"Cannot use this token_pattern or stop_words: {error}.") from error
    return vectorizer


class _ByKernels(TermIndex):
    threaded = True

    def __init__(
        self, sizes: tuple[int, int], stop_words: Collection[str] | None, lowercase: bool
    ) -> None:
        self._sizes, self._lowercase = sizes, lowercase
        self.terms_per_word = sizes[1] - sizes[0] + 1
        self._stop_words = Vocabulary.of(stop_words) if stop_words else None
        self._vocabulary = Vocabulary()

    def __len__(self) -> int:
        return self._vocabulary.count

    def split(self, documents: list[str]) -> TermBatch:
        return self._batch(*self._units(documents).ngrams(*self._sizes))

    def split_long(self, document: str, size: int) -> Iterator[TermBatch]:
        carried = b""  # The units from which an n-gram may reach into the next piece.
        for piece in self._pieces(document, size):
            units = self._units([carried.decode("utf-8", "surrogatepass") + piece])
            text, places = units.ngrams(*self._sizes)[0]
            places = places[places[:, 0] + places[:, 1] > len(carried)]
            carried = units.last(self._sizes[1] - 1)
            yield self._batch(Spans(text, places), np.array([0, len(places)]))

    def _pieces(self, document: str, size: int) -> Iterator[str]:
        return pieces(document, size)

    def _units(self, documents: list[str]) -> Words | Characters:
        words = Words(documents, self._lowercase)
        if self._stop_words is not None:
            words.keep(self._stop_words.find(words.ngrams(1, 1)[0]) < 0)
        return words

    def _batch(self, spans: Spans, ends: Array) -> TermBatch:
        numbers = self._vocabulary.find(spans)
        unknown = np.flatnonzero(numbers < 0)
        return TermBatch(numbers, ends, (unknown, Spans(spans.text, spans.places.take(unknown, 0))))

    def number_unknown(self, batch: TermBatch) -> None:
        places, spans = batch.unknown
        if len(places):
            batch.numbers[places] = self._vocabulary.add(spans)

    def sorted(self, numbers: Array) -> tuple[Array, Array]:
        return self._vocabulary.sorted(numbers)

    def restrict(self, terms: Array) -> None:
        self._vocabulary = Vocabulary.of(terms)


class _ByCharacters(_ByKernels):
    lacking = "runs of that many characters"

    def __init__(self, sizes: tuple[int, int], lowercase: bool, by_word: bool) -> None:
        super().__init__(sizes, None, lowercase)
        self._by_word = by_word
        self.terms_per_word *= 5

    def _pieces(self, document: str, size: int) -> Iterator[str]:
        """No cut parts a word, or else white space. A sigma is lowered by its neighbours."""
        cut = re.compile(r"\s" if self._by_word else r"\S")
        return pieces(document.lower() if self._lowercase else document, size, cut)

    def _units(self, documents: list[str]) -> Characters:
        return Characters(documents, self._lowercase, self._by_word)


class _ByAnalyzer(TermIndex):
    threaded = False

    def __init__(self, vectorizer: Any, sizes: tuple[int, int]) -> None:
        self._vectorizer, self._sizes = vectorizer, sizes
        self._analyzer = vectorizer.build_analyzer()
        self.terms_per_word = 8 * (sizes[1] - sizes[0] + 1)  # Each is a string, of any length.
        self._numbers: dict[str, int] = defaultdict(count().__next__)

    def __len__(self) -> int:
        return len(self._numbers)

    def split(self, documents: list[str]) -> TermBatch:
        terms, ends = [], [0]
        for document in documents:
            terms += self._analyzer(document)
            ends.append(len(terms))
        return self._batch(terms, ends)

    def split_long(self, document: str, size: int) -> Iterator[TermBatch]:
        """A user's word may span any cut, so it is the words that come in pieces."""
        vectorizer, (shortest, longest) = self._vectorizer, self._sizes
        text, stop_words = vectorizer.preprocessor(document), vectorizer.get_stop_words() or ()
        matches = re.finditer(vectorizer.token_pattern, text)
        found = (match.groups("")[0] if match.re.groups else match[0] for match in matches)
        found = vectorizer.tokenizer(text) if vectorizer.tokenizer else found
        words = (word for word in found if word not in stop_words)
        window: list[str] = []
        while new := list(islice(words, size // 8 + 1)):
            window = window[max(len(window) - longest + 1, 0) :] + new
            terms = [
                " ".join(window[end - length : end])
                for length in range(shortest, min(longest, len(window)) + 1)
                for end in range(max(length, len(window) - len(new) + 1), len(window) + 1)
            ]
            yield self._batch(terms, [0, len(terms)])

    def _batch(self, terms: list[str], ends: list[int]) -> TermBatch:
        numbers = np.fromiter(map(self._numbers.get, terms, repeat(-1)), np.int32, len(terms))
        return TermBatch(numbers, np.array(ends, np.int64), terms)

    def number_unknown(self, batch: TermBatch) -> None:
        places = np.flatnonzero(batch.numbers < 0)
        batch.numbers[places] = [self._numbers[batch.unknown[at]] for at in places.tolist()]

    def sorted(self, numbers: Array) -> tuple[Array, Array]:
        terms = np.fromiter(self._numbers, object, len(self))[numbers]
        order = terms.argsort(kind="stable")
        return numbers[order], terms[order]

    def restrict(self, terms: Array) -> None:
        self._numbers = dict(zip(terms, count()))

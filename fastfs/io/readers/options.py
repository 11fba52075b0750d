"""What a reader is asked for."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from fastfs._utils.types import FilePath, Frame, Names
from fastfs.data.dataset import Dataset
from fastfs.data.views import Transposed
from fastfs.errors import InputError, unknown, whole_number
from fastfs.io.remote.url import Url

Header = int | Literal["infer"] | None


@dataclass(frozen=True)
class Dialect:
    """How a table is written, in pandas' words. What is not given is found from the file."""

    sep: str | None = None
    decimal: str | None = None
    quotechar: str = '"'
    header: Header = "infer"
    #: The numbers of lines, from 0, or a function of that number.
    skiprows: Collection[int] | Callable[[int], bool] | None = None

    @classmethod
    def of(
        cls, sep: str | None, decimal: str | None, quotechar: str | None, header: Any, skiprows: Any
    ) -> Self:
        """Check the options as the user gave them."""
        sep = " " if sep == r"\s+" else "\t" if sep == r"\t" else sep
        quotechar = '"' if quotechar is None else quotechar
        for name, mark in (("sep", sep), ("quotechar", quotechar)):
            if mark is not None and (not isinstance(mark, str) or len(mark) != 1 or mark in "\r\n"):
                raise InputError(f"{name} must be one character, not {mark!r}.")
        if decimal not in (None, ".", ","):
            raise unknown("decimal", decimal, ".,")
        if sep == quotechar:
            raise InputError(f"sep and quotechar cannot both be {sep!r}.")
        if header is not None and not (isinstance(header, str) and header == "infer"):
            header = whole_number("header", header)
        if isinstance(skiprows, Collection):
            skiprows = frozenset(whole_number("skiprows", line) for line in skiprows)
        elif skiprows is not None and not callable(skiprows):
            skiprows = range(whole_number("skiprows", skiprows))
        return cls(sep, decimal, quotechar, header, skiprows)

    def skips(self, line: int) -> bool:
        return self.skiprows(line) if callable(self.skiprows) else line in (self.skiprows or ())

    def blanked(self, lines: Iterable[str], first: int = 0) -> Iterator[str]:
        """The lines with skipped ones empty, so that the rest keep their numbers."""
        if not self.skiprows:
            return iter(lines)
        numbered = enumerate(lines, first)
        return ("\n" * line.endswith("\n") if self.skips(n) else line for n, line in numbered)


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `fastfs.open` that concern a reader."""

    path: Path
    key: str | None = None
    features_in: str | None = None
    encoding: str | None = None
    #: Sequences of names, or the name of the column or array of the file that holds them.
    feature_names: "Names | None" = None
    sample_names: "Names | None" = None
    #: The names that the sample sheet could be joined on, in folded case.
    sample_sheet_ids: frozenset[str] = frozenset()
    dialect: Dialect = field(default_factory=Dialect)
    #: Bytes that a table's values may take. Beyond that they go to a temporary file.
    memory: int | None = None
    threads: int | None = None
    format: str | None = None
    tx2gene: "FilePath | Frame | None" = None
    storage_options: Mapping[str, Any] | None = field(default=None, repr=False)
    #: Where a remote source is. `path` then only marks it as a file.
    url: Url | None = None

    @property
    def origin(self) -> str:
        return str(self.url or self.path)

    def refuse_named_part(self, *options: str) -> None:
        """For a source with no column or array that these options could name."""
        for option in options or ("feature_names", "sample_names"):
            if isinstance(name := getattr(self, option), str):
                raise InputError(
                    f"{option}={name!r} is read as the name of a column or array, but this source "
                    "has none to choose. Give a sequence of names, or set features_in if it is a "
                    "column that names the other axis."
                )


def transposed_dataset(dataset: Dataset) -> Dataset:
    """Samples for features and features for samples. The annotations no longer apply."""
    if dataset.rows is not None:
        raise InputError("A view of some samples cannot be turned round with features_in.")
    return Dataset(
        Transposed(dataset.matrix),
        feature_names=dataset.given_sample_names,
        sample_names=dataset.given_feature_names,
        notes=dataset.notes,
        origin=dataset.origin,
        on_close=dataset.close,
    )

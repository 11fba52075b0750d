"""The options that say which data to read, and how."""

import gc
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from glob import glob
from pathlib import Path
from typing import Annotated, Any

import typer

import fastfs
from fastfs._utils.urls import is_url, without_secrets
from fastfs.cli.options.common import (
    ResourceOptions,
    given,
    int_or_word,
    option,
    refuse,
    split_commas,
)
from fastfs.cli.options.expression import ExpressionOptions
from fastfs.cli.options.preparation import PreparationOptions
from fastfs.errors import InputError

_data = partial(option, section="Data")
_table = partial(option, section="Table")
_text = partial(option, section="Text")
#: The options that `fastfs.open` takes as they were typed, and `open_text` does not take.
_PASSED_ON = (
    *("samples", "features", "tx2gene", "label_pattern", "label_from"),
    *("key", "features_in", "feature_names", "sample_names"),
)


def _matching(paths: list[str]) -> list[str]:
    """Expand * and ?, which the shells of Windows leave to the program."""
    found = []
    for path in paths:
        wild = {*path} & {*"*?"} and not is_url(path) and not os.path.lexists(path)
        matches = glob(path.replace("[", "[[]")) if wild else []  # noqa: PTH207
        found += [str(each) for each in sorted(map(Path, matches))] or [path]
    return found


@dataclass(frozen=True, kw_only=True)
class TextOptions:
    """The options of `open_text`."""

    analyzer: str | None = _text("UNIT", "word, char, or char_wb for characters within words.")
    ngrams: str | None = _text("N", "Count runs of up to this many units, or of 2 to 4 as 2,4.")
    min_df: float | None = _text("N", "Leave out words in fewer documents, or this share.")
    stop_words: str | None = _text("english", "Leave out the commonest English words.")
    text_column: str | None = _text("COLUMN", "The column of a table that holds the documents.")
    label_column: str | None = _text("COLUMN", "The column of a table that holds the labels.")
    label_sep: str | None = _text("TEXT", "What separates a document's several labels.")
    token_pattern: str | None = _text("REGEX", "What a word is; by default two or more letters.")
    lowercase: bool | None = _text(
        "--lowercase/--no-lowercase", "Ignore letter case, as by default."
    )

    def keywords(self) -> dict[str, Any]:
        options = given(**vars(self))
        if self.min_df is not None and self.min_df.is_integer():
            options["min_df"] = int(self.min_df)
        if self.ngrams is not None:
            sizes = [int_or_word(size.strip()) for size in self.ngrams.split(",")]
            options["ngrams"] = sizes[0] if len(sizes) == 1 else sizes
        return options


@dataclass(frozen=True, kw_only=True)
class DialectOptions:
    """How a table is written, where its first lines leave doubt."""

    sep: str | None = _table("CHAR", "The field separator; \\t is a tab.")
    decimal: str | None = _table("CHAR", "The decimal mark.")
    quotechar: str | None = _table("CHAR", "The quotation mark.")
    header: str | None = _table("N", "The row of headings, counted from 0, or none.")
    skiprows: str | None = _table(
        "N", "How many lines to skip; with commas, which, counted from 0."
    )

    def keywords(self) -> dict[str, Any]:
        options = given(**vars(self))
        try:
            if self.header is not None:
                options["header"] = None if self.header.lower() == "none" else int(self.header)
            if (lines := self.skiprows) is not None:
                numbers = [int(line) for line in split_commas(lines) or [lines]]
                options["skiprows"] = numbers if "," in lines else numbers[0]
        except ValueError as error:
            raise InputError(f"--header and --skiprows take whole numbers: {error}.") from None
        return options


@dataclass(frozen=True, kw_only=True)
class SourceOptions:
    """A file as it is: for commands that need no label."""

    data: Annotated[
        list[str],
        typer.Argument(
            metavar="DATA",
            callback=_matching,
            help="The file, folder or URL to read, or several to stack.",
        ),
    ]
    samples: Path | None = _data("SHEET", "A sample sheet, joined by name, or a CLS file.")
    features: Path | None = _data(
        "TABLE", "Feature annotations, such as gene symbols, joined by name."
    )
    tx2gene: Path | None = _data("TABLE", "Sum a folder's transcripts to these genes.")
    label_pattern: str | None = _data("REGEX", "Take the label out of each sample's name.")
    label_from: str | None = _data("COLUMN", "Search this annotation with --label-pattern.")
    where: list[str] | None = _data(
        "CONDITION", "Keep only these samples, as tissue=liver,lung or 'age>=50'. Repeatable."
    )
    key: str | None = _data("NAME", "The HDF5 dataset, layer, genome or Excel sheet.")
    features_in: str | None = _data("AXIS", "Whether features are in rows or columns.")
    feature_names: str | None = _data("KEY", "The HDF5 dataset that names the features.")
    sample_names: str | None = _data("KEY", "The HDF5 dataset that names the samples.")
    format: str | None = _data("NAME", "The format, where the file's name misleads.")
    encoding: str | None = _data("NAME", "The text encoding, if it is not UTF-8.")
    storage_options: str | None = _data("JSON", 'For a URL, such as {"anon": true}.')
    categorical: str | None = _data(
        "A,B", "Columns to treat as categorical features, or 'all' for every text column."
    )
    text: bool = _text("--text", "Read documents and count their words.", False)
    words: TextOptions
    dialect: DialectOptions

    @property
    def described(self) -> str:
        return ", ".join(map(without_secrets, self.data))

    def storage(self) -> dict[str, Any] | None:
        if self.storage_options is None:
            return None
        with suppress(ValueError):  # The text holds secrets, so no error quotes it.
            if isinstance(options := json.loads(self.storage_options), dict):
                return options
        raise InputError("""--storage-options takes a JSON object, such as '{"anon": true}'.""")

    def details(self) -> dict[str, Any]:
        """What a report lists about the data."""
        return {"data": self.described, "samples": self.samples, "where": self.where}

    @property
    def inputs(self) -> tuple[Path | None, ...]:
        """The files that no output may replace."""
        return (*map(Path, self.data), self.samples, self.features, self.tx2gene)

    @contextmanager
    def open(
        self, *columns: str | None, resources: ResourceOptions | None = None
    ) -> Iterator["fastfs.Dataset"]:
        """The data, narrowed by --where. `columns` are annotations that the command will use."""
        from fastfs.data.conditions import Condition
        from fastfs.io.inputs import opened

        tested = [Condition.of(text, ()).column for text in self.where or ()]
        with (
            resources.connect() if resources else nullcontext(),
            self._read(resources.keywords() if resources else {}) as whole,
            opened(whole, *columns, *tested) as dataset,
        ):
            if not gc.isenabled():  # As `main` leaves it while the libraries load.
                gc.freeze()
                gc.enable()
            yield dataset.where(self.where or [])

    def _read(self, run_options: dict[str, Any]) -> Any:
        words = self.words.keywords()
        layout = given(
            **{name: getattr(self, name) for name in _PASSED_ON},
            storage_options=self.storage(),
            categorical=self.categorical == "all" or split_commas(self.categorical),
        )
        refuse(layout if self.text else (), "does not go with --text")
        refuse(() if self.text else words, "needs --text")
        common = given(format=self.format, encoding=self.encoding) | self.dialect.keywords()
        several = len(self.data) > 1
        if self.text and several:
            raise InputError("--text reads one file, or one folder with a folder for each class.")
        if self.text:
            return fastfs.open_text(self.data[0], **words, **common, **run_options)
        common |= {n: value for n, value in run_options.items() if n != "progress"}
        return fastfs.open(self.data if several else self.data[0], **layout, **common)


@dataclass(frozen=True, kw_only=True)
class DataOptions(SourceOptions):
    """A file with its label, prepared for scoring."""

    label: str | None = _data(
        "COLUMN", "The label, or several columns to combine, as A,B. By default the format's own."
    )
    expression: ExpressionOptions
    preparation: PreparationOptions
    resources: ResourceOptions

    @contextmanager
    def open(
        self, *columns: str | None, resources: ResourceOptions | None = None
    ) -> Iterator["fastfs.Dataset"]:
        resources = resources or self.resources
        with super().open(self.label, *columns, resources=resources) as dataset:
            yield self.preparation.apply(self.expression.apply(dataset, resources), resources)

    def details(self) -> dict[str, Any]:
        prepared = {name: value for name, value in vars(self.preparation).items() if value}
        return super().details() | vars(self.expression) | prepared

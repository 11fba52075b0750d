"""`fastfs info`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import typer

from fastfs._utils.urls import is_url
from fastfs.cli import terminal
from fastfs.cli.options.data import SourceOptions
from fastfs.errors import counted, listing
from fastfs.io.output.display import printable, short_number

if TYPE_CHECKING:
    from fastfs.data.dataset import Dataset

_MOST_CLASSES, _MOST_NUMBERS, _WIDEST_CLASS, _WIDEST_HEADING = 50, 12, 100, 28


def info(data: SourceOptions) -> None:
    """Show a file's shape, layout and keys, and its annotations with their classes."""
    from fastfs.io.stores.nodes import KeyNeededError

    about_file = dict(_about_file(data))
    try:
        with data.open() as dataset:
            _show([*about_file.items(), *_about_matrix(dataset)])
            if dataset.samples.shape[1]:
                typer.echo(f"\n{typer.style('Sample annotations', bold=True)}")
                _show([(str(name), _summary(values)) for name, values in dataset.samples.items()])
            terminal.note(*dataset.with_unranked(()).notes)
    except KeyNeededError as error:  # Which keys there are is what the user came to see.
        _show(list(about_file.items()))
        terminal.note(str(error))


def _about_file(data: SourceOptions) -> Iterator[tuple[str, str]]:
    from fastfs.io.formats import STORE_FORMATS, format_name
    from fastfs.io.readers.streams import existing_path
    from fastfs.io.remote.url import Url

    yield "file", data.described
    if len(data.data) > 1:
        return
    source = data.data[0]
    url = Url(source, data.storage()) if is_url(source) else None
    name = (
        "text" if data.text else "hdf5" if url else format_name(existing_path(source), data.format)
    )
    if name not in STORE_FORMATS:
        yield "format", name
        return
    from fastfs.io.stores.opening import list_matrices

    name, shapes = list_matrices(url or source)
    yield "format", name
    yield "keys", ", ".join(f"{key} ({shape})" for key, shape in shapes.items()) or "none"


def _about_matrix(dataset: "Dataset") -> Iterator[tuple[str, str]]:
    matrix, (height, width) = dataset.matrix, dataset.shape
    yield "shape", f"{counted(height, 'sample')} × {counted(width, 'feature')}"
    yield "values", matrix.dtype.name
    if matrix.offsets is not None and dataset.rows is None:
        stored = int(matrix.offsets[-1])
        yield "stored", f"{stored:,} ({stored / matrix.shape[0] / width:.2%} of the cells)"
    yield "layout", matrix.describe()
    unnamed = "no names"
    yield (
        "samples",
        unnamed if dataset.given_sample_names is None else listing(dataset.sample_names, 3),
    )
    features = dataset.given_feature_names
    yield "features", unnamed if features is None else listing(features, 3)
    if dataset.feature_annotation_names:
        yield "about features", listing(dataset.feature_annotation_names)
    if dataset.scale is not None:
        yield "scale", str(dataset.scale)
    if dataset.label is not None:
        yield "label", dataset.label


def _summary(values: Any) -> str:
    import numpy as np

    from fastfs.data.categories import Categories, as_numbers, holds_lists

    if holds_lists(values):
        return f"several for each sample: {_summary(values.explode().dropna().map(str))}"
    found = Categories.of(values, str(values.name))
    missing, *counts = np.bincount(found.codes + 1, minlength=1).tolist()
    levels = found.levels
    if (
        len(levels) > 2
        and as_numbers(values) is not None
        and (len(levels) > _MOST_NUMBERS or any(isinstance(level, float) for level in levels))
    ):
        text = f"numbers from {short_number(float(levels[0]))} to {short_number(float(levels[-1]))}"
    elif len(levels) > _MOST_CLASSES or len(levels) == len(values) > 2:
        text = f"{len(levels):,} values: {listing(map(_shortened, levels), 3)}"
    else:
        text = ", ".join(f"{_shortened(v)} ({n:,})" for v, n in zip(levels, counts, strict=True))
    return "; ".join(filter(None, [text, f"{missing:,} missing" * bool(missing)]))


def _shortened(level: Any) -> str:
    text = short_number(level) if isinstance(level, float) else str(level)
    return text if len(text) <= _WIDEST_CLASS else text[: _WIDEST_CLASS - 3] + "..."


def _show(lines: list[tuple[str, str]]) -> None:
    width = min(max(len(heading) for heading, _ in lines), _WIDEST_HEADING)
    for heading, text in lines:
        typer.echo(f"{typer.style(printable(heading).ljust(width), fg='cyan')}  {printable(text)}")

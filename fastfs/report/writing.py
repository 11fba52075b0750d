"""One self-contained HTML page about a ranking."""

import json
from collections.abc import Mapping
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

import fastfs
from fastfs._utils.files import replacing
from fastfs._utils.types import Array, FilePath
from fastfs.counts.result import CountRanking
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, optional_import
from fastfs.io.output.display import printable
from fastfs.ranking.columns import tested_score
from fastfs.ranking.result import Ranking
from fastfs.report.pictures import FDR, Picture, pictures

#: The table holds at most this many features, the best. A browser would labour under more.
MAX_ROWS = 200_000


def write_report(
    ranking: Ranking,
    path: FilePath,
    data: Any = None,
    *,
    title: str | None = None,
    details: Mapping[str, Any] | None = None,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> None:
    """Write one HTML page: the model, the notes, the plots, and a table to sort and search.

    Parameters
    ----------
    ranking : Ranking
        From `rank` or `differential_expression`, or one class's entry in `markers`.
    path : path
        It ends in .html. The page loads nothing from elsewhere.
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset, optional
        What the ranking was made from. With it the page also shows the samples.
    title : str, optional
        The heading.
    details : mapping, optional
        Further lines for the list of options.
    threads, memory, progress
        As in `fastfs.rank`.

    Examples
    --------
    >>> import pathlib, tempfile, fastfs
    >>> ranking = fastfs.rank([[1, 5], [2, 3], [3, 4], [6, 4], [8, 6]], [0, 0, 0, 1, 1], scores="t")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fastfs.write_report(ranking, f"{folder}/report.html", title="Pilot")
    ...     "<h1>Pilot</h1>" in pathlib.Path(folder, "report.html").read_text("utf-8")
    True
    """
    check_report_path(path)
    drawn = pictures(ranking, data, Resources.of(threads, memory, progress))
    page = files("fastfs.report") / "page"
    count = len(ranking.order)
    options = {**(details or {}), "scores": ranking.scores, "by": ranking.by, **ranking.options}
    options["version"] = f"fastfs {fastfs.__version__}"
    html = Template((page / "page.html").read_text("utf-8")).substitute(
        style=(page / "page.css").read_text("utf-8"),
        script=(page / "page.js").read_text("utf-8"),
        title=_text(title or "Feature ranking"),
        model=_text(_model(ranking)),
        figures="".join(
            f"<li><b>{n:,}</b>{_text(what)}</li>" for n, what in _headline_counts(ranking)
        ),
        notes=_notes([note for note in ranking.notes if note not in ranking.model]),
        plots="\n".join(map(_figure, drawn)),
        table_title="All features" if count <= MAX_ROWS else f"The best {MAX_ROWS:,} of {count:,}",
        options="".join(_option(name, value) for name, value in options.items()),
        columns=_columns(ranking),
    )
    with replacing(path) as draft:
        draft.write_text(html, "utf-8")


def check_report_path(path: FilePath) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write the report to {path}: end its name in .html.")
    optional_import("matplotlib", "plot")


def _text(value: object) -> str:
    return escape(printable(str(value)))


def _model(ranking: Ranking) -> str:
    """The comparison and adjustments, the score that leads, and the values that it was given."""
    model = ranking.model
    if not isinstance(ranking, CountRanking):
        values = ", ".join(str(each) for each in (ranking.source, ranking.scale) if each)
        title = ranking.statistics[ranking.leading_score].title
        model += f" Features are ordered by {title}.{f' Values: {values}.' * bool(values)}"
    return model


def _headline_counts(ranking: Ranking) -> list[tuple[int, str]]:
    figures = [
        (np.count_nonzero(ranking.target.codes >= 0), "samples compared"),
        (np.count_nonzero(~np.isnan(ranking.strength())), "features scored"),
    ]
    if score := tested_score(ranking):
        figures.append((np.count_nonzero(ranking[f"{score}_q"] < FDR), f"with {score}_q < {FDR}"))
    if "maxt_p" in ranking:
        figures.append((np.count_nonzero(ranking["maxt_p"] < FDR), f"with maxt_p < {FDR}"))
    return [(int(count), what) for count, what in figures]


def _notes(notes: list[str]) -> str:
    items = "".join(f"<li>{_text(note)}</li>" for note in notes)
    return items and f'<section class="card notes"><h2>Notes</h2><ul>{items}</ul></section>'


def _figure(picture: Picture) -> str:
    title = _text(picture.title)
    return (
        f'<figure class="{"wide" * picture.wide}">'
        f"<figcaption><h2>{title}</h2><p>{_text(picture.caption)}</p></figcaption>"
        f'<img alt="{title}" src="{picture.data_url()}"></figure>'
    )


def _option(name: str, value: Any) -> str:
    if value is None:
        return ""
    shown = ", ".join(map(str, value)) if isinstance(value, list | tuple) else value
    return f"<dt>{_text(name)}</dt><dd>{_text(shown)}</dd>"


def _columns(ranking: Ranking) -> str:
    """The table as JSON that is safe inside a script element."""
    best = ranking.order[:MAX_ROWS]
    numeric = [name for name in ranking.columns if ranking[name].dtype.kind in "biuf"]
    texts = {} if ranking.symbols is None else {"symbol": _texts(ranking.symbols[best])}
    texts |= {name: _texts(ranking[name][best]) for name in ranking.columns if name not in numeric}
    # A logarithm says nothing new unless its p-value has underflowed.
    shown = [n for n in numeric if not n.endswith("_log10p") or (ranking[n] < -300).any()]
    table = {
        "names": [printable(name) for name in ranking.names[best]],
        "symbols": texts.pop("symbol", None),
        "texts": list(texts.items()),
        "numbers": [(name, _numbers(ranking[name][best])) for name in shown],
    }
    return json.dumps(table, separators=(",", ":")).replace("<", r"\u003c")


def _texts(values: Array) -> list[str]:
    import pandas as pd

    pairs = zip(values, pd.isna(values), strict=True)
    return ["" if missing else printable(str(value)) for value, missing in pairs]


def _numbers(values: Array) -> str:
    """Comma-separated numbers as JavaScript reads them: counts in full, the rest to six digits."""
    whole = np.array_equal(values, np.round(values), equal_nan=True)
    text = ",".join(map(("{:.15g}" if whole else "{:.6g}").format, values.tolist()))
    return text.replace("inf", "Infinity")

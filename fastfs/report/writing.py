"""One self-contained HTML page about a ranking, or several."""

import base64
import gzip
import json
from collections.abc import Mapping
from importlib.resources import files
from string import Template
from typing import TYPE_CHECKING, Any

from fastfs._utils.files import local_destination, replacing
from fastfs._utils.types import FilePath
from fastfs.counts.result import CountRanking
from fastfs.engine.resources import Resources
from fastfs.errors import InputError
from fastfs.ranking.markers.result import Markers
from fastfs.ranking.rankings import Rankings
from fastfs.ranking.result import Ranking
from fastfs.report import markers, sections
from fastfs.report.content import by_name, for_script
from fastfs.report.text import prose

if TYPE_CHECKING:
    import pandas as pd

_SCRIPTS = ("chart.js", "plots.js", "page.js")


def write_report(
    ranking: Ranking | Rankings[Ranking] | Markers,
    path: FilePath,
    data: Any = None,
    *,
    title: str | None = None,
    details: Mapping[str, Any] | None = None,
    gene_sets: "pd.DataFrame | None" = None,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> None:
    """Write one HTML page: the model, the notes, and plots and a table to explore.

    Parameters
    ----------
    ranking : Ranking, Rankings or Markers
        From `rank`, `differential_expression` or `markers`. Markers get a dot plot.
    path : path
        It ends in .html. The page loads nothing from elsewhere, and shows no path's folders.
    data : array, sparse matrix, DataFrame, AnnData, path or Dataset, optional
        What the ranking was made from. With it the page also holds the samples' names and values.
    title : str, optional
        The heading.
    details : mapping, optional
        Further lines for the list of options.
    gene_sets : DataFrame, optional
        From `fastfs.gene_sets`. For `Rankings`, its column ``comparison`` has their names.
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
    several, of_markers = not isinstance(ranking, Ranking), isinstance(ranking, Markers)
    if gene_sets is not None and several and "comparison" not in gene_sets:
        raise InputError("gene_sets needs a column 'comparison' with the names of the rankings.")
    resources = Resources.of(threads, memory, progress)
    content = for_script(ranking, data, resources)
    rankings = by_name(ranking)
    # A note that only some comparisons have stays with them.
    shared = [n for n in ranking.notes if len({n in each.notes for each in rankings.values()}) == 1]
    shared, comparisons = shared * several, []
    for name, each in rankings.items():
        sets = gene_sets
        if sets is not None and several:
            sets = sets[sets["comparison"] == name].drop(columns="comparison")
        comparisons.append(
            sections.comparison(name if several else None, each, sets, shared, len(rankings))
        )
    of_genes = all(isinstance(each, CountRanking) for each in rankings.values())
    kind = "Markers" if of_markers else "Differential expression" if of_genes else "Feature ranking"
    page = files("fastfs.report") / "page"
    html = Template((page / "page.html").read_text("utf-8")).substitute(
        style=(page / "page.css").read_text("utf-8"),
        script="\n".join((page / name).read_text("utf-8") for name in _SCRIPTS),
        title=prose(title or kind),
        audit=sections.audit(rankings.values()),
        notes=sections.notes(shared, rankings.values()),
        dots=markers.dot_plot(ranking, data, resources) if isinstance(ranking, Markers) else "",
        overview=sections.overview(rankings, of_markers) if several else "",
        comparisons="\n".join(comparisons),
        options=sections.options(rankings, details or {}),
        data=_packed(content),
    )
    with replacing(path) as draft:
        draft.write_text(html, "utf-8")


def check_report_path(path: FilePath) -> None:
    if local_destination(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"Cannot write the report to {path}: end its name in .html.")


def _packed(content: object) -> str:
    """Gzipped JSON in base 64, which is a third of the size, and can hold no markup."""
    text = json.dumps(content, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 5, mtime=0)).decode()

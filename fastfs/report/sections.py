"""The parts of the page that need no script."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import fastfs
from fastfs._utils.types import Array
from fastfs.counts.result import CountRanking
from fastfs.errors import counted
from fastfs.plots.excerpt import feature_labels
from fastfs.ranking.columns import tested_score
from fastfs.ranking.result import Ranking
from fastfs.report.table import FDR, Column, table_columns
from fastfs.report.text import html, prose, sample_labels

if TYPE_CHECKING:
    import pandas as pd

#: How many features a reader without scripts sees, and how many gene sets anyone does.
_BEST_FEATURES, _BEST_SETS = 25, 15
#: How many of those features all comparisons have together.
_MOST_ROWS = 5000


def comparison(
    name: str | None,
    ranking: Ranking,
    sets: "pd.DataFrame | None",
    shared: Sequence[str],
    among: int,
) -> str:
    """The script puts its plots and table in place of the best features. `shared` was noted."""
    figures = "".join(f"<li><b>{n:,}</b> {html(what)}</li>" for n, what in _figures(ranking))
    best = _table(
        table_columns(ranking), ranking.order[: min(_BEST_FEATURES, _MOST_ROWS // among + 1)]
    )
    return (
        '<section class="comparison">'
        + ("" if name is None else f'<h2 class="name">{html(name)}</h2>')
        + f'<p class="model">{html(_model(ranking))}</p><ul class="figures">{figures}</ul>'
        + notes([note for note in ranking.notes if note not in shared], [ranking])
        + card(f"The best {ranking.noun}s", best, "best")
        + ("" if sets is None else _gene_sets(sets))
        + "</section>"
    )


def overview(rankings: Mapping[str, Ranking], of_markers: bool) -> str:
    """What each comparison found. The script makes a button of each name."""
    tallies = [each.tally() if each.features is None else {} for each in rankings.values()]
    titles = {"tested": "tested", "found": f"q < {FDR}", "up": "up", "down": "down"}
    titles["one_group_only"] = "in one group only"
    columns = [
        Column("class" if of_markers else "comparison", "", np.array(list(rankings), object))
    ] + [
        Column(title, "", np.array([each.get(key, np.nan) for each in tallies]))
        for key, title in titles.items()
        if any(key in each for each in tallies)
    ]
    if of_markers:
        sizes = [each.target.sizes[1] for each in rankings.values()]
        best = [
            ", ".join(feature_labels(each, each.order[best_found(each, 6)]))
            for each in rankings.values()
        ]
        columns.insert(1, Column("samples", "", np.array(sizes)))
        columns.append(Column("best markers", "", np.array(best, object)))
    title = "Classes" if of_markers else "Comparisons"
    return card(title, _table(columns, np.arange(len(tallies))), "overview")


def best_found(ranking: Ranking, most: int) -> Array:
    """Which of the first places in the order hold a marker. The best of noise is none."""
    best, score = ranking.order[:most], tested_score(ranking)
    found = ranking.merit[best] > 0
    return np.flatnonzero(found if score is None else found & (ranking[f"{score}_q"][best] < FDR))


def audit(rankings: Iterable[Ranking]) -> str:
    rows = {row[:2]: row[2] for each in rankings for row in each.findings or ()}
    names = sample_labels(name for name, _ in rows)
    items = "".join(
        f"<li><b>{html(name)}</b> looks {html(finding)}. {prose(evidence)}</li>"
        for name, ((_, finding), evidence) in zip(names, rows.items(), strict=True)
    )
    title = f"Check {counted(len(set(names)), 'sample')} before you rely on these results"
    return items and card(title, f"<ul>{items}</ul><p>No sample was dropped for it.</p>", "audit")


def notes(said: Sequence[str], rankings: Collection[Ranking]) -> str:
    """All but those of the model and the audit, which have places of their own."""
    evidence = [row[2] for each in rankings for row in each.findings or ()]
    models = " ".join(each.model for each in rankings)
    others = [n for n in said if n not in models and not any(words in n for words in evidence)]
    items = "".join(f"<li>{prose(note)}</li>" for note in others)
    return items and card("Notes", f"<ul>{items}</ul>", "notes")


def options(rankings: Mapping[str, Ranking], details: Mapping[str, Any]) -> str:
    """An option that differs between the comparisons is given for each."""
    each = {name: {"scores": r.scores, "by": r.by, **r.options} for name, r in rankings.items()}
    lines = {option: _listed(value) for option, value in details.items()}
    for option in dict.fromkeys(option for own in each.values() for option in own):
        values = {name: _listed(own.get(option)) for name, own in each.items()}
        apart = "; ".join(f"{value} ({name})" for name, value in values.items() if value)
        lines[option] = apart if len(set(values.values())) > 1 else next(iter(values.values()))
    lines["version"] = f"fastfs {fastfs.__version__}"
    return "".join(f"<dt>{html(k)}</dt><dd>{prose(v)}</dd>" for k, v in lines.items() if v)


def _listed(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)


def _model(ranking: Ranking) -> str:
    """The comparison and adjustments, the score that leads, and the values that it was given."""
    model = ranking.model
    if not isinstance(ranking, CountRanking):
        values = ", ".join(str(each) for each in (ranking.source, ranking.scale) if each)
        title = ranking.statistics[ranking.leading_score].title
        model += f" Features are ordered by {title}.{f' Values: {values}.' * bool(values)}"
    return model


def _figures(ranking: Ranking) -> list[tuple[int, str]]:
    tally, side = ranking.tally(), ranking.positive
    others = side is not None and len(ranking.target.groups) > 2
    figures = [
        (int(np.count_nonzero(ranking.target.codes >= 0)), "samples" + " in the fit" * others),
        (tally["tested"], f"{ranking.noun}s {'tested' if 'found' in tally else 'scored'}"),
    ]
    if ranking.features is not None:  # The others were tested too, and are no longer known.
        return [figures[0], (len(ranking), f"best {ranking.noun}s kept")]
    if "found" in tally:
        score = f"{tested_score(ranking)}_" * (len(ranking.scores) > 1)
        figures.append((tally["found"], f"with {score}q < {FDR}"))
    if "up" in tally and tally["found"]:
        ways = ("up", "down") if side is None else (f"higher in {side}", f"lower in {side}")
        if ranking.target.kind == "survival":
            ways = ("raise the hazard", "lower the hazard")
        figures += [(tally["up"], ways[0]), (tally["down"], ways[1])]
    if "one_group_only" in tally:
        figures.append((tally["one_group_only"], "in one group only, and not tested"))
    if ranking.options.keys() & {"min_share", "min_log2fc"}:
        figures.append((len(ranking), "pass the filters"))
    if "maxt_p" in ranking:
        figures.append((int(np.count_nonzero(ranking["maxt_p"] < FDR)), f"with maxt_p < {FDR}"))
    return figures


def _gene_sets(sets: "pd.DataFrame") -> str:
    columns = [Column("set", "", sets.index.to_numpy(object))]
    columns += [Column(str(name), "", sets[name].to_numpy()) for name in sets]
    rows = np.argsort(sets["p"].to_numpy(), kind="stable")[:_BEST_SETS]
    said = f"{(sets['q'] < FDR).sum():,} of {sets['p'].notna().sum():,} have q < {FDR}."
    said += f" These are the best {len(rows)}." * (len(rows) < len(sets))
    return card("Gene sets", f"<p>{html(said)}</p>{_table(columns, rows)}", "sets")


def card(title: str, content: str, kind: str) -> str:
    return f'<section class="card {kind}"><h2>{html(title)}</h2>{content}</section>'


def _table(columns: list[Column], rows: Any) -> str:
    kinds = [' class="text"' * (not each.numeric) for each in columns]

    def line(tag: str, cells: Iterable[str]) -> str:
        pairs = zip(kinds, cells, strict=True)
        return f"<tr>{''.join(f'<{tag}{kind}>{html(cell)}</{tag}>' for kind, cell in pairs)}</tr>"

    head = line("th", (each.meaning or each.name for each in columns))
    cells = zip(*(each.cells(rows) for each in columns), strict=True)
    body = "".join(line("td", row) for row in cells)
    table = f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
    return f'<div class="scroll" tabindex="0">{table}</div>'

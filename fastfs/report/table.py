"""A ranking as the page's script takes it: the table, and what the plots of scores need."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastfs._utils.types import Array
from fastfs.counts.result import CountRanking
from fastfs.data.scale import Scale
from fastfs.io.output.display import printable
from fastfs.plots.scores import column_title
from fastfs.ranking.columns import EFFECTS, effect_column, tested_score
from fastfs.ranking.result import Ranking

FDR = 0.05
_BINS = 20


@dataclass(frozen=True)
class Column:
    name: str
    #: What it is in words, where its name does not say.
    meaning: str
    values: Array

    @property
    def numeric(self) -> bool:
        return self.values.dtype.kind in "biuf"

    def cells(self, rows: Array) -> list[str]:
        import pandas as pd

        values = self.values[rows]
        if self.numeric:
            return digits(values)
        pairs = zip(values, pd.isna(values), strict=True)
        return ["" if missing else printable(str(value)) for value, missing in pairs]


def digits(values: Array) -> list[str]:
    """Numbers as they are shown: counts and thousands in full, and the rest to four digits."""
    numbers = values.astype(np.float64)
    whole = np.array_equal(numbers, np.round(numbers), equal_nan=True)
    least = 0 if whole else 999.95
    return [
        f"{x:.0f}" if least <= abs(x) < 1e15 or x == 0 else f"{x:#.4g}" if x == x else "–"
        for x in numbers.tolist()
    ]


def table_columns(ranking: Ranking) -> list[Column]:
    """The names, then the effect and its evidence, which a narrow screen shows, then the rest."""
    meanings = {"log2fc": "log2 fold change"}
    if score := tested_score(ranking):
        if effect := effect_column(ranking, score):
            meanings[effect] = column_title(ranking, effect, label=str)
        meanings |= {f"{score}_q": "q (FDR)", f"{score}_p": "p"}
    sides = {"positive": ranking.positive, "reference": ranking.reference}
    meanings |= {"guides_agreeing": "guides that agree", "guides": ""}
    meanings |= {f"nonzero_{k}": f"share in {v}" for k, v in sides.items() if v is not None}
    meanings |= {"only_in": "measured only in"}
    meanings |= {"mean_diff_low": "95% CI low", "mean_diff_high": "95% CI high"}
    meanings |= {f"mean_{k}": f"mean in {v}" for k, v in sides.items() if v is not None}
    if isinstance(ranking, CountRanking):
        meanings["mean"] = "mean log2 CPM"
        meanings[ranking.leading_score] = ranking.statistics[ranking.leading_score].title
    first = [ranking.by] if ranking.by in ranking.scores and ranking.by != score else []
    names = [name for name in (*first, *meanings, *ranking.columns) if name in ranking]
    found = [Column(ranking.noun, "", ranking.names)]
    if "symbol" in ranking:
        found.append(Column("symbol", "", ranking["symbol"].astype(object)))
    elif ranking.symbols is not None:
        found.append(Column("symbol", "", ranking.symbols))
    return found + [
        Column(printable(name), printable(meanings.get(name, "")), ranking[name])
        for name in dict.fromkeys(names)
        # A logarithm says nothing new unless its p-value has underflowed.
        if name != "symbol" and (not name.endswith("_log10p") or (ranking[name] < -300).any())
    ]


def of_ranking(ranking: Ranking, rows: Array, scale: Scale | None) -> dict[str, Any]:
    """`rows` are the features that the table holds, best first. `scale` is that of the data."""
    found: dict[str, Any] = {
        "noun": ranking.noun,
        "total": len(ranking.table),
        "cut": ranking.features is not None,
        "columns": [
            {
                "name": each.name,
                "meaning": each.meaning,
                "numeric": each.numeric,
                "cells": "\n".join(each.cells(rows)),
            }
            for each in table_columns(ranking)
        ],
    }
    score = tested_score(ranking)
    if score is None:
        return found
    p, test = ranking[f"{score}_p"], printable(column_title(ranking, score))
    found["test"], found["threshold"] = test, ranking.options.get("lfc", 0)
    if ranking.features is None:  # That of the best alone would always have a peak.
        found["histogram"] = np.histogram(p[~np.isnan(p)], _BINS, (0, 1))[0].tolist()
    if effect := effect_column(ranking, score):
        centre = EFFECTS[effect]
        sides = np.where(ranking[f"{score}_q"] < FDR, np.where(ranking[effect] < centre, 1, 2), 0)
        title = printable(column_title(ranking, effect, scale, str))
        if "log2fc" in ranking:
            effect, title, centre = "log2fc", "log2 fold change", 0
        found["volcano"] = {
            "effect": effect,
            "title": title,
            "centre": centre,
            "heights": "\n".join(digits(np.abs(ranking[f"{score}_log10p"][rows]))),
            # Told here, since the table's q-values are rounded.
            "sides": "".join(map(str, sides[rows].tolist())),
            "ma": isinstance(ranking, CountRanking),
        }
    return found

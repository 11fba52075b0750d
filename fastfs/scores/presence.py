"""Scores from whether a feature is present (not zero) in a sample, as a word is in a document."""

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.data.blocks import frozen
from fastfs.design.design import Design, Traits
from fastfs.engine.layout import flat_rows
from fastfs.engine.summary import Summary
from fastfs.errors import warn
from fastfs.scores.calibration.tables import TableTest, presence_log_p
from fastfs.scores.statistic import Statistic
from fastfs.stats.tails import Tail
from fastfs.summaries.presence import Presence, PresenceTable
from fastfs.summaries.weighted import WeightedPresence

_LOWEST_RATE = 0.0005


def presence_under(design: Design) -> Summary[PresenceTable]:
    if design.weights is None:
        return Presence(design.grouping)
    weights = design.weights
    if not design.repeats_rows:  # Precisions have no unit.
        weights = weights / weights[weights > 0].mean()
    return WeightedPresence(design.grouping, weights)


class PresenceStatistic(Statistic):
    presence_only = True

    def summary(self, design: Design) -> Summary[PresenceTable]:
        return presence_under(design)

    def finish(self, columns: Columns) -> list[str]:
        found, n = columns.get("doc_freq"), columns["n"]
        if found is not None and (found >= n).all() and n.any():
            message = (
                "chi2, info_gain and the other presence scores ask only whether a value is zero, "
                "and no value is: they tell no feature from another. "
                "Use t, f, auc or mi for measurements."
            )
            warn(message)
            return [message]
        return []


class ChiSquared(PresenceStatistic, TableTest):
    name, title, supports = "chi2", "chi-squared of presence", Traits.CLASSES | Traits.WEIGHTS

    def columns(self, part: PresenceTable) -> Columns:
        from fastfs_kernels.moments.presence import presence_totals

        totals = np.zeros((4, part.counts.shape[1]))
        presence_totals(*flat_rows(part.nonzero), *flat_rows(part.counts), len(part.counts), totals)
        n, found, groups, deviations = totals
        spread = found * (n - found)
        value = deviations / np.where(spread > 0, spread, np.inf)
        value[groups < 2] = np.nan
        return {
            "chi2": value,
            "doc_freq": np.rint(found).astype(np.int64),
            "_chi2_df": groups - 1,
        }

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_chi2(columns["chi2"], columns["_chi2_df"])

    def shuffled(self, part: PresenceTable, some: Array, design: Design) -> Array:
        counts, nonzero = part.counts[:, some], part.nonzero[:, some]
        if design.weights is None or design.repeats_rows:
            return presence_log_p(counts, nonzero)
        # Unequal weights leave each class fewer effective samples (Kish), whatever the feature.
        rows, codes = design.grouping.kept
        weights = design.weights[rows] / design.weights[rows].mean()
        scale = (np.bincount(codes, weights) / np.bincount(codes, weights**2))[:, None]
        effective = PresenceTable(counts * scale, nonzero * scale)
        textbook = self.tail(self.columns(effective)).log10p() * np.log(10)
        return np.asarray(np.fmax(textbook, presence_log_p(effective.counts, effective.nonzero)))


class InformationGain(PresenceStatistic):
    name, title, supports = "info_gain", "information gain", Traits.CLASSES | Traits.WEIGHTS

    def columns(self, part: PresenceTable) -> Columns:
        from fastfs_kernels.binning import entropy_terms
        from fastfs_kernels.moments.presence import presence_information

        if part.counts.dtype.kind == "f":
            return {"info_gain": _weighted_information(part), "doc_freq": part.doc_freq}
        terms = entropy_terms(int(part.n.max()))
        value = presence_information(frozen(part.nonzero), frozen(part.counts), *terms)
        return {"info_gain": value, "doc_freq": part.doc_freq}

    def evidence(self, columns: Columns) -> Array:
        return np.asarray(columns["info_gain"] * columns["n"])


class BiNormalSeparation(PresenceStatistic):
    name, title, supports = "bns", "bi-normal separation", Traits.TWO | Traits.WEIGHTS
    signed, effect = True, ("bns", 0)

    def columns(self, part: PresenceTable) -> Columns:
        from scipy.special import ndtri

        normal = ndtri(np.clip(part.rates, _LOWEST_RATE, 1 - _LOWEST_RATE))
        return {"bns": normal[1] - normal[0], "doc_freq": part.doc_freq}


class LogOdds(PresenceStatistic):
    name, title, supports = "log_odds", "log odds ratio", Traits.TWO | Traits.WEIGHTS
    signed, effect = True, ("log_odds", 0)

    def columns(self, part: PresenceTable) -> Columns:
        counts, nonzero = part.counts, part.nonzero
        logs = np.where(counts > 0, np.log(nonzero + 0.5) - np.log(counts - nonzero + 0.5), np.nan)
        return {"log_odds": logs[1] - logs[0], "doc_freq": part.doc_freq}


class NonzeroShare(PresenceStatistic):
    name, title = "nonzero_share", "difference in non-zero share"
    supports = Traits.TWO | Traits.COVARIATES | Traits.WEIGHTS
    signed, effect = True, ("nonzero_share", 0)

    def columns(self, part: PresenceTable) -> Columns:
        other, positive = part.rates
        return {
            "nonzero_share": positive - other,
            "nonzero_positive": positive,
            "nonzero_reference": other,
        }


def _weighted_information(part: PresenceTable) -> Array:
    """The kernel looks its logarithms up, which takes whole counts."""
    from scipy.special import rel_entr

    cells = np.array([part.nonzero, part.counts - part.nonzero])
    expected = cells.sum(axis=1, keepdims=True) * part.counts / part.n
    return np.asarray(np.maximum(rel_entr(cells, expected).sum(axis=(0, 1)), 0) / part.n)

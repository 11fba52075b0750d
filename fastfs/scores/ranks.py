"""Scores from the order of the values."""

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.data.blocks import frozen
from fastfs.design.design import Design, Traits
from fastfs.scores.statistic import Statistic
from fastfs.stats.tails import Z_95, Tail
from fastfs.summaries.order import Need, Order, OrderTable
from fastfs_kernels.models.kruskal import add_between_classes

#: A feature with fewer values than this outside its commonest is too rare for an approximate p.
RARE = 5
RARE_REMEDY = "Drop rare features with min_nonzero=5, or use permutation_test."
#: For groups of 1, 2 and 3: the most samples at which no exact two-sided p is below 0.05.
_TOO_FEW_SAMPLES = np.array([0, 40, 9, 7, 0])
#: How far G's mean may lie above chi-squared's, in standard deviations.
_MOST_INFLATION = 0.3


class OrderStatistic(Statistic):
    needs, favours_missing = Need.RANKS, True

    def summary(self, design: Design) -> Order:
        bins, binning = self.settings.bins, self.settings.binning
        return Order(
            design.grouping, self.needs, 0 if bins == "auto" else int(bins), binning == "width"
        )


class Auc(OrderStatistic):
    name, title, supports = "auc", "area under the ROC curve", Traits.TWO
    effect, remedy = ("auc", 0.5), RARE_REMEDY

    def columns(self, part: OrderTable) -> Columns:
        columns = _area(part)
        squares, n = part["rank_squares"], part.common_n
        z = part.effect / np.sqrt(squares * part.pairs / (n * (n - 1.0)))
        z[(squares == 0) & (columns["auc"] == 0.5)] = 0
        return {**columns, "_auc_z": z, "_check_ranks": _too_few(part)}

    def strength(self, columns: Columns) -> Array:
        return columns["roc_area"]

    def signed_strength(self, columns: Columns) -> Array:
        return np.asarray(np.copysign(columns["roc_area"], columns["auc"] - 0.5))

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_t(columns["_auc_z"], np.inf)

    def unreliable(self, columns: Columns) -> Array:
        return columns["_check_ranks"]


class AucError(OrderStatistic):
    name, title, supports = "auc_se", "standard error of the AUC", Traits.TWO
    needs, effect = Need.RANKS | Need.AUC_VARIANCE, ("auc", 0.5)

    def columns(self, part: OrderTable) -> Columns:
        columns, error = _area(part), np.sqrt(part["auc_variance"])
        low, high = (np.clip(columns["auc"] + sign * Z_95 * error, 0, 1) for sign in (-1, 1))
        return {**columns, "auc_se": error, "auc_low": low, "auc_high": high}

    strength, signed_strength = Auc.strength, Auc.signed_strength


class Kruskal(OrderStatistic):
    name, title, supports = "kruskal", "Kruskal-Wallis H", Traits.CLASSES
    remedy, favours_missing = RARE_REMEDY, False

    def columns(self, part: OrderTable) -> Columns:
        between, classes = np.zeros((2, len(part.n)))
        sums = frozen(part["rank_sums"], np.float64)
        add_between_classes(frozen(part["counts"], np.int32), sums, between, classes)
        df = classes - 1
        value = np.where(df > 0, (part.n - 1) * between / part["rank_squares"], np.nan)
        return {"kruskal": value, "_kruskal_df": df, "_check_ranks": _too_few(part)}

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_chi2(columns["kruskal"], columns["_kruskal_df"])

    def unreliable(self, columns: Columns) -> Array:
        return columns["_check_ranks"]


class Spearman(OrderStatistic):
    name, title, supports = "spearman", "Spearman correlation", Traits.TWO | Traits.CONTINUOUS
    signed, effect = True, ("spearman", 0)

    def columns(self, part: OrderTable) -> Columns:
        n = part.n
        if "rank_correlation" in part.fields:
            value = part["rank_correlation"]
        else:
            value = part.effect / np.sqrt(part["rank_squares"] * part.pairs / n)
        value = np.where(n > 2, np.clip(value, -1, 1), np.nan)
        t = value * np.sqrt((n - 2) / ((1 - value) * (1 + value)))
        return {"spearman": value, "_spearman_t": t}

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_t(columns["_spearman_t"], columns["n"] - 2.0)


class MutualInformation(OrderStatistic):
    name, title, supports = "mi", "mutual information", Traits.CLASSES | Traits.CONTINUOUS
    needs, uses, remedy = Need.INFORMATION, ("bins", "binning"), RARE_REMEDY

    def columns(self, part: OrderTable) -> Columns:
        df = part["information_df"]
        too_few = _sparse_tables(df, part.n) | tiny_groups(part["counts"])
        return {"mi": part["information"], "_mi_df": df, "_check_mi": too_few}

    def tail(self, columns: Columns) -> Tail:
        """The G-test. A table of one row or column has G = 0, and so p = 1."""
        return Tail.of_chi2(2 * columns["n"] * columns["mi"], np.maximum(columns["_mi_df"], 1))

    def unreliable(self, columns: Columns) -> Array:
        return columns["_check_mi"]


class Stump(OrderStatistic):
    name, title, supports = "stump", "error of the best threshold", Traits.TWO
    needs, lowest_first = Need.STUMP, True

    def columns(self, part: OrderTable) -> Columns:
        threshold, direction, false_positives, false_negatives = part[self.name]
        return {
            self.name: self._error(false_positives, false_negatives, part),
            f"{self.name}_threshold": threshold,
            f"{self.name}_direction": direction,
            f"{self.name}_fpr": false_positives / part["counts"][0],
            f"{self.name}_fnr": false_negatives / part["counts"][1],
        }

    def _error(self, false_positives: Array, false_negatives: Array, part: OrderTable) -> Array:
        return np.asarray((false_positives + false_negatives) / part.n)


class BalancedStump(Stump):
    name, title = "balanced_stump", "balanced error of the best threshold"
    needs = Need.BALANCED_STUMP

    def _error(self, false_positives: Array, false_negatives: Array, part: OrderTable) -> Array:
        n_reference, n_positive = part["counts"]
        return np.asarray(
            (false_positives * n_positive + false_negatives * n_reference) / (2 * part.pairs)
        )


def tiny_groups(counts: Array) -> Array:
    """Where two groups are so small that no arrangement of them has an exact p below 0.05."""
    if len(counts) != 2 or counts.min(initial=4) >= 4:
        return np.zeros(counts.shape[1], bool)
    counts = np.rint(counts) if counts.dtype.kind == "f" else counts  # Weighted.
    smaller = np.minimum(np.minimum(counts[0], counts[1]), 4).astype(np.intp)
    return np.asarray(counts[0] + counts[1] <= _TOO_FEW_SAMPLES[smaller])


def _too_few(part: OrderTable) -> Array:
    """Where a feature is too rare, or the groups too small, for the normal approximation."""
    n = part.common_n
    if part["rank_squares"].min() > (RARE - 1) * n.max() ** 2:  # As for nearly all dense data.
        return tiny_groups(part["counts"])
    tied = n - RARE + 1
    # The squared ranks of a feature whose values differ, but for one tie of that size.
    rare = part["rank_squares"] <= (RARE - 1) * (n * n + n * tied + tied * tied - 1) / 3
    return np.asarray((rare & (n > 4 * RARE)) | tiny_groups(part["counts"]))


def _sparse_tables(df: Array, n: Array) -> Array:
    """Where a table has so few values for its cells that G is inflated.

    By Williams (1976), G of an even r × c table is too large by a share (r + 1)(c + 1) / 6n.
    """
    root = np.sqrt(df)
    return np.asarray(np.square(root + 2) * root > n * (6 * np.sqrt(2) * _MOST_INFLATION))


def _area(part: OrderTable) -> Columns:
    excess, twice = part.effect, 2 * part.pairs
    return {"auc": (part.pairs + excess) / twice, "roc_area": np.abs(excess) / twice}

"""Scores from the order of the values."""

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.data.blocks import frozen
from fastfs.design.design import Design, Traits
from fastfs.scores.calibration import tables
from fastfs.scores.statistic import Statistic
from fastfs.stats.tails import Z_95, Tail
from fastfs.summaries.order import Need, Order, OrderTable
from fastfs_kernels.models.shuffles import bin_sizes


class OrderStatistic(Statistic):
    needs = Need.RANKS

    @property
    def _binning(self) -> tuple[int, bool]:
        bins = self.settings.bins
        return 0 if bins == "auto" else int(bins), self.settings.binning == "width"

    def summary(self, design: Design) -> Order:
        return Order(design.grouping, self.needs, *self._binning)


class RankTest(OrderStatistic, tables.TableTest):
    """A test of the classes' rank sums."""

    def shuffled(self, part: OrderTable, some: Array, design: Design) -> Array:
        fields = (part[name][..., some] for name in ("counts", "rank_sums", "rank_squares"))
        return tables.rank_log_p(*fields)


class Auc(RankTest):
    name, title, supports = "auc", "area under the ROC curve", Traits.TWO
    effect = ("auc", 0.5)

    def columns(self, part: OrderTable) -> Columns:
        columns = _area(part)
        squares, n = part["rank_squares"], part.n
        z = part.effect / np.sqrt(squares * part.pairs / (n * (n - 1.0)))
        z[(squares == 0) & (columns["auc"] == 0.5)] = 0
        return {**columns, "_auc_z": z}

    def strength(self, columns: Columns) -> Array:
        return columns["roc_area"]

    def signed_strength(self, columns: Columns) -> Array:
        return np.asarray(np.copysign(columns["roc_area"], columns["auc"] - 0.5))

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_t(columns["_auc_z"], np.inf)

    def calibrate(self, columns: Columns, part: OrderTable, design: Design) -> None:
        super().calibrate(columns, part, design)
        if part["counts"].min() <= tables.EXACT_GROUP:
            z = columns["_auc_z"]
            columns["_auc_z"] = tables.exact_z(z, part["counts"], part["rank_squares"])


class AucError(OrderStatistic):
    name, title, supports = "auc_se", "standard error of the AUC", Traits.TWO
    needs, effect = Need.RANKS | Need.AUC_VARIANCE, ("auc", 0.5)

    def columns(self, part: OrderTable) -> Columns:
        columns, error = _area(part), np.sqrt(part["auc_variance"])
        low, high = (np.clip(columns["auc"] + sign * Z_95 * error, 0, 1) for sign in (-1, 1))
        return {**columns, "auc_se": error, "auc_low": low, "auc_high": high}

    strength, signed_strength = Auc.strength, Auc.signed_strength


class Kruskal(RankTest):
    name, title, supports = "kruskal", "Kruskal-Wallis H", Traits.CLASSES

    def columns(self, part: OrderTable) -> Columns:
        sums = part["rank_sums"]
        between = np.einsum("cf,cf->f", sums, sums / np.maximum(part["counts"], 1))
        df = np.count_nonzero(part["counts"], axis=0) - 1.0
        value = np.where(df > 0, (part.n - 1) * between / part["rank_squares"], np.nan)
        return {"kruskal": value, "_kruskal_df": df}

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_chi2(columns["kruskal"], columns["_kruskal_df"])


class Spearman(RankTest):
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
        return {"spearman": value, "_spearman_t": t, "_spearman_df": n - 2.0}

    def tail(self, columns: Columns) -> Tail:
        return Tail.of_t(columns["_spearman_t"], columns["_spearman_df"])

    def shuffled(self, part: OrderTable, some: Array, design: Design) -> Array:
        if design.grouping.levels is None:
            return super().shuffled(part, some, design)
        r, squares = part["rank_correlation"][some], part["rank_squares"][some]
        return tables.rank_correlation_log_p(part.n[some], r, squares, design.grouping.totals)


class MutualInformation(OrderStatistic, tables.TableTest):
    name, title, supports = "mi", "mutual information", Traits.CLASSES | Traits.CONTINUOUS
    uses = ("bins", "binning")

    def summary(self, design: Design) -> Order:
        """The ranks' spread tells calibration how heavily a feature is tied."""
        needs = Need.INFORMATION | Need.RANKS if self.settings.calibrated else Need.INFORMATION
        return Order(design.grouping, needs, *self._binning)

    def columns(self, part: OrderTable) -> Columns:
        value, df = part["information"], np.maximum(part["information_df"], 1)
        return {"mi": value, "_mi_g": 2 * part.n * value, "_mi_df": df}

    def tail(self, columns: Columns) -> Tail:
        """The G-test. A table of one row or column has G = 0, and so p = 1."""
        return Tail.of_chi2(columns["_mi_g"], columns["_mi_df"])

    def shuffled(self, part: OrderTable, some: Array, design: Design) -> Array:
        n, classes = part.n[some], part["counts"][:, some]
        if design.grouping.levels is not None:
            bins, by_width = self._binning
            sizes = bin_sizes(
                frozen(design.grouping.levels), design.grouping.totals, bins, by_width
            )
            classes = sizes[:, None] * n / sizes.sum()
        g, df = 2 * n * part["information"][some], part["information_df"][some]
        ties = tables.tied_share(n, part["rank_squares"][some])
        return tables.information_log_p(g, df, classes, ties)


class Stump(OrderStatistic):
    name, title, supports = "stump", "error of the best threshold", Traits.TWO
    needs, lowest_first = Need.STUMP, True

    def columns(self, part: OrderTable) -> Columns:
        threshold, direction, false_positives, false_negatives = part[self.name]
        error = self._error(false_positives, false_negatives, part)
        (negatives, positives), none = part["counts"].astype(np.float64), np.zeros(1)
        untrained = np.fmin(self._error(negatives, none, part), self._error(none, positives, part))
        return {
            self.name: error,
            f"_{self.name}_gain": untrained - error,
            f"{self.name}_threshold": threshold,
            f"{self.name}_direction": direction,
            f"{self.name}_fpr": false_positives / part["counts"][0],
            f"{self.name}_fnr": false_negatives / part["counts"][1],
        }

    def evidence(self, columns: Columns) -> Array:
        return np.asarray(columns[f"_{self.name}_gain"] * np.sqrt(columns["n"]))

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


def _area(part: OrderTable) -> Columns:
    excess, twice = part.effect, 2 * part.pairs
    return {"auc": (part.pairs + excess) / twice, "roc_area": np.abs(excess) / twice}

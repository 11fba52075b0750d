"""Every score: the summary it needs, its formula, its strength and its p-value."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Flag, auto

import numpy as np

from fastfs.engine.request import Need
from fastfs.engine.summary import Summary
from fastfs.scores import linear, moderated, presence, ranks
from fastfs.stats.tails import Tail
from fastfs.types import Array, Columns


class Fits(Flag):
    """The kinds of comparison that a score can make."""

    TWO = auto()
    MANY = auto()
    CONTINUOUS = auto()
    #: With covariates or pairs.
    DESIGN = auto()


@dataclass(frozen=True)
class Score:
    needs: Need
    fits: Fits
    formula: Callable[[Summary], Columns]
    #: From the score's own values to something that is higher for better features, and never
    #: negative; or the name of a column that is.
    strength: Callable[[Array], Array] | str
    #: Where the columns lie in the null distribution, for a score with a p-value.
    tail: Callable[[Columns], Tail] | None = None


def _accuracy(error: Array) -> Array:
    return 1 - error


_TWO, _DESIGN = Fits.TWO, Fits.DESIGN
_CLASSES, _SIGNED = Fits.TWO | Fits.MANY, Fits.TWO | Fits.CONTINUOUS

# fmt: off
SCORES = {
    "t": Score(Need.MOMENTS, _TWO | _DESIGN, linear.t, np.abs,
               lambda c: Tail.of_t(c["t"], c["_df"])),
    "welch": Score(Need.MOMENTS, _TWO, linear.welch, np.abs,
                   lambda c: Tail.of_t(c["welch"], c["_welch_df"])),
    "moderated_t": Score(Need.MOMENTS, _SIGNED | _DESIGN, moderated.t_inputs, np.abs,
                         lambda c: Tail.of_t(c["moderated_t"], c["_moderated_df"])),
    "moderated_f": Score(Need.MOMENTS, _CLASSES | _DESIGN, moderated.f_inputs, "moderated_f",
                         lambda c: Tail.of_f(c["moderated_f"], c["_class_df"], c["_moderated_df"])),
    "f": Score(Need.MOMENTS, _CLASSES | _DESIGN, linear.f, "f",
               lambda c: Tail.of_f(c["f"], c["_class_df"], c["_df"])),
    "snr": Score(Need.MOMENTS, _TWO, linear.snr, np.abs),
    "r": Score(Need.MOMENTS, _SIGNED | _DESIGN, linear.r, np.abs,
               lambda c: Tail.of_t(c["_r_t"], c["_df"])),
    "spearman": Score(Need.RANKS, _SIGNED, ranks.spearman, np.abs,
                      lambda c: Tail.of_t(c["_spearman_t"], c["n"] - 2.0)),
    "auc": Score(Need.RANKS, _TWO, ranks.auc, "roc_area",
                 lambda c: Tail.of_t(c["_auc_z"], np.inf)),
    "kruskal": Score(Need.RANKS, _CLASSES, ranks.kruskal, "kruskal",
                     lambda c: Tail.of_chi2(c["kruskal"], c["_kruskal_df"])),
    "mi": Score(Need.INFORMATION, _CLASSES | _SIGNED, ranks.mi, "mi"),
    "stump": Score(Need.STUMP, _TWO, ranks.stump, _accuracy),
    "balanced_stump": Score(Need.BALANCED_STUMP, _TWO, ranks.balanced_stump, _accuracy),
    "chi2": Score(Need.PRESENCE, _CLASSES, presence.chi2, "chi2",
                  lambda c: Tail.of_chi2(c["chi2"], c["_chi2_df"])),
    "info_gain": Score(Need.PRESENCE, _CLASSES, presence.info_gain, "info_gain"),
    "bns": Score(Need.PRESENCE, _TWO, presence.bns, np.abs),
    "log_odds": Score(Need.PRESENCE, _TWO, presence.log_odds, np.abs),
    # Effect sizes.
    "mean_diff": Score(Need.MOMENTS, _TWO | _DESIGN, linear.mean_diff, np.abs),
    "cohens_d": Score(Need.MOMENTS, _TWO, linear.cohens_d, np.abs),
    "auc_se": Score(Need.RANKS | Need.AUC_VARIANCE, _TWO, ranks.auc_se, "roc_area"),
    "nonzero_share": Score(Need.PRESENCE, _TWO | _DESIGN, presence.nonzero_share, np.abs),
}
# fmt: on

#: Other names under which a score may be asked for.
ALIASES = {"roc_area": "auc"}


def strength_of(name: str, columns: Columns) -> Array:
    rule = SCORES[name].strength
    return columns[rule] if isinstance(rule, str) else rule(columns[name])

"""Every built-in score, by name. Other packages ask here, and list no names of their own."""

from fastfs.design.design import Traits
from fastfs.scores import cox, linear, moderated, presence, ranks, words
from fastfs.scores.batches import statistics as batches
from fastfs.scores.statistic import Statistic

_ALL: tuple[type[Statistic], ...] = (
    linear.StudentT,
    linear.Welch,
    moderated.ModeratedT,
    moderated.ModeratedF,
    linear.AnovaF,
    linear.SignalToNoise,
    linear.Pearson,
    ranks.Spearman,
    ranks.Auc,
    ranks.Kruskal,
    ranks.MutualInformation,
    ranks.Stump,
    ranks.BalancedStump,
    presence.ChiSquared,
    presence.InformationGain,
    presence.BiNormalSeparation,
    presence.LogOdds,
    words.Keyness,
    words.WeightedLogOdds,
    cox.Cox,
    linear.Variance,
    linear.MeanDifference,
    linear.CohensD,
    ranks.AucError,
    presence.NonzeroShare,
)
STATISTICS = {kind.name: kind() for kind in _ALL}
#: The scores that can compare within batches. Those after the tests read the pooled rates or means.
WITHIN_BATCHES: dict[str, Statistic] = {
    "auc": batches.VanElteren(),
    "kruskal": batches.StratifiedKruskal(),
    "chi2": batches.MantelHaenszel(),
    "keyness": batches.StratifiedKeyness(),
    "info_gain": batches.PooledInformation(),
    **{n: STATISTICS[n] for n in ("bns", "log_odds", "nonzero_share", "weighted_log_odds")},
}

#: The usual scores. With covariates or weights, only those that can take them are kept.
DEFAULTS = {
    Traits.TWO: ("t", "r", "mi", "auc"),
    Traits.MANY: ("f", "mi", "kruskal"),
    Traits.CONTINUOUS: ("r", "spearman", "mi"),
    Traits.COEFFICIENT: ("t",),
    Traits.COEFFICIENTS: ("f",),
    Traits.SURVIVAL: ("cox",),
}
#: Other names under which a score may be asked for.
ALIASES = {"roc_area": "auc"}
#: The scores that measure how large a difference between two groups is.
EFFECT_SIZES = ("mean_diff", "cohens_d", "auc_se", "nonzero_share")

"""The options that `rank` and `markers` share, and how both show a ranking."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from fastfs.cli.options.common import given, int_or_word, option, split_commas
from fastfs.errors import unknown

if TYPE_CHECKING:
    from fastfs.ranking.result import Ranking

score_option = partial(option, section="Scores")


@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    scores: str | None = score_option(
        "A,B",
        "Any of t, welch, moderated_t, moderated_f, f, snr, r, spearman, auc, kruskal, "
        "mi, stump, balanced_stump, chi2, info_gain, bns, log_odds, keyness, weighted_log_odds, "
        "cox and variance.",
    )
    by: str | None = score_option("SCORE", "Order by this score or its _p; else the first.")
    effect_sizes: bool = score_option(
        "--effect-sizes",
        "Add the mean difference, Cohen's d and AUC with intervals, and non-zero shares.",
        False,
    )
    adjust: str | None = score_option(
        "A,B", "Add p-values corrected by bh, by, holm, bonferroni or storey."
    )
    p_values: str | None = score_option("KIND", "calibrated, or textbook for those of SciPy and R.")
    min_nonzero: int | None = score_option("N", "Do not score features with fewer non-zero values.")
    bins: str | None = score_option("N", "Bins for mi; auto is the samples' cube root.")
    binning: str | None = score_option("RULE", "quantile or width.")
    trend: bool = score_option(
        "--trend", "Let the moderated tests' prior variance follow the mean.", False
    )

    def __post_init__(self) -> None:
        """Refuse unknown names before the data is read."""
        from fastfs.ranking.score_selection import ScoreSelection
        from fastfs.stats.multiple_testing import METHODS

        ScoreSelection.of(split_commas(self.scores), self.by)
        for method in split_commas(self.adjust) or ():
            if method not in METHODS:
                raise unknown("method for --adjust", method, METHODS)

    def keywords(self, usual: list[str], model: Collection[str], corpus: bool) -> dict[str, Any]:
        """Effect sizes come beside the `usual` scores, unless others are named.

        `model` names the design's options that were given.
        """
        from fastfs.design.design import Traits
        from fastfs.scores.table import EFFECT_SIZES, STATISTICS, WITHIN_BATCHES

        scores = split_commas(self.scores)
        if self.effect_sizes:
            asked = Traits.COEFFICIENT if {"contrast", "design"} & {*model} else Traits.TWO
            asked |= Traits.COVARIATES if {"covariates", "pairs"} & {*model} else asked
            asked |= Traits.WEIGHTS if "weights" in model else asked
            known = WITHIN_BATCHES if "batch" in model else STATISTICS
            fitting = [n for n in EFFECT_SIZES if n in known and asked in known[n].supports]
            leading = ["keyness"] * (corpus and asked in known["keyness"].supports)
            scores = [*(scores or leading + usual), *fitting]
        return given(
            scores=scores,
            by=self.by,
            p_values=self.p_values,
            min_nonzero=self.min_nonzero,
            bins=int_or_word(self.bins),
            binning=self.binning,
            trend=self.trend,
        )

    def add_adjusted(self, ranking: "Ranking") -> None:
        """Add a column such as `t_holm` for each method and each score with p-values."""
        tested = [score for score in ranking.scores if f"{score}_p" in ranking]
        for method in split_commas(self.adjust) or ():
            for score in tested or [ranking.by]:  # With none, the ranking says what is wrong.
                ranking.add_column(f"{score}_{method}", ranking.adjusted(score, method))

    def main_columns(self, ranking: "Ranking") -> list[str]:
        """The columns for a terminal, the most telling first."""
        lead = ranking.leading_score
        adjusted = [f"{lead}_{method}" for method in split_commas(self.adjust) or ()]
        interval = ["mean_diff_low", "mean_diff_high"] * ("mean_diff" in ranking.scores)
        wanted = [
            *(lead, f"{lead}_p", f"{lead}_q", *adjusted, "perm_p", "maxt_p"),
            *("log_ratio", "count_positive", "count_reference"),
            *("mean_diff", *interval, "log_hazard"),
            *(*ranking.scores, "doc_freq"),
        ]
        symbol = ["symbol"] * (ranking.symbols is not None and "symbol" not in wanted)
        return symbol + [column for column in dict.fromkeys(wanted) if column in ranking]

"""The options that choose a selection method, for `select` and `evaluate`."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import fastfs
from fastfs.cli.options.common import SEED, given, int_or_word, option, refuse, split_commas
from fastfs.errors import InputError, unknown

_method = partial(option, section="Method")
_filter = partial(option, section="Filter")
_stable = partial(option, section="Stability selection")
_learner = partial(option, section="Learner")

SELECTORS = {
    "filter": "Filter",
    "mrmr": "MRMR",
    "jmi": "JMI",
    "cmim": "CMIM",
    "markov_blanket": "MarkovBlanket",
    "best_pairs": "BestPairs",
    "sequential": "Sequential",
    "exhaustive": "Exhaustive",
    "winnow": "Winnow",
    "boosted_stumps": "BoostedStumps",
    "lasso": "Lasso",
    "best_subset": "BestSubset",
    "relieff": "ReliefF",
    "highly_variable": "HighlyVariable",
    "stable": "Stable",
}
_STABLE_OPTIONS = ("selector", "picks", "false_selections", "n_pairs")
_RUN_OPTIONS = {"threads", "memory", "progress"}


@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    method: str = _method("NAME", f"One of {', '.join(SELECTORS)}.", "filter")
    by: str | None = _method("SCORE", "A filter's score; synergy or joint_mi for pairs.")
    bins: str | None = _method("N", "Bins for mutual information, or auto.")
    binning: str | None = _method("RULE", "quantile or width.")
    criterion: str | None = _method("NAME", "mrmr: mi, fcq or fcd.")
    neighbours: int | None = _method("N", "markov_blanket: features in a blanket.")
    direction: str | None = _method(
        "WAY", "sequential: forward, backward, floating or floating_backward."
    )
    prefilter: int | None = _method("N", "Search only among this many best-ranked features.")
    limit: int | None = _method("N", "exhaustive: the most subsets to try.")
    rounds: int | None = _method("N", "boosted_stumps: rounds.")
    rate: float | None = _method("X", "winnow: what a weight is multiplied by.")
    epochs: int | None = _method("N", "winnow: the most passes.")
    l1_ratio: float | None = _method("X", "lasso: below 1, the elastic net.")
    n_neighbors: int | None = _method("N", "relieff: nearest hits and misses of each sample.")
    flavor: str | None = _method("NAME", "highly_variable: seurat or seurat_v3.")
    batch: str | None = _method("COLUMN", "highly_variable: choose within each batch.")
    selector: str | None = _stable("NAME", "The method that it resamples; usually lasso.")
    picks: int | None = _stable("N", "Features picked from each half; usually 10.")
    false_selections: float | None = _stable("X", "The most false features to expect; usually 1.")
    n_pairs: int | None = _stable("N", "How often to split the samples; usually 50.")
    share: float | None = _filter("X", "Keep this share, up to 1.")
    threshold: float | None = _filter("X", "Keep features at least this strong.")
    fdr: float | None = _filter("Q", "Keep discoveries at this false discovery rate.")
    p_values: str | None = _filter("KIND", "calibrated, or textbook for those of SciPy.")
    min_nonzero: int | None = _filter("N", "Leave out features with fewer non-zero values.")
    multiclass: str | None = _filter("RULE", "overall, or round_robin: the classes in turn.")

    def name(self, *others: str) -> str:
        """The method's own spelling, out of the selectors and `others`."""
        names = {name.replace("_", ""): name for name in (*SELECTORS, *others)}
        if (typed := self.method.lower().replace("-", "").replace("_", "")) not in names:
            raise unknown("method", self.method, names.values())
        return names[typed]

    def build(self, required: Mapping[str, Any], offered: Mapping[str, Any]) -> Any:
        """The selector. It must take all of `required`, and gets what it takes of `offered`."""
        kind = getattr(fastfs.select, SELECTORS[self.name()])
        if self.name() != "stable":
            return kind(**self.keywords(kind, required, offered))
        resampled = replace(self, method=self.selector or "lasso", **dict.fromkeys(_STABLE_OPTIONS))
        if resampled.name() == "stable":
            raise InputError("--selector names the method that stable resamples, such as lasso.")
        inner = {**required, "k": self.picks, "seed": None}
        own = given(false_selections=self.false_selections, n_pairs=self.n_pairs)
        own |= given(k=required.get("k"), random_state={**offered, **required}.get("seed"))
        run_options = {name: offered[name] for name in offered.keys() & _RUN_OPTIONS}
        return kind(resampled.build(given(**inner), offered), **own, **run_options)

    def keywords(
        self, function: Callable[..., Any], required: Mapping[str, Any], offered: Mapping[str, Any]
    ) -> dict[str, Any]:
        """These options and `required`, which must all fit, with those of `offered` that do."""
        taken = inspect.signature(function).parameters
        options = given(
            **{**vars(self), "method": None, "bins": int_or_word(self.bins)}, **required
        )
        if "random_state" in taken:  # An estimator's name for --seed.
            offered = {**offered, "random_state": options.pop("seed", offered.get("seed"))}
        refuse(sorted(options.keys() - taken), f"does not go with --method {self.method}")
        return options | {name: value for name, value in given(**offered).items() if name in taken}


@dataclass(frozen=True, kw_only=True)
class LearnerOptions:
    """What is cross-validated, and how."""

    estimator: str | None = _learner(
        "NAME",
        "centroid (evaluate's default), lda (the wrappers'), naive_bayes, knn, svm or "
        "logistic; ridge for a continuous label; cox for survival.",
    )
    cv: float | None = _learner("N", "Folds, or the share in one validation set.")
    groups: str | None = _learner("COLUMN", "Keep samples that share this in one fold.")
    covariates: str | None = _learner(
        "A,B", "Columns that every model has; features must add to them."
    )
    event: str | None = _learner("COLUMN", "1 where the event was seen; the label is then a time.")
    scoring: str | None = _learner("NAME", "A scikit-learn scorer, such as accuracy or roc_auc.")
    seed: int | None = SEED

    def keywords(self) -> dict[str, Any]:
        """All but those that name columns."""
        cv = int(self.cv) if self.cv is not None and self.cv.is_integer() else self.cv
        return given(estimator=self.estimator, cv=cv, scoring=self.scoring, seed=self.seed)

    def per_sample(self) -> dict[str, Any]:
        """The options that name columns of the data."""
        return given(groups=self.groups, event=self.event, covariates=split_commas(self.covariates))

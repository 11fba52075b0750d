"""The options that choose a selection method, for `select` and `evaluate`."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Annotated, Any

import typer

from fastfs.cli.options.common import Seed, given, int_or_word, split_commas
from fastfs.errors import InputError, unknown

_method = partial(typer.Option, rich_help_panel="Method")
_filter = partial(typer.Option, rich_help_panel="Filter")
_stable = partial(typer.Option, rich_help_panel="Stability selection")
_learner = partial(typer.Option, rich_help_panel="Learner")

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
    "relieff": "ReliefF",
    "highly_variable": "HighlyVariable",
    "stable": "Stable",
}
_STABLE_OPTIONS = ("selector", "picks", "false_selections", "n_pairs")
_RUN_OPTIONS = {"threads", "memory", "progress"}


@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    method: Annotated[str, _method(metavar="NAME", help=f"One of {', '.join(SELECTORS)}.")] = (
        "filter"
    )
    by: Annotated[
        str | None,
        _method(metavar="SCORE", help="A filter's score; synergy or joint_mi for pairs."),
    ] = None
    bins: Annotated[
        str | None, _method(metavar="N", help="Bins for mutual information, or auto.")
    ] = None
    binning: Annotated[str | None, _method(metavar="RULE", help="quantile or width.")] = None
    criterion: Annotated[str | None, _method(metavar="NAME", help="mrmr: mi, fcq or fcd.")] = None
    neighbours: Annotated[
        int | None, _method(metavar="N", help="markov_blanket: features in a blanket.")
    ] = None
    direction: Annotated[
        str | None,
        _method(
            metavar="WAY", help="sequential: forward, backward, floating or floating_backward."
        ),
    ] = None
    prefilter: Annotated[
        int | None, _method(metavar="N", help="Search only among this many best-ranked features.")
    ] = None
    limit: Annotated[
        int | None, _method(metavar="N", help="exhaustive: the most subsets to try.")
    ] = None
    rounds: Annotated[int | None, _method(metavar="N", help="boosted_stumps: rounds.")] = None
    rate: Annotated[
        float | None, _method(metavar="X", help="winnow: what a weight is multiplied by.")
    ] = None
    epochs: Annotated[int | None, _method(metavar="N", help="winnow: the most passes.")] = None
    n_neighbors: Annotated[
        int | None, _method(metavar="N", help="relieff: nearest hits and misses of each sample.")
    ] = None
    flavor: Annotated[
        str | None, _method(metavar="NAME", help="highly_variable: seurat or seurat_v3.")
    ] = None
    batch: Annotated[
        str | None, _method(metavar="COLUMN", help="highly_variable: choose within each batch.")
    ] = None
    selector: Annotated[
        str | None, _stable(metavar="NAME", help="The method that it resamples; usually lasso.")
    ] = None
    picks: Annotated[
        int | None, _stable(metavar="N", help="Features picked from each half; usually 10.")
    ] = None
    false_selections: Annotated[
        float | None, _stable(metavar="X", help="The most false features to expect; usually 1.")
    ] = None
    n_pairs: Annotated[
        int | None, _stable(metavar="N", help="How often to split the samples; usually 50.")
    ] = None
    share: Annotated[float | None, _filter(metavar="X", help="Keep this share, up to 1.")] = None
    threshold: Annotated[
        float | None, _filter(metavar="X", help="Keep features at least this strong.")
    ] = None
    fdr: Annotated[
        float | None, _filter(metavar="Q", help="Keep discoveries at this false discovery rate.")
    ] = None
    p_values: Annotated[
        str | None, _filter(metavar="KIND", help="calibrated, or textbook for those of SciPy.")
    ] = None
    min_nonzero: Annotated[
        int | None, _filter(metavar="N", help="Leave out features with fewer non-zero values.")
    ] = None
    multiclass: Annotated[
        str | None, _filter(metavar="RULE", help="overall, or round_robin: the classes in turn.")
    ] = None

    def name(self, *others: str) -> str:
        """The method's own spelling, out of the selectors and `others`."""
        names = {name.replace("_", ""): name for name in (*SELECTORS, *others)}
        if (typed := self.method.lower().replace("-", "").replace("_", "")) not in names:
            raise unknown("method", self.method, names.values())
        return names[typed]

    def build(self, required: Mapping[str, Any], offered: Mapping[str, Any]) -> Any:
        """The selector. It must take all of `required`, and gets what it takes of `offered`."""
        kind = getattr(import_module("fastfs.select"), SELECTORS[self.name()])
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
        for name in sorted(options.keys() - taken):
            raise InputError(f"--{name.replace('_', '-')} does not go with --method {self.method}.")
        return options | {name: value for name, value in given(**offered).items() if name in taken}


@dataclass(frozen=True, kw_only=True)
class LearnerOptions:
    """What is cross-validated, and how."""

    estimator: Annotated[
        str | None,
        _learner(
            metavar="NAME",
            help="centroid (evaluate's default), lda (the wrappers'), naive_bayes, knn, svm or "
            "logistic; ridge for a continuous label; cox for survival.",
        ),
    ] = None
    cv: Annotated[
        float | None, _learner(metavar="N", help="Folds, or the share in one validation set.")
    ] = None
    groups: Annotated[
        str | None, _learner(metavar="COLUMN", help="Keep samples that share this in one fold.")
    ] = None
    covariates: Annotated[
        str | None,
        _learner(metavar="A,B", help="Columns that every model has; features must add to them."),
    ] = None
    event: Annotated[
        str | None,
        _learner(metavar="COLUMN", help="1 where the event was seen; the label is then a time."),
    ] = None
    scoring: Annotated[
        str | None,
        _learner(metavar="NAME", help="A scikit-learn scorer, such as accuracy or roc_auc."),
    ] = None
    seed: Seed = None

    def keywords(self) -> dict[str, Any]:
        """All but those that name columns."""
        cv = int(self.cv) if self.cv is not None and self.cv.is_integer() else self.cv
        return given(estimator=self.estimator, cv=cv, scoring=self.scoring, seed=self.seed)

    def per_sample(self) -> dict[str, Any]:
        """The options that name columns of the data."""
        return given(groups=self.groups, event=self.event, covariates=split_commas(self.covariates))

"""The options that prepare data: drop samples, treat outliers, impute, and scale, in that order."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import fastfs
from fastfs import prepare
from fastfs.cli import terminal
from fastfs.cli.options.common import SEED, ResourceOptions, flag, given, int_or_word, option
from fastfs.errors import InputError, counted, listing, unknown

if TYPE_CHECKING:
    from fastfs.data.dataset import Dataset

_option = partial(option, section="Preparation")

_ACTIONS = {"missing": "Marked as missing", "clip": "Clipped", "drop": ""}


@dataclass(frozen=True, kw_only=True)
class PreparationOptions:
    drop_incomplete: bool = _option(
        "--drop-incomplete", "Leave out the samples with missing values.", False
    )
    outliers: str | None = _option("METHOD", "Find outlying values by sd, mad or huber.")
    outlier_threshold: float | None = _option(
        "X", "Distance from the centre, in SDs or MADs, that makes an outlier; by default 3."
    )
    outlier_action: str | None = _option(
        "RULE", "Make them missing (default), clip them, or drop the sample."
    )
    max_share: float | None = _option(
        "X", "Drop a sample only if over this share of its values is missing or outlying."
    )
    impute: str | None = _option(
        "METHOD", "Fill missing values: zero, mean, conditional, draw or low."
    )
    factors: str | None = _option("N", "The imputation's covariance: auto, full or a rank.")
    standardize: bool = _option("--standardize", "Give each feature mean 0 and variance 1.", False)
    softmax: float | None = _option("R", "Squash into 0 to 1, over R standard deviations.")
    seed: int | None = SEED

    def __post_init__(self) -> None:
        if self.outliers is None and (self.outlier_threshold, self.outlier_action) != (None, None):
            raise InputError("--outlier-threshold and --outlier-action need --outliers.")
        if self.outlier_action not in (None, *_ACTIONS):
            raise unknown("--outlier-action", self.outlier_action, _ACTIONS)
        dropping = self.drop_incomplete or self.outlier_action == "drop"
        if self.max_share is not None and not dropping:
            raise InputError("--max-share needs --drop-incomplete or --outlier-action drop.")
        if self.standardize and self.softmax is not None:
            raise InputError("--softmax standardises already: leave out --standardize.")

    def apply(self, dataset: "Dataset", resources: ResourceOptions) -> "Dataset":
        run_options = resources.with_client()
        if self.drop_incomplete:
            kept = prepare.drop_incomplete(
                dataset, **given(max_share=self.max_share), **run_options
            )
            dataset = _noting_dropped(dataset, kept, "incomplete")
        if self.outliers or self.impute or self.standardize or self.softmax is not None:
            from fastfs.depth.scoring import normalized

            # These steps would take depth for signal, and leave no counts to normalise.
            dataset = normalized(dataset, "auto", resources.resolved())
        if self.outliers is not None:
            dataset = self._without_outliers(dataset, run_options)
        if self.impute is not None:
            model = given(method=self.impute, factors=int_or_word(self.factors))
            imputer = prepare.Impute(**model, random_state=self.seed, **resources.keywords())
            dataset = imputer.fit_transform(dataset)
        if self.standardize:
            dataset = prepare.Standardize(**run_options).fit_transform(dataset)
        if self.softmax is not None:
            dataset = prepare.Softmax(self.softmax, **run_options).fit_transform(dataset)
        return dataset

    def _without_outliers(self, dataset: "Dataset", run_options: dict[str, Any]) -> Any:
        rule = given(method=self.outliers, threshold=self.outlier_threshold, **run_options)
        if self.outlier_action == "drop":
            kept = prepare.drop_outlying(dataset, **rule, **given(max_share=self.max_share))
            return _noting_dropped(dataset, kept, "outlying")
        outliers = prepare.Outliers(**rule, **given(action=self.outlier_action)).fit(dataset)
        terminal.note(
            f"{_ACTIONS[outliers.action]} {counted(outliers.counts_.sum(), 'outlying value')}, in "
            f"{counted((outliers.counts_ > 0).sum(), 'feature')} and "
            f"{counted((outliers.sample_counts_ > 0).sum(), 'sample')}."
        )
        return outliers.transform(dataset)


@dataclass(frozen=True, kw_only=True)
class PoolingOptions:
    """Multiple imputation, for a command that ranks."""

    imputations: int | None = _option(
        "M", "Impute M times, and pool the tests by Rubin's rules.", min=2
    )
    preparation: PreparationOptions

    def __post_init__(self) -> None:
        if self.imputations and self.preparation.impute:
            raise InputError("--imputations draws the missing values itself: leave out --impute.")

    def rank(self, dataset: "Dataset", label: str | None, **options: Any) -> Any:
        """`fastfs.rank`, or with --imputations its pooled form."""
        if not self.imputations:
            return fastfs.rank(dataset, label, **options)
        for name in options.keys() & {"bins", "binning", "p_values", "client"}:
            raise InputError(f"--imputations does not go with {flag(name)}.")
        model = given(factors=int_or_word(self.preparation.factors), seed=self.preparation.seed)
        return prepare.rank_imputed(
            dataset, label, imputations=self.imputations, **model, **options
        )


def _noting_dropped(before: "Dataset", after: "Dataset", kind: str) -> "Dataset":
    import numpy as np

    assert after.rows is not None
    rows = np.arange(before.shape[0]) if before.rows is None else before.rows
    dropped = before.sample_names[~np.isin(rows, after.rows)]
    names = f": {listing(dropped, 5)}" if len(dropped) else ""
    terminal.note(f"Left out {counted(len(dropped), f'{kind} sample')}{names}.")
    return after

"""`fastfs evaluate`."""

from pathlib import Path
from typing import Literal

import fastfs
from fastfs.cli import terminal
from fastfs.cli.options.common import (
    ComparisonOptions,
    OutputOptions,
    option,
    output_option,
    split_commas,
)
from fastfs.cli.options.data import DataOptions
from fastfs.cli.options.methods import LearnerOptions, MethodOptions
from fastfs.cli.options.plot import PictureOptions
from fastfs.errors import InputError

_USUAL_KS = (1, 2, 5, 10, 20, 50)


def evaluate(
    data: DataOptions,
    comparison: ComparisonOptions,
    method: MethodOptions,
    learner: LearnerOptions,
    output: OutputOptions,
    picture: PictureOptions,
    ks: str | None = option("1,2,5", "The numbers of features, usually up to 50; or auto."),
    repeats: int = option("N", "Draw the folds this often.", 1),
    tune: bool = option("", "Find tuned_error, in an inner loop.", True),
    frequency: Path | None = output_option(
        "FILE", "Write how often each feature was chosen at the best k."
    ),
) -> None:
    """Estimate the error for each number of features, selecting anew inside every fold."""
    from fastfs.design.covariates import column_names

    output.check(*data.inputs)
    second = output.second(frequency, "--frequency", *data.inputs)
    picture.check(*data.inputs)
    options, per_sample = learner.keywords(), learner.per_sample()
    selector = method.build({}, {n: options.get(n) for n in ("estimator", "scoring", "seed")})
    options["random_state"] = options.pop("seed", None)
    options |= {"repeats": repeats, "tune": tune, **per_sample, **comparison.keywords()}
    options |= data.resources.keywords()
    with data.open(*column_names(method.batch, **per_sample)) as dataset:
        sizes = _sizes(ks) or [k for k in _USUAL_KS if k <= dataset.shape[1]]
        result = fastfs.evaluate(dataset, data.label, selector, ks=sizes, **options)
    output.emit(result.to_frame(), f"{method.name()}: {result.measure} by number of features")
    caveat = f"best_k is {result.best_k:,}. biased_error shows what selecting first would claim."
    terminal.note(result.advice, caveat, *result.notes)
    if frequency is not None:
        second.write(result.chosen_features().to_frame())
    picture.draw(result.plot)


def _sizes(ks: str | None) -> list[int] | Literal["auto"]:
    if ks == "auto":
        return "auto"
    try:
        return [int(k) for k in split_commas(ks) or ()]
    except ValueError:
        raise InputError(
            f"--ks takes whole numbers such as 5,20,100, or auto, not {ks!r}."
        ) from None

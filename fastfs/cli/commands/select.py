"""`fastfs select`."""

from typing import TYPE_CHECKING, Any

import fastfs
from fastfs.cli import terminal
from fastfs.cli.options.common import (
    TERMINAL_ROWS,
    ClusterOptions,
    ComparisonOptions,
    OutputOptions,
    check_destination,
    given,
    option,
)
from fastfs.cli.options.data import DataOptions
from fastfs.cli.options.methods import LearnerOptions, MethodOptions
from fastfs.errors import InputError, counted

if TYPE_CHECKING:
    import pandas as pd

    from fastfs.data.dataset import Dataset

_REPORTS = ("interactions", "relevance")
_ON_CLUSTER = ("filter", "highly_variable")


def select(
    data: DataOptions,
    comparison: ComparisonOptions,
    method: MethodOptions,
    learner: LearnerOptions,
    output: OutputOptions,
    resources: ClusterOptions,
    k: int | None = option("--k -k N", "Features to keep; usually 10."),
    matrix: bool = option(
        "--matrix", "Write the kept features' values, as -o FILE.h5ad does, not a list.", False
    ),
    top: int | None = option("N", "interactions: pairs to list."),
    alpha: float | None = option("X", "lasso: the penalty, in place of -k. relevance: the level."),
    exact: bool | None = option("--exact/--no-exact", "relevance: the rows are a truth table."),
    weights: str | None = option("COLUMN", "A weight for each sample."),
) -> None:
    """Choose a subset of features, and write their names or the reduced matrix.

    Also, --method interactions lists the best pairs, and --method relevance labels up to 12
    features as strong, weak or irrelevant.
    """
    from fastfs.data.scale import COUNTS
    from fastfs.depth.sizes import with_totals
    from fastfs.design.covariates import column_names
    from fastfs.engine.resources import Resources

    name, run_options = method.name(*_REPORTS), data.resources.keywords()
    if resources.scheduler is not None and name not in _ON_CLUSTER:
        raise InputError(f"--scheduler goes only with --method {' or '.join(_ON_CLUSTER)}.")
    store = output.output if output.output and output.output.suffix.lower() == ".h5ad" else None
    if store and name not in _REPORTS:
        check_destination(store, *data.inputs)
    else:
        output.check(*data.inputs)
    options = (
        given(k=k, top=top, alpha=alpha, exact=exact) | comparison.keywords() | learner.keywords()
    )
    offered = dict(run_options)
    if data.preparation.impute is not None:  # The imputation has a use for --seed, if nothing else.
        offered["seed"] = options.pop("seed", None)
    per_sample = learner.per_sample() | given(sample_weight=weights)
    if name in _REPORTS:
        function = getattr(fastfs, name)
        keywords = method.keywords(
            function, options | per_sample | given(matrix=matrix or None), offered
        )
        with data.open(data.label) as dataset:
            terminal.note(*dataset.notes)
            _report(function(dataset.unscaled(), data.label, **keywords), output)
        return

    selector = method.build(options, offered)
    for argument in per_sample:
        if not selector._takes(argument):
            flag = "weights" if argument == "sample_weight" else argument
            raise InputError(f"--{flag} does not go with --method {method.method}.")
    columns = column_names(method.batch, **per_sample)
    with resources.connect() as scanning, data.open(*columns, resources=resources) as dataset:
        dataset = dataset.unscaled()
        selector.set_params(**given(client=scanning.get("client")))
        terminal.note(*selector.fit(dataset, data.label, **per_sample).notes_)
        title = f"{name}: kept {len(selector.order_):,} of {counted(dataset.shape[1], 'feature')}"
        if not len(selector.order_):
            if store or matrix:
                raise InputError("No feature passed, so there is no matrix. Loosen the rule.")
            terminal.note("No feature passed: the data is too noisy, or the rule too strict.")
        if store:
            if dataset.scale == COUNTS:  # The kept genes alone would not show a sample's depth.
                dataset = with_totals(dataset, Resources.of(**scanning))[0]
            fastfs.convert(
                dataset.take_features(selector.order_), store, y=data.label, **run_options
            )
            terminal.note(f"{title}. Wrote {store}.")
        else:
            kept = _kept(selector, dataset)
            table = _values(dataset, selector.order_, data) if matrix else kept
            output.emit(table, title, view=kept)
            if not matrix and getattr(selector, "positive_", None) is not None:
                terminal.note(f"The positive group is {str(selector.positive_)!r}.")


def _report(result: Any, output: OutputOptions) -> None:
    if result.ndim == 1:
        output.emit(result.to_frame())
    else:
        output.emit(result, "The best pairs", view=result.head(TERMINAL_ROWS))


def _kept(selector: Any, dataset: "Dataset") -> "pd.DataFrame":
    import pandas as pd

    order = selector.order_
    names = pd.Index(dataset.feature_names[order], name="feature")
    return pd.DataFrame({"position": order, **selector.details()}, names)


def _values(dataset: "Dataset", features: Any, data: DataOptions) -> "pd.DataFrame":
    """Samples × features after the label, which is a table that fastfs reads back."""
    import numpy as np

    from fastfs.data.categorical_features import decoded
    from fastfs.data.labels import label_values

    kept, label = np.sort(features), data.label or dataset.label
    purpose = "write this matrix as a table (-o FILE.h5ad needs less)"
    data.resources.resolved().require(16 * dataset.shape[0] * len(kept), purpose)
    table = decoded(dataset.take_features(kept)).reset_index(drop=True)
    labels = [] if label is None else [(label, label_values(label, dataset))]
    for heading, values in (*labels, ("sample", dataset.sample_names)):
        while heading in table:  # A vocabulary has the words "sample" and "label" too.
            heading += "_"
        table.insert(0, heading, np.asarray(values))
    return table

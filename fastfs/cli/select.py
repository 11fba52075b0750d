"""`fastfs select`."""

import inspect
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fastfs
from fastfs.cli import terminal
from fastfs.cli.data_options import DataOptions
from fastfs.cli.methods import LearnerOptions, MethodOptions
from fastfs.cli.options import (
    TERMINAL_ROWS,
    ComparisonOptions,
    OutputOptions,
    check_destination,
    given,
)
from fastfs.errors import InputError, counted

if TYPE_CHECKING:
    import pandas as pd

    from fastfs.data.dataset import Dataset

_REPORTS = ("interactions", "relevance")
_WRAPPERS = ("sequential", "exhaustive")


def select(
    data: DataOptions,
    comparison: ComparisonOptions,
    method: MethodOptions,
    learner: LearnerOptions,
    output: OutputOptions,
    k: Annotated[
        int | None, typer.Option("--k", "-k", metavar="N", help="Features to keep; usually 10.")
    ] = None,
    matrix: Annotated[
        bool,
        typer.Option(
            "--matrix", help="Write the kept features' values, as -o FILE.h5ad does, not a list."
        ),
    ] = False,
    top: Annotated[
        int | None, typer.Option(metavar="N", help="interactions: pairs to list.")
    ] = None,
    alpha: Annotated[
        float | None, typer.Option(metavar="P", help="relevance: the significance level.")
    ] = None,
) -> None:
    """Choose a subset of features, and write their names or the reduced matrix.

    Also, --method interactions lists the best pairs, and --method relevance labels up to 12
    features as strong, weak or irrelevant.
    """
    name, running = method.name(*_REPORTS), data.resources.keywords()
    store = output.output if output.output and output.output.suffix.lower() == ".h5ad" else None
    if store and name not in _REPORTS:
        check_destination(store, *data.inputs)
    else:
        output.check(*data.inputs)
    compared = learner.comparison(comparison) if name in _WRAPPERS else comparison.keywords()
    options = given(k=k, top=top, alpha=alpha) | compared | learner.keywords()
    groups = given(groups=learner.groups)
    if name in _REPORTS:
        function = getattr(fastfs, name)
        keywords = method.keywords(
            function, options | groups | given(matrix=matrix or None), running
        )
        with data.open() as dataset:
            _report(function(dataset, data.label, **keywords), output)
        return

    selector = method.selector(options, running)
    if groups and "groups" not in inspect.signature(selector.fit).parameters:
        raise InputError(f"--groups does not go with --method {method.method}.")
    with data.open(learner.groups) as dataset:
        selector.fit(dataset, data.label, **groups)
        title = f"{name}: kept {len(selector.order_):,} of {counted(dataset.shape[1], 'feature')}"
        if not len(selector.order_):
            if store or matrix:
                raise InputError("No feature passed, so there is no matrix. Loosen the rule.")
            terminal.note("No feature passed: the data is too noisy, or the rule too strict.")
        if store:
            fastfs.convert(dataset.take_features(selector.order_), store, y=data.label, **running)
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
    import pandas as pd

    from fastfs.data.blocks import to_dense
    from fastfs.engine.resources import Resources

    kept, label = np.sort(features), str(data.label or dataset.label)
    purpose = "write this matrix as a table (-o FILE.h5ad needs less)"
    Resources.of(memory=data.resources.memory).require(16 * dataset.shape[0] * len(kept), purpose)
    table = pd.DataFrame(to_dense(dataset.read(kept)), columns=dataset.feature_names[kept])
    for heading, values in ((label, dataset.annotation(label)), ("sample", dataset.sample_names)):
        while heading in table:  # A vocabulary has the words "sample" and "label" too.
            heading += "_"
        table.insert(0, heading, np.asarray(values))
    return table

"""`fastfs select`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fastfs
from fastfs.cli import terminal
from fastfs.cli.options.common import (
    TERMINAL_ROWS,
    ClusterOptions,
    ComparisonOptions,
    OutputOptions,
    ResourceOptions,
    check_destination,
    given,
    int_or_word,
    option,
    refuse,
)
from fastfs.cli.options.data import DataOptions
from fastfs.cli.options.methods import LearnerOptions, MethodOptions
from fastfs.errors import InputError, counted, listing, warn

if TYPE_CHECKING:
    import pandas as pd

    from fastfs._utils.types import Array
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
    k: str | None = option("--k -k N", "Features to keep, usually 10; or auto, to cross-validate."),
    using: Path | None = option("LIST", "Write the values of this saved list's features, by name."),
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
    from fastfs.design.covariates import column_names

    name, offered = method.name(*_REPORTS), data.resources.keywords()
    if resources.scheduler is not None and name not in _ON_CLUSTER:
        raise InputError(f"--scheduler goes only with --method {' or '.join(_ON_CLUSTER)}.")
    store = output.output if output.output and output.output.suffix.lower() == ".h5ad" else None
    if store and name not in _REPORTS:
        check_destination(store, using, *data.inputs)
    else:
        output.check(using, *data.inputs)
    options = (
        given(k=int_or_word(k), top=top, alpha=alpha, exact=exact)
        | comparison.keywords()
        | learner.keywords()
    )
    if data.preparation.impute is not None:  # The imputation has a use for --seed, if nothing else.
        offered["seed"] = options.pop("seed", None)
    per_sample = learner.per_sample() | given(sample_weight=weights)
    if using is not None:
        asked = options | per_sample | given(**vars(method) | {"method": None})
        rule = "does not go with --using, which chooses nothing anew"
        refuse([*asked, *["method"] * (name != "filter")], rule)
        with data.open(resources=resources) as dataset:
            _apply(using, dataset.unscaled(), data, output, store)
        return
    if name in _REPORTS:
        function = getattr(fastfs, name)
        keywords = method.keywords(
            function, options | per_sample | given(matrix=matrix or None), offered
        )
        with data.open(data.label) as dataset:
            terminal.note(*dataset.notes)
            found = function(dataset.unscaled(), data.label, **keywords)
        if name == "relevance":
            output.emit(found.to_frame())
        else:
            output.emit(found, "The best pairs", view=found.head(TERMINAL_ROWS))
        return

    selector = method.build(options, offered)
    if k == "auto" and "cv" in options:  # Under stable, it went to the resampled method.
        selector.set_params(cv=options["cv"])
    has_folds = k == "auto" or hasattr(getattr(selector, "selector", selector), "estimator")
    for argument in [*per_sample, *["cv"] * ("cv" in options and not has_folds)]:
        if not selector._takes(argument):
            unless = ", but for --k auto" if argument in ("groups", "cv") else ""
            refuse([argument], f"does not go with --method {method.method}{unless}")
    with data.open(*column_names(method.batch, **per_sample), resources=resources) as dataset:
        dataset = dataset.unscaled()
        selector.set_params(**given(client=resources.resolved().client))
        terminal.note(*selector.fit(dataset, data.label, **per_sample).notes_)
        title = f"{name}: kept {len(selector.order_):,} of {counted(dataset.shape[1], 'feature')}"
        if not len(selector.order_):
            if store or (matrix and k != "auto"):
                raise InputError("No feature passed, so there is no matrix. Loosen the rule.")
            terminal.note("No feature passed: the data is too noisy, or the rule too strict.")
        if store:
            _store(dataset, selector.get_support(indices=True), store, data, resources)
            terminal.note(f"{title}. Wrote {store}.")
        else:
            table = kept = _kept(selector, dataset)
            if matrix:
                table = _labelled(_table(dataset, selector.order_, data), dataset, data)
            output.emit(table, title, view=kept)
            if not matrix and getattr(selector, "positive_", None) is not None:
                terminal.note(f"The positive group is {str(selector.positive_)!r}.")


def _kept(selector: Any, dataset: "Dataset") -> "pd.DataFrame":
    import pandas as pd

    order = selector.order_
    names = pd.Index(dataset.feature_names[order], name="feature")
    return pd.DataFrame({"position": order, **selector.details()}, names)


def _apply(
    saved: Path, dataset: "Dataset", data: DataOptions, output: OutputOptions, store: Path | None
) -> None:
    """Write the values of a list's features, in one order whatever that of the data."""
    from fastfs.data.categorical_features import with_categorical, without_named
    from fastfs.data.scale import WORDS
    from fastfs.io.metadata.feature_lists import read_feature_list

    dataset = without_named(dataset, dataset.annotation_names)  # Coding may have lost their text.
    features = Counter(dataset.feature_names)
    # The reader may have taken a listed column for an annotation, or for the samples' names.
    known = {*features, *dataset.annotation_names, *filter(None, [dataset.names_heading])}
    listed = read_feature_list(saved, known)
    names, lacking = [n for n in listed if n in known], [n for n in listed if n not in known]
    if not names:
        raise InputError(
            f"{dataset.origin} has none of the features of {saved}, such as {listing(listed, 3)}. "
            f"Its own are {listing(dataset.feature_names, 3)}."
        )
    if repeated := [name for name in names if features[name] > 1]:
        raise InputError(
            f"{dataset.origin} has several features called {listing(repeated)}, and {saved} cannot "
            "tell them apart. Give them names of their own, such as ids with --feature-names."
        )
    if lacking:
        zeros = dataset.scale == WORDS and data.words.min_df is None
        warn(
            f"{dataset.origin} lacks {len(lacking):,} of the {len(listed):,} features of {saved}, "
            f"which {'have counts of 0' if zeros else 'were left out'}: "
            f"{listing(lacking, len(lacking))}."
        )
        if zeros:
            dataset, names = _with_absent_words(dataset, names, lacking), listed
    title = f"Took {counted(len(names), 'feature')} of {saved}"
    others = _other_columns(dataset, [n for n in names if n not in features and n in known])
    if store:
        if others.shape[1]:
            dataset = with_categorical(dataset.with_annotations(others), others, verbatim=True)
        _store(dataset, dataset.feature_indices(names), store, data, data.resources)
        terminal.note(f"{title}. Wrote {store}.")
        return
    table = _table(dataset, dataset.feature_indices([n for n in names if n not in others]), data)
    table = _labelled(table.join(others)[names], dataset, data)
    output.emit(table, title, view=table.head(TERMINAL_ROWS))


def _other_columns(dataset: "Dataset", names: list[str]) -> "pd.DataFrame":
    """Annotations, or the column of the samples' names."""
    from fastfs.io.metadata.column_types import annotation_frame

    table = dataset.samples.reset_index(drop=True)
    if dataset.names_heading in names:  # Typed as any column that is not headed like an id.
        typed = annotation_frame([("values", list(dataset.sample_names))], dataset.origin)
        table[dataset.names_heading] = typed["values"]
    return table[names]


def _with_absent_words(dataset: "Dataset", present: list[str], absent: list[str]) -> "Dataset":
    from scipy import sparse

    from fastfs.data.dataset import Dataset
    from fastfs.data.matrix import in_memory

    counts = sparse.csr_array(dataset.read(present))
    counts.resize(dataset.shape[0], len(present) + len(absent))
    return Dataset(
        in_memory(counts),
        feature_names=present + absent,
        sample_names=dataset.sample_names,
        samples=dataset.samples,
        label=dataset.label,
        scale=dataset.scale,
        origin=dataset.origin,
    )


def _store(
    dataset: "Dataset",
    features: "Array",
    store: Path,
    data: DataOptions,
    resources: ResourceOptions,
) -> None:
    """Write the features in the order given."""
    from fastfs.data.scale import COUNTS
    from fastfs.data.views import select_features
    from fastfs.depth.sizes import with_totals

    if dataset.scale == COUNTS:  # The kept genes alone would not show a sample's depth.
        dataset = with_totals(dataset, resources.resolved())[0]
    kept, order = dataset.take_features(features), features.argsort().argsort()
    if (features[1:] < features[:-1]).any():
        moved = kept.with_matrix(select_features(kept.matrix, order))
        moved = moved.with_names(kept.feature_names[order], None)
        kept = moved.with_features(kept.features.iloc[order].reset_index(drop=True))
    fastfs.convert(kept, store, y=data.label, **data.resources.keywords())


def _table(dataset: "Dataset", features: "Array", data: DataOptions) -> "pd.DataFrame":
    """Samples × features, in the data's own order."""
    import pandas as pd

    from fastfs.data.categorical_features import decoded

    if not len(features):
        return pd.DataFrame(index=range(dataset.shape[0]))
    purpose = "write this matrix as a table (-o FILE.h5ad needs less)"
    data.resources.resolved().require(16 * dataset.shape[0] * len(features), purpose)
    return decoded(dataset.take_features(features)).reset_index(drop=True)


def _labelled(table: "pd.DataFrame", dataset: "Dataset", data: DataOptions) -> "pd.DataFrame":
    """With the samples' names and the label first, it is a table that fastfs reads back."""
    import numpy as np

    from fastfs.data.labels import label_values

    label = data.label or dataset.label
    labels = [] if label is None else [(label, label_values(label, dataset))]
    for heading, values in (*labels, ("sample", dataset.sample_names)):
        while heading in table:  # A vocabulary has the words "sample" and "label" too.
            heading += "_"
        table.insert(0, heading, np.asarray(values))
    return table

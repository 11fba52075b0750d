"""`fastfs extract`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import fastfs
from fastfs.cli import terminal
from fastfs.cli.options.common import (
    SEED,
    TERMINAL_ROWS,
    OutputOptions,
    given,
    option,
    output_option,
)
from fastfs.cli.options.data import DataOptions
from fastfs.cli.options.plot import PictureOptions
from fastfs.errors import InputError, counted, unknown

if TYPE_CHECKING:
    import pandas as pd

_method = partial(option, section="Method")

_EXTRACTORS = {
    "pca": "PCA",
    "ica": "ICA",
    "lda": "LDA",
    "mmc": "MMC",
    "orthogonal_centroid": "OrthogonalCentroid",
}


def extract(
    data: DataOptions,
    output: OutputOptions,
    picture: PictureOptions,
    method: str = _method(
        "NAME", "pca or ica; with a label lda, mmc or orthogonal_centroid.", "pca"
    ),
    n_components: int | None = _method(
        "N", "By default 2 for pca and ica, else as the classes allow.", min=1
    ),
    shrinkage: float | None = _method("X", "For lda, from 0 to 1; by default estimated."),
    components: Path | None = output_option("FILE", "Write each feature's weights."),
    seed: int | None = SEED,
) -> None:
    """Project the samples onto a few components, and write a row for each sample."""
    from fastfs.depth.scoring import normalized
    from fastfs.ranking.scale_advice import advice_on_raw_counts

    name = method.lower().replace("-", "_")
    if name not in _EXTRACTORS:
        raise unknown("method", method, _EXTRACTORS)
    if shrinkage is not None and name != "lda":
        raise InputError("--shrinkage needs --method lda.")
    output.check(*data.inputs)
    second = output.second(components, "--components", *data.inputs)
    picture.check(*data.inputs)

    import pandas as pd

    with data.open(data.label) as dataset:
        dataset = normalized(dataset, "auto", data.resources.resolved())
        label = data.label or dataset.label
        if name in ("pca", "ica"):
            n_components = n_components or min(2, dataset.shape[1])
        elif label is None:
            raise InputError(f"--method {method} separates classes: name them with --label.")
        options = given(shrinkage=shrinkage, random_state=seed if name == "ica" else None)
        kind = getattr(fastfs.extract, _EXTRACTORS[name])
        extractor = kind(n_components, **options, **data.resources.keywords())
        table = _projected(dataset, label, extractor)
        advice = advice_on_raw_counts(dataset, data.resources.resolved().memory)
        terminal.note(*dataset.notes, *advice)
    columns = list(extractor.get_feature_names_out())
    output.emit(
        table, f"{kind.__name__} of {counted(len(table), 'sample')}", view=table[:TERMINAL_ROWS]
    )
    if name == "pca":
        shares = ", ".join(f"{share:.1%}" for share in extractor.explained_variance_ratio_[:10])
        terminal.note(f"Share of the variance in the leading components: {shares}.")
    elif name != "ica":
        terminal.note("These samples chose the projection, so new ones will separate less well.")
    if components is not None:
        features = pd.Index(dataset.feature_names, name="feature")
        second.write(pd.DataFrame(extractor.components_.T, features, columns))
    classes = None if label is None else table.iloc[:, 0]
    picture.draw(lambda ax: fastfs.plots.projection(table[columns], classes, ax=ax))


def _projected(dataset: "fastfs.Dataset", label: str | None, extractor: Any) -> "pd.DataFrame":
    """Each sample's label, if there is one, and its components."""
    from fastfs.data.labels import label_values

    labels = None if label is None else label_values(label, dataset)
    table = extractor.set_output(transform="pandas").fit_transform(dataset, labels)
    table.index = dataset.samples.index
    if labels is not None:
        table.insert(0, f"{label}_label" if label in ("sample", *table) else label, list(labels))
    return table

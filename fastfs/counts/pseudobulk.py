"""Summing the cells or runs of each donor, and carrying the design over to the sums."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastfs._utils.types import Array, Label
from fastfs.data.blocks import frozen
from fastfs.data.categories import Categories
from fastfs.data.dataset import Dataset
from fastfs.data.per_sample import per_sample
from fastfs.design.arguments import DesignArguments
from fastfs.design.covariates import named_covariates, unwrap
from fastfs.design.design import Design
from fastfs.design.target import read_labels
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, counted, listing
from fastfs.prepare.aggregation import combine_samples, group_keys, key_names, side_by_side

if TYPE_CHECKING:
    import pandas as pd

#: A donor may have been sampled at so many times or doses, on average.
_MOST_VALUES = 40


@dataclass(frozen=True)
class Study:
    """Counts, with everything that goes with their samples."""

    dataset: Dataset
    arguments: DesignArguments
    #: A method, "" for the test's own, or a size for each sample.
    normalize: str | Array
    #: The annotations that name the donors, if the samples are sums.
    donors: tuple[str, ...] = ()
    within: str | None = None
    #: The values of `within` of which every sum had too few cells.
    emptied: tuple[Label, ...] = ()

    def of_samples(self, mask: Array) -> Self:
        sizes = self.normalize if isinstance(self.normalize, str) else self.normalize[mask]
        return replace(self, dataset=self.dataset.take_samples(mask), normalize=sizes)


def pseudobulk(
    study: Study, replicate: Any, within: Any, min_cells: int, resources: Resources
) -> Study:
    """Sum the samples that share a donor, every term and a value of `within`, in one scan."""
    dataset, arguments, columns = study.dataset, study.arguments, dict[str, Any]()
    named = [name for name in arguments.annotations if isinstance(name, str)]

    def annotate(values: Any, name: str) -> str:
        """Make an annotation of an argument, so that it follows the samples."""
        while not isinstance(values, str) and (name in columns or name in named):
            name += "_"
        name = values if isinstance(values, str) else name
        columns[name] = per_sample(values, dataset, name)
        return name

    if arguments.formula is None:
        labels, name = read_labels(dataset, arguments.y)
        tested = [name if isinstance(arguments.y, str) else annotate(labels, name)]
        columns[tested[0]] = labels
        arguments = replace(arguments, y=tested[0])
    else:
        tested = arguments.tested_term.annotations
        for name in arguments.formula.annotations:
            annotate(name, name)
    covariates = []
    for spelled, values in named_covariates(arguments.covariates, dataset).items():
        wrapper, name = ("", spelled) if spelled in dataset.annotation_names else unwrap(spelled)
        name = annotate(name if values is spelled else values, name)
        covariates.append(f"{wrapper}({name})" if wrapper else name)
    pairs = None if arguments.pairs is None else annotate(arguments.pairs, "pairs")
    arguments = replace(arguments, covariates={name: name for name in covariates}, pairs=pairs)
    if within is not None:
        within = annotate(within, str(getattr(within, "name", None) or "within"))
    keys = {} if replicate is None else group_keys(replicate, dataset, "replicate")
    by_name = key_names(replicate)
    donors = tuple(annotate(n if n in by_name else values, str(n)) for n, values in keys.items())
    dataset = dataset.with_annotations(frame := side_by_side(columns))
    arguments = replace(arguments, replicate={name: name for name in donors} or None)
    study = Study(dataset, arguments, study.normalize, donors, within)
    if not donors:
        return study

    by = list(dict.fromkeys([*[within] * (within is not None), *donors, *tested]))
    by += _varying(frame, by)
    sums, groups = combine_samples(study.dataset, by, "sum", resources, counts=True)
    used, sizes = groups >= 0, study.normalize
    sizes = sizes if isinstance(sizes, str) else np.bincount(groups[used], sizes[used])
    cells = np.bincount(groups[used])
    summed = f"{counted(int(used.sum()), 'sample')} into {len(cells):,} by {', '.join(by)}"
    sums.notes += (f"Summed {summed}.",)
    few = cells < min_cells
    if few.all():
        raise InputError(f"No sum has min_cells={min_cells} cells: the most is {cells.max():,}.")
    if few.any():
        sums.notes += (
            f"Left out {counted(int(few.sum()), 'sum')} of fewer than {min_cells} cells: "
            f"{listing(sums.sample_names[few], 5)}.",
        )
    if within is not None:
        parts = Categories.of(sums.annotation(within), within)
        emptied = np.setdiff1d(parts.codes[few], parts.codes[~few])
        study = replace(study, emptied=tuple(parts.levels[code] for code in emptied))
    return replace(study, dataset=sums, normalize=sizes).of_samples(~few)


def with_fixed_donors(design: Design, why: str) -> Design:
    """For DESeq2's model, which has no random intercept. `why` says why fastfs chose it."""
    if design.donors is None or design.model is None:
        return design
    donors, fixed = design.donors.factor, design.donors.fixed
    if fixed is None:
        start, other = (f"{why} ", "leave out the shallow samples") if why else ("", "use voom")
        raise InputError(
            f"{start}DESeq2's model has no random intercept, and the samples of each {donors.name} "
            "are not independent in this comparison. Leave out the terms that vary within a donor, "
            "so that each has one sum, test one time or tissue at a time with within= "
            f"(--within), or {other}."
        )
    model = replace(fixed, rows=frozen(design.model.rows[fixed.rows]))
    adjusted = donors.describe(np.flatnonzero(design.target.codes >= 0))
    return replace(design, model=model, donors=None, adjustments=(*design.adjustments, adjusted))


def _varying(frame: "pd.DataFrame", by: list[str]) -> list[str]:
    """The further terms in which samples differ. A measurement of each cell would leave no sums."""
    groups = frame.groupby(by, observed=True)
    values = groups.nunique(dropna=False)
    varying = [name for name in values if values[name].max() > 1]
    if many := [name for name in varying if values[name].mean() > _MOST_VALUES]:
        raise InputError(
            f"{listing(many)} varies among the samples that share {listing(by)}, as a measurement "
            "of each cell does, so they cannot be summed. Leave it out of the model."
        )
    return varying

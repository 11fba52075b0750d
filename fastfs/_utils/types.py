"""Type names shared by the whole package."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client


class Shaped(Protocol):
    """An array, a sparse matrix, a data frame, an AnnData, an HDF5 dataset or a `Dataset`."""

    @property
    def shape(self) -> tuple[int, ...]: ...


Array: TypeAlias = NDArray[Any]
#: A NumPy array with any strides, or a SciPy CSR or CSC array without duplicate entries.
Block: TypeAlias = Any
#: Values per feature, by column name.
Columns: TypeAlias = dict[str, Array]
FilePath: TypeAlias = str | PathLike[str]
#: Samples × features, in any form that `fastfs.open` takes.
Data: TypeAlias = Shaped | FilePath | Sequence[Any]
Frame: TypeAlias = "pd.DataFrame"
#: An annotation of each sample or feature. pandas holds categories, and integers with gaps.
Annotation: TypeAlias = "Array | pd.Series | pd.api.extensions.ExtensionArray"
#: The names of the samples or of the features, in any form that has a length.
Names: TypeAlias = "Sequence[Hashable] | Array | pd.Index"
#: Some samples or features: a name or a position, or a list, slice or mask of them.
Selection: TypeAlias = "ArrayLike | slice | Collection[Hashable] | pd.Series"
#: One of a label's classes.
Label: TypeAlias = Hashable
#: A value for each sample, by position or by name, or the name of a sample annotation.
PerSample: TypeAlias = "str | ArrayLike | Sequence[Label] | Mapping[str, Label] | pd.Series"
Covariates: TypeAlias = "PerSample | Mapping[str, PerSample] | pd.DataFrame"
#: Arithmetic on the classes as text, or their weights; or several of those, to be tested jointly.
Contrasts: TypeAlias = str | Mapping[Any, float] | Sequence[str | Mapping[Any, float]]
#: A score's name, or a function of X and y that gives scores, or scores and p-values.
Score: TypeAlias = str | Callable[..., object]
#: Where a call runs: on a Dask cluster, or with None on this machine.
Cluster: TypeAlias = "Client | None"
TargetKind: TypeAlias = Literal["auto", "classes", "continuous"]
Bins: TypeAlias = int | Literal["auto"]
PValues: TypeAlias = Literal["calibrated", "textbook"]
Binning: TypeAlias = Literal["quantile", "width"]
FeatureCount: TypeAlias = int | Literal["all", "auto"]

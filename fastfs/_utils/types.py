"""Type names shared by the whole package."""

from os import PathLike
from typing import Any, Literal, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: A NumPy array with any strides, or a SciPy CSR or CSC array without duplicate entries.
Block: TypeAlias = Any
#: Values per feature, by column name.
Columns: TypeAlias = dict[str, Array]
FilePath: TypeAlias = str | PathLike[str]
TargetKind: TypeAlias = Literal["auto", "classes", "continuous"]
Bins: TypeAlias = int | Literal["auto"]
PValues: TypeAlias = Literal["calibrated", "textbook"]
Binning: TypeAlias = Literal["quantile", "width"]
FeatureCount: TypeAlias = int | Literal["all"]

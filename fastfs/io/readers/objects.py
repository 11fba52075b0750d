"""Objects in memory, read with the options of `fastfs.open`."""

from typing import Any

from fastfs._utils.types import Frame
from fastfs.data.dataset import Dataset
from fastfs.data.foreign import is_pandas
from fastfs.io.objects.frames import as_pandas
from fastfs.io.objects.opening import from_object
from fastfs.io.readers.options import ReadOptions, transposed_dataset
from fastfs.io.tables.orientation import from_table
from fastfs.io.tables.typed_tables import frame_table


def read_object(source: Any, request: ReadOptions) -> Dataset:
    source = as_pandas(source)
    names_columns = isinstance(request.feature_names, str) or isinstance(request.sample_names, str)
    if is_pandas(source, "DataFrame") and (names_columns or _has_text(source)):
        return from_table(frame_table(source, request, "the DataFrame"), request)
    request.refuse_named_part()
    dataset = from_object(source, key=request.key)
    return transposed_dataset(dataset) if request.features_in == "rows" else dataset


def _has_text(frame: Frame) -> bool:
    return any(dtype.kind not in "biuf" for dtype in frame.dtypes)

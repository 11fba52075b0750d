"""What a reader is asked for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastfs.data.dataset import Dataset
from fastfs.data.views import Transposed
from fastfs.errors import InputError


@dataclass(frozen=True)
class Request:
    """The arguments of `fastfs.open` that concern a reader."""

    path: Path
    key: str | None = None
    features_in: str | None = None
    encoding: str | None = None
    #: Sequences of names, or the name of the column or array of the file that holds them.
    feature_names: Any = None
    sample_names: Any = None
    #: The names that the sample sheet could be joined on, in folded case.
    sheet_names: frozenset[str] = frozenset()

    @property
    def origin(self) -> str:
        return str(self.path)

    def refuse_named_part(self, *options: str) -> None:
        """For a source with no column or array that these options could name."""
        for option in options or ("feature_names", "sample_names"):
            if isinstance(given := getattr(self, option), str):
                raise InputError(
                    f"{option}={given!r} names no part of this source. Give a sequence of names, "
                    "or set features_in if it is a column that names the other axis."
                )


def flipped(dataset: Dataset) -> Dataset:
    """Samples for features and features for samples. The annotations no longer apply."""
    if dataset.rows is not None:
        raise InputError("A view of some samples cannot be turned round with features_in.")
    return Dataset(
        Transposed(dataset.matrix),
        feature_names=dataset.given_sample_names,
        sample_names=dataset.given_feature_names,
        origin=dataset.origin,
        on_close=dataset.close,
    )

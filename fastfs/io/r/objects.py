"""The objects of an R file, as rdata parses them, each part converted only when it is asked for.

rdata's own conversion takes a whole file, and fails on the functions and environments that lie
beside the data in Bioconductor's objects.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array
from fastfs.errors import InputError, optional_import
from fastfs.io.damage import reading
from fastfs.io.readers.streams import checked_encoding, open_bytes

#: The bits with which R marks the encoding of a string.
_LATIN1, _UTF8 = 1 << 2, 1 << 3


@dataclass
class RObject:
    #: An object of rdata's parser, or None for NULL.
    node: Any
    #: Of text that has no mark of its own.
    encoding: str

    def _at(self, node: Any) -> "RObject":
        return replace(self, node=node and (node.referenced_object or node))

    def _pairs(self, node: Any) -> Iterator[tuple[str, "RObject"]]:
        while node is not None and node.info.type.name == "LIST":
            if node.tag:
                yield str(self._text(self._at(node.tag).node.value)), self._at(node.value[0])
            node = node.value[1]

    def _text(self, node: Any) -> str | None:
        flags = node.info.gp
        encoding = "utf-8" if flags & _UTF8 else "latin-1" if flags & _LATIN1 else self.encoding
        return None if node.value is None else node.value.decode(encoding, "backslashreplace")

    @property
    def type(self) -> str:
        """R's internal type: "INT", "REAL", "LGL", "STR", "VEC" for a list, "S4", "ENV"..."""
        return "NILVALUE" if self.node is None else str(self.node.info.type.name)

    @cached_property
    def attributes(self) -> dict[str, "RObject"]:
        """The slots of an S4 object are among them."""
        return dict(self._pairs(self.node and self.node.attributes))

    def __getitem__(self, attribute: str) -> "RObject":
        """An attribute or a slot. One that is absent is NULL, as in R."""
        return self.attributes.get(attribute, self._at(None))

    @property
    def classes(self) -> list[str]:
        return self["class"].names or []

    @cached_property
    def members(self) -> list[tuple[str, "RObject"]]:
        """What a list or an environment holds. A member without a name has its number."""
        if self.type == "VEC":
            names = self["names"].names or [""] * len(self.node.value)
            items = enumerate(zip(names, self.node.value, strict=True), 1)
            return [(name or str(number), self._at(node)) for number, (name, node) in items]
        if self.type == "ENV":
            buckets = [self.node.value.frame, *(self.node.value.hash_table.value or ())]
            return [pair for bucket in buckets for pair in self._pairs(bucket)]
        if self.type == "S4":  # A list of S4Vectors, or a class that extends list.
            slots = (slot for slot in ("listData", ".Data") if slot in self.attributes)
            members = self[next(slots, "")].members
            names = self["names"].names or [name for name, _ in members]
            return [(name, member) for name, (_, member) in zip(names, members, strict=False)]
        return list(self._pairs(self.node))

    def member(self, name: str) -> "RObject":
        return dict(self.members).get(name, self._at(None))

    @property
    def is_numeric(self) -> bool:
        return self.type in ("INT", "REAL", "LGL")

    @property
    def values(self) -> Array:
        """The cells of a vector. Missing text is None, and missing integers are masked."""
        if self.type == "STR":
            return np.array([self._text(cell) for cell in self.node.value], object)
        return self.node.value if self.is_numeric else np.empty(0)

    @property
    def numbers(self) -> Array:
        """The cells with NaN for NA. Integers stay so if none is missing."""
        values = self.values
        if np.ma.is_masked(values):
            return np.ma.filled(values.astype(float), np.nan)
        if self.type == "REAL" and (missing := np.isnan(values)).any():
            return np.where(missing, np.nan, values)  # R's is a NaN that makes NumPy warn.
        return np.asarray(values)

    @property
    def names(self) -> list[str] | None:
        """A vector as names. None if it is NULL or empty."""
        return ["NA" if cell is None else str(cell) for cell in self.values.tolist()] or None


def load(path: Path, encoding: str | None) -> RObject:
    """The one object of an .rds file, or those of an .RData file as its members."""
    parser = optional_import("rdata", "formats").parser
    with reading(path, "an R file"), open_bytes(path) as file:
        data = file.read()
    wrapped = {b"wrap_list": parser.DEFAULT_ALTREP_MAP[b"wrap_real"]}  # Since R 4.3.
    try:
        parsed = parser.parse_data(
            data,
            extension=".rda" if data[:2] == b"RD" else ".rds",
            altrep_constructor_dict={**parser.DEFAULT_ALTREP_MAP, **wrapped},
        )
    except Exception as error:  # Its errors do not tell what it lacks from what the file does.
        raise InputError(
            f"The package rdata cannot read {path} ({repr(error)[:200]}). If R loads the file, "
            "save the matrix and its annotations by themselves, as with "
            'saveRDS(counts(x), "counts.rds") and write.csv(colData(x), "samples.csv").'
        ) from error
    return RObject(parsed.object, checked_encoding(encoding))


def descendants(value: RObject, name: str = "") -> Iterator[tuple[str, RObject]]:
    """The members of nested lists, named as in R: "alon$x". A data frame is not taken apart."""
    if value.type in ("VEC", "LIST") and not {"data.frame", "DGEList", "EList"} & {*value.classes}:
        for key, member in value.members:
            yield from descendants(member, f"{name}${key}" if name else key)
    else:
        yield name, value

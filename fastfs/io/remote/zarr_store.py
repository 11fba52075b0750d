"""A Zarr store at a URL. zarr's own would not retry, check ranges, or keep a signed query."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any

from zarr.abc.store import Store

from fastfs.errors import InputError
from fastfs.io.damage import damaged_error
from fastfs.io.remote.url import NotFoundError, RefusedError, Url
from fastfs.io.stores.detection import ZARR_METADATA

_METADATA = (*ZARR_METADATA, ".zattrs", ".zmetadata")


class UrlStore(Store):
    supports_writes = supports_deletes = supports_partial_writes = False
    supports_listing = True

    def __init__(self, url: Url) -> None:
        super().__init__(read_only=True)
        self.url = url
        #: The arrays that must have every chunk, each with the one key that it may lack.
        self.complete: dict[str, str] = {}
        self._metadata: dict[str, bytes | None] = {}
        self._listed: set[str] = set()
        if url.is_http:
            self._listed = self._consolidated()

    def __repr__(self) -> str:
        return str(self.url)

    def __eq__(self, other: object) -> bool:
        return self is other

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_metadata": {}}

    def _consolidated(self) -> set[str]:
        """The keys of the metadata. Their consolidated values may be stale, and are not used."""
        if root := self.read("zarr.json"):
            nodes = (json.loads(root).get("consolidated_metadata") or {}).get("metadata", ())
            return {f"{path}/zarr.json" for path in nodes}
        return set(json.loads(self.read(".zmetadata") or "{}").get("metadata", ()))

    def read(self, key: str, part: Any = None) -> bytes | None:
        """A key's bytes, or a part of them. None if it is missing."""
        if key.rpartition("/")[2] not in _METADATA:
            return self._chunk(key, part)
        if key not in self._metadata:
            try:
                self._metadata[key] = (self.url / key).get()[0]
            except RefusedError as error:  # A bucket that may not be listed denies what it lacks.
                hides = self.url.is_http and key not in self._listed
                if not (hides or isinstance(error, NotFoundError)):
                    raise
                self._metadata[key] = None
        return self._metadata[key]

    def _chunk(self, key: str, part: Any) -> bytes | None:
        url = self.url / key
        try:
            if part is None:
                return url.get()[0]
            if hasattr(part, "end"):
                return url.get(range(part.start, part.end))[0]
            size = url.version().size
            start = part.offset if hasattr(part, "offset") else max(size - part.suffix, 0)
            return url.get(range(start, size))[0]
        except NotFoundError:
            if any(key.startswith(path) and key != last for path, last in self.complete.items()):
                raise damaged_error(str(self.url), f"its chunk {key} is missing") from None
            return None

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        data = await asyncio.to_thread(self.read, key, byte_range)
        return None if data is None else prototype.buffer.from_bytes(data)

    async def exists(self, key: str) -> bool:
        return await asyncio.to_thread(self.read, key) is not None

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        if not self.url.is_http:
            names = await asyncio.to_thread((self.url / prefix).names)
        elif self._listed:
            folder = f"{prefix}/".lstrip("/")
            below = (key.removeprefix(folder) for key in self._listed if key.startswith(folder))
            names = sorted({key.partition("/")[0] for key in below if "/" in key})
        else:
            raise InputError(
                f"Cannot read {self.url}: HTTP cannot list what a Zarr store holds. Run "
                "zarr.consolidate_metadata on it, or give its s3:// or gs:// address."
            )
        for name in names:
            yield name

    def _unused(self, *_: object) -> Any:
        raise NotImplementedError

    set = delete = list = list_prefix = get_partial_values = set_partial_values = _unused

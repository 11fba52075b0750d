"""`Url`: requests that are retried, and failures that give away no secret."""

import os
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

from fastfs._utils.urls import without_secrets
from fastfs.errors import InputError, listing, optional_import

Result = TypeVar("Result")

#: The seconds before each new attempt.
WAITS: tuple[float, ...] = (0.2, 0.5, 1, 2, 4)
#: A server that is silent for so many seconds has dropped the connection.
_SILENCE = 60
#: What the stores behind fsspec call the things that change when a file is written.
_MARKS = ("ETag", "etag", "generation", "mtime", "LastModified", "last_modified", "created")
_SMALL_FILE = 1 << 14
_NO_RANGES = "its server does not send parts of files (ranges). Download it first."
_DENIED = (
    "access is denied. Check the credentials, and that a signed link has not expired. For a "
    'public bucket, set storage_options (--storage-options) to {"anon": true}.'
)


class RefusedError(InputError):
    """The server has answered, and asking again would change nothing."""


class NotFoundError(RefusedError):
    """There is no such file."""


class Version(NamedTuple):
    """What changes when a file is written."""

    size: int
    marks: tuple[object, ...]


class Url:
    """An address with its `storage_options`. It pickles with its secrets, and prints without."""

    def __init__(self, address: str, options: Mapping[str, Any] | None = None) -> None:
        self._address, self._options = address, dict(options or {})
        self.is_http = address.lower().startswith(("http://", "https://"))
        #: The file system of each process: that of a parent hangs in a forked child.
        self._systems: dict[int, Any] = {}

    def __repr__(self) -> str:
        return without_secrets(self._address)

    def __reduce__(self) -> tuple[object, ...]:
        return Url, (self._address, self._options)

    def __truediv__(self, key: str) -> "Url":
        folder, mark, query = self._address.partition("?")
        key = quote(key) if self.is_http else key
        below = Url(f"{folder.rstrip('/')}/{key}{mark}{query}", self._options)
        below._systems = self._systems
        return below

    def get(self, span: range | None = None) -> tuple[bytes, Version | None]:
        """The file, or those of some bytes that it has. HTTP also tells of which version."""
        if self.is_http:
            return self._retried(lambda system, path: self._get_http(system, path, span))
        start, end = (span.start, span.stop) if span else (0, None)
        data = self._retried(lambda system, path: system.cat_file(path, start=start, end=end))
        if span and len(data) > len(span):
            raise self._refusal(_NO_RANGES)
        return data, None

    def version(self) -> Version:
        if self.is_http:  # A link that is signed for GET is refused a HEAD.
            version = self.get(range(_SMALL_FILE))[1]
            assert version is not None
            return version

        def ask(system: Any, path: str) -> Version:
            system.invalidate_cache(path)
            info = system.info(path)
            if info["type"] == "directory":
                raise FileNotFoundError
            return Version(info["size"], tuple(map(info.get, _MARKS)))

        return self._retried(ask)

    def names(self) -> list[str]:
        """What a folder holds. HTTP cannot tell."""

        def ask(system: Any, path: str) -> list[str]:
            system.invalidate_cache(path)
            paths = {each.strip("/") for each in system.ls(path, detail=False)}
            return sorted(each.rpartition("/")[2] for each in paths - {path.strip("/")})

        return self._retried(ask)

    def _get_http(self, system: Any, path: str, span: range | None) -> tuple[bytes, Version]:
        """fsspec would take any answer for the range: the whole file, or a part of a newer one."""
        versions = []

        async def check(response: Any) -> None:  # Before the body is read.
            with_range, size = response.headers.get("Content-Range", ""), response.content_length
            if response.status == 416:
                raise self._refusal("it is empty, or was truncated after it was opened.")
            response.raise_for_status()
            if span and with_range.startswith(f"bytes {span.start}-") and with_range[-1] != "*":
                size = int(with_range.rpartition("/")[2])
            elif span and (
                response.status != 200 or span.start or (size or span.stop) >= span.stop
            ):
                response.close()
                raise self._refusal(_NO_RANGES)
            marks = tuple(map(response.headers.get, ("ETag", "Last-Modified")))
            versions.append(Version(size or 0, marks))

        headers = {**system.kwargs.get("headers", {}), "Accept-Encoding": "identity"}
        data = system.cat_file(
            quote(path, safe="%/:=&?~#+!$,;'@()*[]"),
            start=span and span.start,
            end=span and span.stop,
            headers=headers,
            raise_for_status=check,
        )
        if span and len(data) != min(span.stop, versions[0].size) - span.start:
            raise EOFError
        return data, versions[0]

    def _system(self) -> Any:
        if os.getpid() not in self._systems:
            fsspec, options = optional_import("fsspec", "remote"), self._options
            if self.is_http:  # Quoting a signed link anew would spoil its signature.
                aiohttp = optional_import("aiohttp", "remote")
                patience = aiohttp.ClientTimeout(sock_connect=_SILENCE, sock_read=_SILENCE)
                client = {"timeout": patience, **options.get("client_kwargs", {})}
                options = {**options, "encoded": True, "client_kwargs": client}
            try:
                fsspec.get_filesystem_class(self._address.partition(":")[0].lower())
            except (ImportError, ValueError) as error:  # It names the scheme, or its package.
                raise InputError(f"Cannot read {self}: {error}.") from None
            self._systems[os.getpid()] = fsspec.url_to_fs(self._address, **options)[0]
        return self._systems[os.getpid()]

    def _retried(self, request: Callable[[Any, str], Result]) -> Result:
        """Libraries quote addresses and keys, so nothing of their errors is kept but the kind."""
        for wait in (*WAITS, None):
            try:
                system = self._system()
                return request(system, system._strip_protocol(self._address))
            except InputError:
                raise
            except Exception as error:
                failure = self._failure(error)
            if isinstance(failure, RefusedError) or wait is None:
                break
            time.sleep(wait)
        raise failure  # Outside the handler, or the library's error would be chained to it.

    def _failure(self, error: Exception) -> InputError:
        kind, status = type(error).__name__, getattr(error, "status", None) or 0
        if isinstance(error, FileNotFoundError | NotADirectoryError) or status == 404:
            return NotFoundError(f"Cannot read {self}: there is no such file.")
        if isinstance(error, PermissionError) or status in (401, 403) or "Credential" in kind:
            return self._refusal(_DENIED)
        if isinstance(error, TypeError | ValueError):
            options = f" and the storage_options {listing(self._options)}" * bool(self._options)
            return self._refusal(f"the request cannot be made ({kind}). Check the URL{options}.")
        if 400 <= status < 500 and status not in (408, 429):
            return self._refusal(f"its server answers with HTTP status {status}.")
        return InputError(
            f"Cannot read {self}: the connection failed {len(WAITS) + 1} times "
            f"({f'HTTP status {status}' if status >= 400 else kind})."
        )

    def _refusal(self, cause: str) -> RefusedError:
        return RefusedError(f"Cannot read {self}: {cause}")

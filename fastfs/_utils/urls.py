"""Telling URLs from paths, and showing them without their secrets."""

import re
from typing import TypeGuard

STORES_ONLY = (
    "only data in HDF5 (h5ad, loom and the like) or in an unzipped Zarr store is read from a URL. "
    "Download it first."
)
# `Path` leaves one slash of the two. A scheme of one letter is a drive of Windows.
_SCHEME = r"(?:[a-zA-Z][\w+-]+:{1,2})+/"
# A password may hold any character, so all before an @ goes, unless the colon is that of a port.
_LOGIN = r"(:/+)(?:[^/:@?]*:(?!\d+/)[^@]*@)?(?:[^/?]*@)?"
# From the last letters of the scheme, to the quotes and stops of the sentence.
_IN_TEXT = r"""[a-zA-Z]\w:/[^\s?@]*[?@]\S*[^\s'".,:)]"""


def is_url(source: object) -> TypeGuard[str]:
    return isinstance(source, str) and bool(re.match(_SCHEME + "/", source))


def looks_remote(source: object) -> bool:
    """Whether this is a URL, or a `Path` that was made of one."""
    return bool(re.match(_SCHEME, str(source).replace("\\", "/")))


def without_secrets(source: object) -> str:
    """A URL without its user, password and query, which may hold a signature. A path as it is."""
    if not looks_remote(source):
        return str(source)
    return re.split("[?#]", re.sub(_LOGIN, r"\1", str(source).replace("\\", "/")))[0]


def hiding_secrets(message: str) -> str:
    """Text in which any URL with a login or a query is shown without them."""
    return re.sub(_IN_TEXT, lambda found: without_secrets(found[0]), message)

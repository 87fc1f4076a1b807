"""Recognises our own exports: they may be overwritten, and must not be mined.

Mining one would bring back what was forgotten since, under new ids.
"""

import os
import zlib
from contextlib import suppress

from mempalace.core import platform
from mempalace.core.errors import PalaceError

EXPORT_HEAD = 200  # bytes at a file's start in which an export is recognised
EXPORT_MARK = "<!-- Exported by mempalace. -->"
GZIP_FRAMING = 16 + zlib.MAX_WBITS  # as zlib's `wbits`
_RAW_HEAD = 4096  # bytes to read, enough to decompress `EXPORT_HEAD`


def is_export(data: bytes) -> bool:
    """True if these bytes are the start of one of our exports."""
    head = data[:EXPORT_HEAD]
    return EXPORT_MARK.encode() in head or head.startswith(b'{"type": "mempalace-export"')


def is_replaceable(path: str) -> bool:
    """True if an export may be written here: the file is missing, empty or an earlier export."""
    if not os.path.isfile(path):
        return not os.path.lexists(path)
    with open(path, "rb") as file:
        head = file.read(_RAW_HEAD)
    with suppress(zlib.error):
        head = zlib.decompressobj(GZIP_FRAMING).decompress(head, EXPORT_HEAD) or head
    return not head or is_export(head)


def require_replaceable(path: str) -> None:
    """Raise an error if exporting to this path would overwrite some other file."""
    if not is_replaceable(platform.realpath(path)):
        raise PalaceError(f"{path} exists, and is no export of mempalace's; name a new file.")

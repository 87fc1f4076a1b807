"""Recognises the files that we exported: they may be overwritten, and must not be mined."""

from __future__ import annotations

import os
import zlib
from contextlib import suppress

from mempalace.core import platform
from mempalace.core.errors import PalaceError

EXPORT_HEAD = 200  # bytes
EXPORT_MARK = "<!-- Exported by mempalace. -->"
GZIP_FRAMING = 16 + zlib.MAX_WBITS  # as zlib's `wbits`
_HEAD = 4096


def is_export(data: bytes) -> bool:
    """Mining one would bring back what was forgotten since, under new ids."""
    head = data[:EXPORT_HEAD]
    return EXPORT_MARK.encode() in head or head.startswith(b'{"type": "mempalace-export"')


def is_replaceable(path: str) -> bool:
    """There is no such file, or it is empty, or an earlier export."""
    if not os.path.isfile(path):
        return not os.path.lexists(path)
    with open(path, "rb") as file:
        head = file.read(_HEAD)
    with suppress(zlib.error):
        head = zlib.decompressobj(GZIP_FRAMING).decompress(head, EXPORT_HEAD) or head
    return not head or is_export(head)


def require_replaceable(path: str) -> None:
    if not is_replaceable(platform.realpath(path)):
        raise PalaceError(f"{path} exists, and is no export of mempalace's; name a new file.")

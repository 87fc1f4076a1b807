"""Finds the JSON files in a zip as it was downloaded, without unpacking anything to disk."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from mempalace.core import limits
from mempalace.core.errors import UnreadableError
from mempalace.core.wording import megabytes

MAGIC = b"PK\x03\x04"

# The other methods unpack a whole block at once, however large it turns out.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ENCRYPTED = 1


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise UnreadableError(f"The zip is damaged ({error}); download it again.") from None


def json_members(file: IO[bytes]) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(file) as archive:
        members = [
            member
            for member in sorted(archive.infolist(), key=lambda member: member.filename)
            if member.filename.endswith(".json") and not member.filename.startswith("__MACOSX/")
        ]
        _require_readable(members, file.seek(0, 2))
        for member in members:
            with archive.open(member) as opened:
                yield opened


def _require_readable(members: list[zipfile.ZipInfo], size: int) -> None:
    """zipfile stops at the size that a member declares, so that can be trusted."""
    unpacked = sum(member.file_size for member in members)
    most = min(limits.LARGEST_UNZIPPED, max(limits.LONGEST_RECORD, limits.TIGHTEST_ZIP * size))
    if unpacked > most:
        raise UnreadableError(
            f"The zip unpacks to {megabytes(unpacked)}, and the limit for one of its size is "
            f"{megabytes(most)}; if you trust it, unpack it and mine the folder."
        )
    for member in members:
        if member.flag_bits & _ENCRYPTED or member.compress_type not in _METHODS:
            raise UnreadableError(
                "The zip is encrypted or packed in an unusual way; unpack it and mine the folder."
            )
        if not 0 <= member.header_offset < size:
            raise zipfile.BadZipFile("a file lies outside it")

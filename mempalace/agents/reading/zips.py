"""Finds the JSON files in a zip as it was downloaded, without unpacking anything to disk."""

import os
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
_DEEPEST = 3  # zips within each other


@contextmanager
def reporting_damage() -> Iterator[None]:
    """Turn the errors of a damaged zip into an UnreadableError with advice."""
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeError) as error:
        raise UnreadableError(f"The zip is damaged ({error}); download it again.") from None


def json_members(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """Open each JSON file in a zip, and in zips within it, as OpenAI's privacy portal has."""
    size = file.seek(0, os.SEEK_END)
    most = min(limits.LARGEST_UNZIPPED, max(limits.LONGEST_RECORD, limits.TIGHTEST_ZIP * size))
    unpacked = 0

    def inside(file: IO[bytes], size: int, depth: int) -> Iterator[IO[bytes]]:
        """Open each JSON file in one zip and the zips within it. Raise if too much unpacks."""
        nonlocal unpacked
        with zipfile.ZipFile(file) as archive:
            members = [
                member
                for member in sorted(archive.infolist(), key=lambda member: member.filename)
                if member.filename.lower().endswith((".json", ".zip"))
                and not member.filename.startswith("__MACOSX/")
            ]
            # zipfile stops at the size that a member declares, so that can be trusted.
            unpacked += sum(member.file_size for member in members)
            _require_readable(members, size, unpacked, most)
            for member in members:
                with archive.open(member) as opened:
                    if member.filename.lower().endswith(".json"):
                        yield opened
                    elif depth < _DEEPEST and opened.read(len(MAGIC)) == MAGIC:
                        yield from inside(opened, member.file_size, depth + 1)

    return inside(file, size, 1)


def _require_readable(members: list[zipfile.ZipInfo], size: int, unpacked: int, most: int) -> None:
    """Raise if the zip unpacks to too much, is encrypted, or is packed unusually or wrongly."""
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

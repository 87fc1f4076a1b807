"""Follows a file that grows by lines, and notices when it was replaced instead."""

import os
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from mempalace.agents.contract import History, LineBatch
from mempalace.agents.records import split_records
from mempalace.conversation.cursor import SourceCursor
from mempalace.core import clock, limits, platform
from mempalace.core.files import change_signature
from mempalace.core.json_lines import Record, decode, read_line

# Bytes per transaction. More would compress little better, and keep a hook waiting for the lock.
BATCH = 1 << 21
_EDGE = 2048  # bytes
_TAIL_STEP = 1 << 16


def follow(history: History, stored: SourceCursor) -> Iterator[LineBatch]:
    """Yield a file's lines in batches, from the stored cursor on. The batches share one cursor."""
    with open(history.path, "rb", _TAIL_STEP) as file:
        cursor = _valid_cursor(file, os.fstat(file.fileno()), stored)
        while True:
            status, start = os.fstat(file.fileno()), cursor.offset
            history.modified = clock.modified(status)
            yield LineBatch(cursor, start, _read_lines(file, status, cursor), cursor.offset)
            if cursor.seen:
                return


def _valid_cursor(file: BinaryIO, status: os.stat_result, cursor: SourceCursor) -> SourceCursor:
    """Return the cursor, or one at the file's start if the bytes already read have changed."""
    is_intact = (
        status.st_size >= cursor.offset and _edges_checksum(file, cursor.offset) == cursor.edges
    )
    # An append is checked at its edges only. Anything else is rare enough to check in full.
    is_append = cursor.inode == str(status.st_ino) and status.st_size > cursor.offset
    if is_intact and (is_append or _checksum(file, cursor.offset) == cursor.checksum):
        return cursor
    return cursor.started_over()


def _read_lines(file: BinaryIO, status: os.stat_result, cursor: SourceCursor) -> list[bytes]:
    """Read a file's next batch of whole lines and advance the cursor, noting the file's end."""
    file.seek(cursor.offset)
    lines: list[bytes] = []
    end, is_last = cursor.offset + BATCH, False

    def consume(piece: bytes) -> None:
        """Advance the cursor's offset and checksum past bytes that were read."""
        cursor.offset += len(piece)
        cursor.checksum = zlib.crc32(piece, cursor.checksum)

    while cursor.offset < end and not is_last:
        before = cursor.offset, cursor.checksum
        line = read_line(file, consume)
        is_last = cursor.offset >= status.st_size or not line.endswith(b"\n")
        # A last line with no newline is half written, unless it is a whole JSON object.
        if line.endswith(b"\n") or isinstance(split_records(line)[-1].value, dict):
            lines.append(line)
        else:
            cursor.offset, cursor.checksum = before
    cursor.edges = _edges_checksum(file, cursor.offset)
    cursor.inode = str(status.st_ino)
    cursor.seen = change_signature(status) if is_last else ""
    return lines


def checksums(file: BinaryIO, offset: int) -> tuple[int, int]:
    """Checksum a file up to an offset, as a cursor does: in full, and only its two ends."""
    return _checksum(file, offset), _edges_checksum(file, offset)


def _edges_checksum(file: BinaryIO, offset: int) -> int:
    """Compute a checksum of just the first and the last bytes before an offset."""
    length = min(offset, _EDGE)
    head, tail = (platform.read_at(file.fileno(), length, start) for start in (0, offset - length))
    return zlib.crc32(head + tail)


def _checksum(file: BinaryIO, offset: int) -> int:
    """Compute a checksum of all the bytes before an offset."""
    checksum = 0
    for start in range(0, offset, BATCH):
        checksum = zlib.crc32(
            platform.read_at(file.fileno(), min(BATCH, offset - start), start), checksum
        )
    return checksum


def records_from_end(path: str) -> Iterator[Record]:
    """Yield a JSON Lines file's objects from the last one backwards, up to a limit of size."""
    with open(path, "rb") as file:
        position, partial, step = file.seek(0, os.SEEK_END), b"", _TAIL_STEP
        while position and step < limits.LONGEST_RECORD:
            start = file.seek(max(0, position - step))
            lines = (file.read(position - start) + partial).split(b"\n")
            partial = lines.pop(0) if start else b""
            position, step = start, step * 2
            for line in reversed(lines):
                if isinstance(value := decode(line), dict):
                    yield value

"""The masked bytes of every source, in compressed chunks."""

from __future__ import annotations

from collections.abc import Iterator

from mempalace.core.errors import GarbledError
from mempalace.core.hashing import digest
from mempalace.core.json_lines import split_lines
from mempalace.store.compression import ZSTD, compress, decompress
from mempalace.store.connection import Ledger


class Chunk:
    """The bytes for a range of a source, made ready before the write lock is taken."""

    def __init__(self, offset: int, stop: int, data: bytes, codec: str = ZSTD) -> None:
        self.offset = offset
        self.stop = stop
        self.digest = digest(data)
        self.codec = codec
        self.compressed = compress(data, codec)


def add(ledger: Ledger, source: int, chunk: Chunk) -> None:
    ledger.execute(
        "INSERT INTO archive (source, offset, stop, digest, codec, data) VALUES (?, ?, ?, ?, ?, ?)",
        (source, chunk.offset, chunk.stop, chunk.digest, chunk.codec, chunk.compressed),
    )


def replace(ledger: Ledger, row: int, chunk: Chunk) -> None:
    ledger.execute(
        "UPDATE archive SET offset = ?, stop = ?, digest = ?, codec = ?, data = ? WHERE id = ?",
        (chunk.offset, chunk.stop, chunk.digest, chunk.codec, chunk.compressed, row),
    )


def empty(ledger: Ledger, source: int) -> None:
    """Take all bytes out of a source's chunks, which keep their ranges."""
    for row, offset, stop in rows_at(ledger, source):
        if read(ledger, row):
            replace(ledger, row, Chunk(offset, stop, b""))


def read_if_there(ledger: Ledger, row: int) -> bytes | None:
    found = ledger.execute("SELECT data, codec FROM archive WHERE id = ?", (row,)).fetchone()
    return decompress(*found) if found else None


def drop_overlapping(ledger: Ledger, source: int, chunk: Chunk) -> None:
    query = "DELETE FROM archive WHERE source = ? AND offset < ? AND stop > ?"
    ledger.execute(query, (source, chunk.stop, chunk.offset))


def drop(ledger: Ledger, row: int) -> None:
    ledger.execute("DELETE FROM archive WHERE id = ?", (row,))


def read(ledger: Ledger, row: int) -> bytes:
    query = "SELECT data, codec FROM archive WHERE id = ?"
    return decompress(*ledger.execute(query, (row,)).fetchone())


def chunks(
    ledger: Ledger, source: int, first: int = 0, last: int = 2**62
) -> Iterator[tuple[int, int, bytes]]:
    """The offset, stop and bytes of each, in order, or of those that cover a range of offsets."""
    query = """SELECT offset, stop, data, codec FROM archive
               WHERE source = ? AND stop >= ? AND offset <= ? ORDER BY offset"""
    for offset, stop, data, codec in ledger.execute(query, (source, first, last)):
        yield offset, stop, decompress(data, codec)


def content(ledger: Ledger, source: int) -> Iterator[bytes]:
    return (data for _, _, data in chunks(ledger, source))


def lines(ledger: Ledger, source: int) -> Iterator[bytes]:
    return (line for data in content(ledger, source) for line in split_lines(data))


def listing(ledger: Ledger) -> list[tuple[int, int, str, int, bool]]:
    """Each chunk's row, source, path and offset, and whether it is Claude Code's; oldest first."""
    query = """SELECT a.id, s.id, s.path, a.offset, s.kind != 'translated' FROM archive a
               JOIN sources s ON s.id = a.source ORDER BY a.id"""
    return ledger.execute(query).fetchall()


def damaged(ledger: Ledger) -> dict[int, str]:
    """The row of each chunk that does not match its hash, and its source's path."""
    found = {}
    for row, expected, data, codec, path in ledger.execute(
        """SELECT a.id, a.digest, a.data, a.codec, s.path FROM archive a
           LEFT JOIN sources s ON s.id = a.source"""
    ):
        try:
            is_intact = digest(decompress(data, codec)) == expected
        except GarbledError:
            is_intact = False
        if not is_intact:
            found[row] = str(path)
    return found


def gaps(ledger: Ledger) -> list[tuple[int, str, int, int]]:
    """The source, path and range of all bytes that were read but are not in the archive."""
    return ledger.execute(
        """SELECT s.id, s.path, start, stop FROM sources s JOIN (
               SELECT source, lag(stop, 1, 0) OVER (PARTITION BY source ORDER BY offset) AS start,
                      offset AS stop FROM archive
               UNION ALL
               SELECT id, coalesce((SELECT max(stop) FROM archive WHERE source = sources.id), 0),
                      offset FROM sources
           ) ON source = s.id WHERE start < stop AND NOT s.has_known_gaps"""
    ).fetchall()


def accept_gaps(ledger: Ledger, source: int) -> None:
    """The gaps have been reported. If the file is still there, the next mine reads it anew."""
    ledger.execute("UPDATE sources SET replaced = 1, has_known_gaps = 1 WHERE id = ?", (source,))


def rows_at(
    ledger: Ledger, source: int, first: int = 0, last: int = 2**62
) -> list[tuple[int, int, int]]:
    """The row, offset and stop of each chunk that has an offset from `first` to `last`."""
    query = """SELECT id, offset, stop FROM archive WHERE source = :source AND offset <= :last
               AND offset >= coalesce((SELECT max(offset) FROM archive
                                       WHERE source = :source AND offset <= :first), 0)
               ORDER BY offset"""
    return ledger.execute(query, {"source": source, "first": first, "last": last}).fetchall()

"""Stores the masked bytes of every source, in compressed chunks."""

from collections.abc import Iterator
from typing import NamedTuple

from mempalace.core.hashing import digest
from mempalace.core.json_lines import split_lines
from mempalace.store.compression import ZSTD, compress, decompress
from mempalace.store.connection import Ledger


class Chunk:
    """The bytes for a range of a source, hashed and compressed before the write lock is taken."""

    def __init__(self, offset: int, stop: int, data: bytes, codec: str = ZSTD) -> None:
        self.offset = offset
        self.stop = stop
        self.digest = digest(data)
        self.codec = codec
        self.compressed = compress(data, codec, is_archive=True)


class ChunkRange(NamedTuple):
    """A stored chunk's row, and the range of its source that it covers."""

    row: int
    offset: int
    stop: int


def add(ledger: Ledger, source: int, chunk: Chunk) -> None:
    """Append a chunk to a source's archive."""
    ledger.execute(
        "INSERT INTO archive (source, offset, stop, digest, codec, data) VALUES (?, ?, ?, ?, ?, ?)",
        (source, chunk.offset, chunk.stop, chunk.digest, chunk.codec, chunk.compressed),
    )


def replace(ledger: Ledger, row: int, chunk: Chunk) -> None:
    """Overwrite the archive's chunk in this row."""
    ledger.execute(
        "UPDATE archive SET offset = ?, stop = ?, digest = ?, codec = ?, data = ? WHERE id = ?",
        (chunk.offset, chunk.stop, chunk.digest, chunk.codec, chunk.compressed, row),
    )


def empty(ledger: Ledger, source: int) -> None:
    """Erase a source's archived bytes, keeping its chunks' rows and byte ranges."""
    for row, offset, stop in rows_at(ledger, source):
        if read(ledger, row):
            replace(ledger, row, Chunk(offset, stop, b""))


def read_if_there(ledger: Ledger, row: int) -> bytes | None:
    """Read a chunk's bytes, or None if its row is gone."""
    found = ledger.execute("SELECT data, codec FROM archive WHERE id = ?", (row,)).fetchone()
    return decompress(*found) if found else None


def drop_overlapping(ledger: Ledger, source: int, chunk: Chunk) -> None:
    """Delete a source's archived chunks whose byte ranges overlap that of the given chunk."""
    query = "DELETE FROM archive WHERE source = ? AND offset < ? AND stop > ?"
    ledger.execute(query, (source, chunk.stop, chunk.offset))


def drop(ledger: Ledger, row: int) -> None:
    """Delete the chunk in this row."""
    ledger.execute("DELETE FROM archive WHERE id = ?", (row,))


def read(ledger: Ledger, row: int) -> bytes:
    """Read the bytes of the chunk in this row."""
    query = "SELECT data, codec FROM archive WHERE id = ?"
    return decompress(*ledger.execute(query, (row,)).fetchone())


def chunks(
    ledger: Ledger, source: int, first: int = 0, last: int = 2**62
) -> Iterator[tuple[int, int, bytes]]:
    """Yield the offset, stop and bytes of a source's chunks in order, or of those in a range."""
    query = """SELECT offset, stop, data, codec FROM archive
               WHERE source = ? AND stop >= ? AND offset <= ? ORDER BY offset"""
    for offset, stop, data, codec in ledger.execute(query, (source, first, last)):
        yield offset, stop, decompress(data, codec)


def content(ledger: Ledger, source: int) -> Iterator[bytes]:
    """Read a source's archived bytes, a chunk at a time."""
    return (data for _, _, data in chunks(ledger, source))


def lines(ledger: Ledger, source: int) -> Iterator[bytes]:
    """Read a source's archived lines, in order."""
    return (line for data in content(ledger, source) for line in split_lines(data))


def rows_at(ledger: Ledger, source: int, first: int = 0, last: int = 2**62) -> list[ChunkRange]:
    """List the chunks of a source that hold any offset from `first` to `last`."""
    query = """SELECT id, offset, stop FROM archive WHERE source = :source AND offset <= :last
               AND offset >= coalesce((SELECT max(offset) FROM archive
                                       WHERE source = :source AND offset <= :first), 0)
               ORDER BY offset"""
    rows = ledger.execute(query, {"source": source, "first": first, "last": last})
    return [ChunkRange(*row) for row in rows]

"""Surveys the whole archive, for `verify`, `repair` and masking: its chunks, damage and gaps."""

from typing import NamedTuple

from mempalace.core.errors import GarbledError
from mempalace.core.hashing import digest
from mempalace.store.compression import decompress
from mempalace.store.connection import Ledger


class ListedChunk(NamedTuple):
    """A stored chunk and its source. `is_native` is false if a translator made its records."""

    row: int
    source: int
    path: str
    offset: int
    is_native: bool


class Gap(NamedTuple):
    """A range of a source that was read, but is not in the archive."""

    source: int
    path: str
    start: int
    stop: int


def listing(ledger: Ledger) -> list[ListedChunk]:
    """List every chunk in the archive, oldest first, without its bytes."""
    query = """SELECT a.id, s.id, s.path, a.offset, s.kind != 'translated' FROM archive a
               JOIN sources s ON s.id = a.source ORDER BY a.id"""
    return [ListedChunk(*row) for row in ledger.execute(query)]


def damaged(ledger: Ledger) -> dict[int, str]:
    """Find the chunks that do not match their hash, and map each one's row to its source's path."""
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


def gaps(ledger: Ledger) -> list[Gap]:
    """Find the ranges of sources that were read but are not in the archive."""
    rows = ledger.execute(
        """SELECT s.id, s.path, start, stop FROM sources s JOIN (
               SELECT source, lag(stop, 1, 0) OVER (PARTITION BY source ORDER BY offset) AS start,
                      offset AS stop FROM archive
               UNION ALL
               SELECT id, coalesce((SELECT max(stop) FROM archive WHERE source = sources.id), 0),
                      offset FROM sources
           ) ON source = s.id WHERE start < stop AND NOT s.has_known_gaps"""
    )
    return [Gap(*row) for row in rows]


def accept_gaps(ledger: Ledger, source: int) -> None:
    """Record that a source's archive is known to lack parts, so the next mine rereads the file."""
    ledger.execute("UPDATE sources SET replaced = 1, has_known_gaps = 1 WHERE id = ?", (source,))

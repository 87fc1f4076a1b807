"""Merges the archive's chunks: each save compresses alone, and together they take less room."""

from __future__ import annotations

from typing import NamedTuple

from mempalace.forget import mentions
from mempalace.store import archive, shares
from mempalace.store.compression import ZLIB
from mempalace.store.connection import Ledger

_MERGED = 1 << 19  # bytes


# A hook wrote it, or the next one would fit in with it.
_IS_LOOSE = f"""(a.codec = '{ZLIB}' OR EXISTS (
    SELECT 1 FROM archive n WHERE n.source = a.source AND n.offset = a.stop AND n.id != a.id
    AND n.stop - a.offset <= {_MERGED}))"""


class _ChunkRange(NamedTuple):
    row: int
    offset: int
    stop: int


def merge_chunks(ledger: Ledger, saved_before: int) -> None:
    """For each source that has had no save since that time.

    A server replaces the chunks that came from it by their ranges, so those stay as they are.
    """
    query = f"""SELECT DISTINCT s.id FROM sources s JOIN archive a ON a.source = s.id
                WHERE s.saved < ? AND s.inode NOT LIKE 'pulled %' AND {_IS_LOOSE}"""
    for (source,) in ledger.execute(query, (saved_before,)).fetchall():
        merged_to = -1
        while True:
            with ledger.writing():
                # A purge goes through the chunks by their rows, and would miss one that moved.
                if mentions.last_purge(ledger) or not (run := _next_run(ledger, source, merged_to)):
                    break
                _merge(ledger, run)
            merged_to = run[-1].offset


def _next_run(ledger: Ledger, source: int, after: int) -> list[_ChunkRange]:
    query = f"""SELECT id, offset, stop FROM archive WHERE source = :source AND offset >= (
                    SELECT offset FROM archive a WHERE source = :source AND offset > :after
                    AND {_IS_LOOSE} ORDER BY offset LIMIT 1) ORDER BY offset"""
    run: list[_ChunkRange] = []
    for row in ledger.execute(query, {"source": source, "after": after}).fetchall():
        chunk = _ChunkRange(*row)
        if run and (chunk.offset != run[-1].stop or chunk.stop - run[0].offset > _MERGED):
            break
        run.append(chunk)
    return run


def _merge(ledger: Ledger, run: list[_ChunkRange]) -> None:
    """A server that has these bytes need not hear of it."""
    first, *others = run
    data = b"".join(archive.read(ledger, chunk.row) for chunk in run)
    with shares.unqueued(ledger):
        archive.replace(ledger, first.row, archive.Chunk(first.offset, run[-1].stop, data))
    for chunk in others:
        archive.drop(ledger, chunk.row)
    if any(shares.is_waiting(ledger, shares.CHUNK, str(chunk.row)) for chunk in others):
        shares.queue(ledger, shares.CHUNK, [str(first.row)])

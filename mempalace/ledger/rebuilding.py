"""Derives the ledger's indexes again, and packs it tighter."""

from __future__ import annotations

import struct
import zlib

from mempalace.hashing import digest
from mempalace.ledger import keywords, sources, vectors
from mempalace.ledger.connection import Ledger

_ROWS_AT_ONCE = 2000
_CHUNK = 1 << 19


def problems(ledger: Ledger) -> list[str]:
    """What SQLite finds wrong with the file."""
    return [row[0] for row in ledger.execute("PRAGMA integrity_check(5)") if row[0] != "ok"]


def keyword_index(ledger: Ledger) -> None:
    """Within the caller's transaction."""
    ledger.execute("INSERT INTO keywords (keywords) VALUES ('delete-all')")
    last = 0
    while rows := ledger.execute(
        f"""SELECT d.id, {keywords.INPUT}
           WHERE d.id > ? ORDER BY d.id LIMIT ?""",
        (last, _ROWS_AT_ONCE),
    ).fetchall():
        for row in rows:
            keywords.index(ledger, *row)
        last = rows[-1][0]


def vector_tables(ledger: Ledger) -> None:
    """Keep each block that is well formed, and queue every drawer that then has no vector."""
    ledger.execute("DELETE FROM embedded")
    ledger.execute("DELETE FROM pending WHERE drawer NOT IN (SELECT id FROM drawers)")
    ledger.execute("DELETE FROM pending WHERE space NOT IN (SELECT id FROM spaces)")
    ledger.execute(
        """DELETE FROM vector_blocks AS b WHERE NOT EXISTS (
               SELECT 1 FROM spaces s WHERE s.id = b.space AND length(drawers) = 2 * length(scales)
               AND length(drawers) % 8 = 0 AND length(codes) = length(drawers) / 8 * s.dimension)"""
    )
    for space in vectors.spaces(ledger):
        for block, _ in vectors.changed_blocks(ledger, space.id, -1):
            _register(ledger, space.id, block)
        vectors.cover(ledger, space.id, space.every_kind)
    vectors.disown_copies(ledger)


def _register(ledger: Ledger, space: int, block: int) -> None:
    (packed,) = ledger.execute(
        "SELECT drawers FROM vector_blocks WHERE id = ?", (block,)
    ).fetchone()
    rows = [(space, block, drawer) for (drawer,) in struct.iter_unpack("<q", packed)]
    query = "INSERT OR IGNORE INTO embedded SELECT ?, id, ? FROM drawers WHERE id = ?"
    if ledger.executemany(query, rows).rowcount != len(rows):
        ledger.execute("DELETE FROM embedded WHERE block = ?", (block,))
        ledger.execute("DELETE FROM vector_blocks WHERE id = ?", (block,))


def merge_small_chunks(ledger: Ledger) -> None:
    """Each save compresses alone. Together, a session's saves take far less room."""
    query = "SELECT source FROM archive GROUP BY source HAVING count(*) > 1"
    for (source,) in ledger.execute(query).fetchall():
        with ledger.writing():
            _merge(ledger, source)


def _merge(ledger: Ledger, source: int) -> None:
    run: list[int] = []
    data, start, end = b"", 0, 0
    query = "SELECT id, offset, stop FROM archive WHERE source = ? ORDER BY offset"
    for chunk, offset, stop in ledger.execute(query, (source,)).fetchall():
        piece = sources.chunk_bytes(ledger, chunk)
        if not run or offset != end or len(data) + len(piece) > _CHUNK:
            _replace(ledger, run, start, end, data)
            run, data, start = [], b"", offset
        run.append(chunk)
        data, end = data + piece, stop
    _replace(ledger, run, start, end, data)


def _replace(ledger: Ledger, chunks: list[int], start: int, stop: int, data: bytes) -> None:
    if len(chunks) > 1:
        packed = sources.Packed(start, stop, data)
        sources.replace_chunk(ledger, chunks[0], packed)
        ledger.execute("UPDATE archive SET stop = ? WHERE id = ?", (packed.stop, chunks[0]))
        ledger.executemany("DELETE FROM archive WHERE id = ?", [(each,) for each in chunks[1:]])


def damaged_chunks(ledger: Ledger) -> dict[int, str]:
    """Each row of the archive that does not match its hash, and its source's path."""
    damaged = {}
    for chunk, expected, data, path in ledger.execute(
        """SELECT a.id, a.digest, a.data, s.path FROM archive a
           LEFT JOIN sources s ON s.id = a.source"""
    ):
        try:
            is_intact = digest(zlib.decompress(data)) == expected
        except (zlib.error, TypeError):
            is_intact = False
        if not is_intact:
            damaged[chunk] = str(path)
    return damaged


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


def copy_to(ledger: Ledger, path: str) -> None:
    """A consistent copy, while others write, and with no free page."""
    ledger.execute("VACUUM INTO ?", (path,))

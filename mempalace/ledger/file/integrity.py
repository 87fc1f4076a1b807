"""Checks the ledger's file, copies it, and derives its indexes again."""

from __future__ import annotations

import struct

from mempalace.ledger.file.connection import Ledger
from mempalace.ledger.search import keywords, vectors

_ROWS_AT_ONCE = 2000


def problems(ledger: Ledger) -> list[str]:
    """What SQLite finds wrong with the file."""
    return [row[0] for row in ledger.execute("PRAGMA integrity_check(5)") if row[0] != "ok"]


def keyword_index(ledger: Ledger) -> None:
    """Within the caller's transaction."""
    keywords.clear(ledger)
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


def copy_to(ledger: Ledger, path: str) -> None:
    """A consistent copy, while others write, and with no free page."""
    ledger.execute("VACUUM INTO ?", (path,))

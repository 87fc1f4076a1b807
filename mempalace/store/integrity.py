"""Checks the ledger's file, copies it, and derives its indexes again."""

import sqlite3
import struct
from collections.abc import Iterator

from mempalace.conversation.messages import EMBEDDED_KINDS
from mempalace.core.wording import counted
from mempalace.store import keywords, vectors
from mempalace.store.connection import IN_LIST, Ledger, id_list, is_damage, sql_list

_ROWS_AT_ONCE = 2000
_SAMPLED_EVERY = 50


def problems(ledger: Ledger) -> list[str]:
    """List what SQLite's integrity check finds wrong with the file."""
    return [row[0] for row in ledger.execute("PRAGMA integrity_check(5)") if row[0] != "ok"]


def keyword_problem(ledger: Ledger) -> str | None:
    """Check the keyword index, and describe the first fault or return None.

    SQLite's check of the file passes over the inside of that index.
    """
    with ledger.snapshot():
        unmatched = "SELECT count(*) FROM {} WHERE id NOT IN (SELECT id FROM {})"
        if lacking := ledger.number(unmatched.format("drawers", "keywords_docsize")):
            return f"it lacks {counted(lacking, 'drawer')}"
        if extra := ledger.number(unmatched.format("keywords_docsize", "drawers")):
            return f"it has {counted(extra, 'drawer')} too many"
        row = ledger.execute("SELECT block FROM keywords_data WHERE id = 1").fetchone()
        if next(_numbers(row[0] if row else b""), 0) != ledger.number(
            "SELECT count(*) FROM drawers"
        ):
            return "its totals are wrong"
        try:
            ledger.execute("SELECT 1 FROM keywords LIMIT 0").fetchall()  # reads its settings
            ledger.execute("CREATE VIRTUAL TABLE temp.words USING fts5vocab (main, keywords, row)")
            try:
                return _word_problem(ledger)
            finally:
                ledger.execute("DROP TABLE temp.words")
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                return str(error)
            raise


def _word_problem(ledger: Ledger) -> str | None:
    """Count every word in the keyword index and look a sample up, and describe any fault.

    FTS5's own check would hold the write lock.
    """
    expected = sum(
        sum(_numbers(sizes)) for (sizes,) in ledger.execute("SELECT sz FROM keywords_docsize")
    )
    found, sample = 0, []
    for number, row in enumerate(ledger.execute("SELECT CAST(term AS BLOB), cnt FROM temp.words")):
        found += row[1]
        if number % _SAMPLED_EVERY == 0:
            sample.append(row)
    if found != expected:
        return f"it has {counted(found, 'word')} of {expected:,}"
    query = "SELECT cnt FROM temp.words WHERE term = CAST(? AS TEXT)"
    if any(ledger.number(query, word) != count for word, count in sample):
        return "some of its words cannot be looked up"
    return None


def _numbers(varints: bytes) -> Iterator[int]:
    """Decode a run of SQLite's variable-length integers."""
    value = 0
    for byte in varints:
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            yield value
            value = 0


def misfiled_vectors(ledger: Ledger) -> int:
    """Count the drawers whose vector is missing from its block, or is neither made nor queued."""
    lost = ledger.number(
        f"""SELECT count(*) FROM spaces s, drawers d
            WHERE NOT superseded AND (every_kind OR kind IN {sql_list(EMBEDDED_KINDS)})
            AND NOT EXISTS (SELECT 1 FROM embedded WHERE space = s.id AND drawer = d.id)
            AND NOT EXISTS (SELECT 1 FROM pending WHERE space = s.id AND drawer = d.id)"""
    )
    query = """SELECT group_concat(drawer), (SELECT drawers FROM vector_blocks WHERE id = block)
               FROM embedded GROUP BY block"""
    for claimed, packed in ledger.execute(query):
        whole = packed[: len(packed) // 8 * 8] if isinstance(packed, bytes) else b""
        held = {drawer for (drawer,) in struct.iter_unpack("<q", whole)}
        lost += len(set(map(int, claimed.split(","))) - held)
    return lost


def drop_blocks(ledger: Ledger, blocks: list[int]) -> None:
    """Delete these blocks of vectors. `rebuild_vector_tables` then queues their drawers."""
    ledger.execute(f"DELETE FROM embedded WHERE block {IN_LIST}", (id_list(blocks),))
    ledger.execute(f"DELETE FROM vector_blocks WHERE id {IN_LIST}", (id_list(blocks),))


def rebuild_keyword_index(ledger: Ledger) -> None:
    """Rebuild the keyword index from the drawers, in the caller's transaction."""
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


def rebuild_vector_tables(ledger: Ledger) -> None:
    """Delete damaged blocks of vectors, and queue each drawer without a vector for embedding."""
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
        vectors.queue_missing(ledger, space.id, space.every_kind)
    vectors.invalidate_caches(ledger)


def _register(ledger: Ledger, space: int, block: int) -> None:
    """Record which drawers a block has vectors for, or delete the block if any of them is wrong."""
    (packed,) = ledger.execute(
        "SELECT drawers FROM vector_blocks WHERE id = ?", (block,)
    ).fetchone()
    rows = [(space, block, drawer) for (drawer,) in struct.iter_unpack("<q", packed)]
    query = "INSERT OR IGNORE INTO embedded SELECT ?, id, ? FROM drawers WHERE id = ?"
    if ledger.executemany(query, rows).rowcount != len(rows):
        ledger.execute("DELETE FROM embedded WHERE block = ?", (block,))
        ledger.execute("DELETE FROM vector_blocks WHERE id = ?", (block,))


def copy_to(ledger: Ledger, path: str) -> None:
    """Write a consistent copy of the ledger with no free pages, even while others write."""
    ledger.execute("VACUUM INTO ?", (path,))

"""Checks the ledger's file, copies it, and derives its indexes again."""

import sqlite3
import struct
from collections.abc import Iterator

from mempalace.conversation.messages import EMBEDDED_KINDS, Kind
from mempalace.core.wording import counted
from mempalace.store import counts, keywords, vectors
from mempalace.store.connection import IN_LIST, Ledger, id_list, is_damage, sql_list

_ROWS_AT_ONCE = 2000
_SAMPLED_EVERY = 50
_SAMPLED_DRAWERS = 200


def problems(ledger: Ledger) -> list[str]:
    """List what SQLite's integrity check finds wrong with the file."""
    ledger.enlarge_cache()  # it looks each row up in every index
    return [row[0] for row in ledger.execute("PRAGMA integrity_check(5)") if row[0] != "ok"]


def keyword_problem(ledger: Ledger) -> str | None:
    """Check the keyword indexes, and describe the first fault or return None.

    SQLite's check of the file passes over their inside, and FTS5's own would hold the write lock.
    """
    with ledger.snapshot():
        try:
            if problem := _count_problem(ledger):
                return problem
            for table in keywords.TABLES:
                if problem := _word_problem(ledger, table):
                    return problem
            return _tool_traffic_problem(ledger)
        except sqlite3.DatabaseError as error:
            if is_damage(error):
                return str(error)
            raise


def _count_problem(ledger: Ledger) -> str | None:
    """Check that the keyword indexes have the right number of drawers, and describe any fault."""
    query = f"""SELECT count(*) FROM drawers
                WHERE kind != '{Kind.TOOL}' AND id NOT IN (SELECT id FROM keywords_docsize)"""
    if lacking := ledger.number(query):
        return f"it lacks {counted(lacking, 'drawer')}"
    query = "SELECT count(*) FROM keywords_docsize WHERE id NOT IN (SELECT id FROM drawers)"
    if extra := ledger.number(query):
        return f"it has {counted(extra, 'drawer')} too many"
    in_full = counts.in_full_index(ledger)
    found = [_totals(ledger, table)[0] for table in keywords.TABLES]
    return None if found == [in_full, counts.drawers(ledger) - in_full] else "its totals are wrong"


def _word_problem(ledger: Ledger, table: str) -> str | None:
    """Count every word in a keyword index and look a sample up, and describe any fault."""
    ledger.execute(f"SELECT 1 FROM {table} WHERE {table} MATCH '{keywords.NOTHING}'").fetchall()
    ledger.execute(f"CREATE VIRTUAL TABLE temp.words USING fts5vocab (main, {table}, row)")
    try:
        found, sample = 0, []
        query = "SELECT CAST(term AS BLOB), doc, cnt FROM temp.words"
        for number, (word, drawers, count) in enumerate(ledger.execute(query)):
            found += count or drawers
            if number % _SAMPLED_EVERY == 0:
                sample.append((word, drawers))
        expected = sum(_totals(ledger, table)[1:])
        # `tool_keywords` has a drawer's word once, while its total counts each repetition.
        if found > expected or (found < expected and table == "keywords"):
            return f"it has {counted(found, 'word')} of {expected:,}"
        query = "SELECT doc FROM temp.words WHERE term = CAST(? AS TEXT)"
        if any(ledger.number(query, word) != drawers for word, drawers in sample):
            return "some of its words cannot be looked up"
        return None
    finally:
        ledger.execute("DROP TABLE temp.words")


def _tool_traffic_problem(ledger: Ledger) -> str | None:
    """Search for a sample of the tool traffic by its own words, and describe any fault."""
    step = 1 + counts.drawers(ledger) // _SAMPLED_DRAWERS
    query = """SELECT id FROM drawers
               WHERE id % ? = 0 AND id NOT IN (SELECT id FROM keywords_docsize)"""
    sample = keywords.entries(ledger, [drawer for (drawer,) in ledger.execute(query, (step,))])
    is_whole = all(keywords.is_in_light_index(ledger, entry) for entry in sample)
    return None if is_whole else "some tool traffic cannot be found by its words"


def _totals(ledger: Ledger, table: str) -> list[int]:
    """Read how many drawers a keyword index claims to have, and how many words in each column."""
    row = ledger.execute(f"SELECT block FROM {table}_data WHERE id = 1").fetchone()
    return list(_numbers(row[0] if row else b"")) or [0]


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
    for first in range(0, ledger.number("SELECT max(id) FROM drawers") + 1, _ROWS_AT_ONCE):
        keywords.add(ledger, keywords.entries(ledger, range(first, first + _ROWS_AT_ONCE)))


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

"""Looks inside a palace."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from mempalace.store import archive, keywords, sources
from mempalace.store.compression import decompress
from mempalace.store.opening import open_for_reading
from mempalace.store.texts import drawer_texts


def query(palace, sql, *parameters):
    with open_for_reading(palace.path) as ledger:
        return ledger.execute(sql, parameters).fetchall()


def drawers_by_id(palace):
    """The text of every drawer."""
    with open_for_reading(palace.path) as ledger:
        names = dict(ledger.execute("SELECT id, name FROM drawers"))
        return {names[row]: text for row, text in drawer_texts(ledger, names).items()}


def said(palace, transcript, *roles):
    """The texts of a session's messages in these roles, by default its speech."""
    messages = palace.session(getattr(transcript, "session", transcript)).messages
    return [m.text for m in messages if m.role in (roles or ("user", "assistant"))]


def archived(palace, path):
    with open_for_reading(palace.path) as ledger:
        return b"".join(archive.content(ledger, sources.load_cursor(ledger, str(path)).id))


def contents(palace):
    """Everything that must not depend on when saves happened."""
    names = [name for (name,) in query(palace, "SELECT name FROM drawers ORDER BY name")]
    sessions = [palace.session(session.session_id) for session in palace.sessions()]
    return sessions, [palace.drawer(name) for name in names], keyword_index(palace)


def keyword_index(palace):
    with open_for_reading(palace.path) as ledger:
        found = []
        for table in keywords.TABLES:
            ledger.execute(f"CREATE VIRTUAL TABLE temp.v USING fts5vocab (main, {table}, instance)")
            found += ledger.execute(
                """SELECT term, coalesce(name, ''), coalesce(col, ''), coalesce(offset, 0)
                   FROM v LEFT JOIN drawers ON id = doc"""
            )
            ledger.execute("DROP TABLE temp.v")
        return sorted(found)


def assert_sound(palace):
    with closing(sqlite3.connect(Path(palace.path) / "palace.sqlite3", timeout=60)) as ledger:
        assert ledger.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert ledger.execute("PRAGMA foreign_key_check").fetchall() == []
        for table in keywords.TABLES:
            ledger.execute(f"INSERT INTO {table} ({table}) VALUES ('integrity-check')")
        unused = "SELECT id FROM blocks EXCEPT SELECT block FROM spans"
        assert ledger.execute(unused).fetchall() == []


def every_byte(palace):
    """All that the product wrote, in lower case, with the archive, blocks and index unpacked."""
    files = [path.read_bytes() for path in Path(palace.config.home).rglob("*") if path.is_file()]
    unpacked = [decompress(*row) for row in query(palace, "SELECT data, codec FROM archive")]
    packed = query(palace, "SELECT compressed, codec FROM blocks WHERE plain IS NULL")
    unpacked += [decompress(*row) for row in packed]
    words = [row[0].encode() for row in keyword_index(palace)]
    return b"\n".join(files + unpacked + words).lower()


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


def shared_state(palace):
    """All that palaces which have synced must agree on."""
    local = {"saved_by": None, "machine": None}
    sessions = [replace(palace.session(each.session_id), **local) for each in palace.sessions()]
    names = [name for (name,) in query(palace, "SELECT name FROM drawers ORDER BY name")]
    drawers = [replace(palace.drawer(name).drawer, **local) for name in names]
    facts, tunnels = (
        sorted(str(replace(each, id=0)) for each in found)
        for found in (palace.facts.timeline(), palace.graph.tunnels())
    )
    return sessions, drawers, facts, tunnels

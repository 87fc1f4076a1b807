"""Looks inside a palace."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from mempalace.store import archive, sources
from mempalace.store.compression import decompress
from mempalace.store.opening import open_for_reading


def query(palace, sql, *parameters):
    with open_for_reading(palace.path) as ledger:
        return ledger.execute(sql, parameters).fetchall()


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
        ledger.execute("CREATE VIRTUAL TABLE temp.v USING fts5vocab (main, keywords, instance)")
        sql = "SELECT term, name, col, offset FROM v LEFT JOIN drawers ON id = doc"
        return sorted(ledger.execute(sql))


def assert_sound(palace):
    with closing(sqlite3.connect(Path(palace.path) / "palace.sqlite3", timeout=60)) as ledger:
        assert ledger.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert ledger.execute("PRAGMA foreign_key_check").fetchall() == []
        ledger.execute("INSERT INTO keywords (keywords) VALUES ('integrity-check')")


def every_byte(palace):
    """All that the product wrote, in lower case, with the archive, drawers and index unpacked."""
    files = [path.read_bytes() for path in Path(palace.config.home).rglob("*") if path.is_file()]
    unpacked = [decompress(*row) for row in query(palace, "SELECT data, codec FROM archive")]
    unpacked += [data for (data,) in query(palace, "SELECT CAST(text AS BLOB) FROM drawer_texts")]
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

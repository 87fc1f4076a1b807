"""Reads sessions and their messages back."""

from __future__ import annotations

from collections.abc import Iterator
from heapq import merge
from itertools import groupby

from mempalace.core import clock
from mempalace.core.model import Client
from mempalace.core.results.sessions import Conversation, Said, Session
from mempalace.ledger.file.connection import Ledger, as_limit

_SESSIONS = """SELECT s.name, w.name, s.title, s.started, s.ended, s.folder, s.client,
                      o.person, o.machine, coalesce(g.gist, ''), g.model
               FROM sessions s JOIN wings w ON w.id = s.wing
               LEFT JOIN origins o ON o.key = s.name LEFT JOIN digests g ON g.session = s.id"""


def latest(
    ledger: Ledger, wing: int | None, limit: int | None, since: int | None, before: int | None
) -> list[Session]:
    """A period takes in each session that overlaps it."""
    rows = ledger.execute(
        f"""{_SESSIONS} WHERE s.wing = coalesce(?, s.wing)
            AND coalesce(s.ended >= ?, 1) AND coalesce(s.started < ?, 1)
            ORDER BY s.ended DESC, s.name LIMIT ?""",
        (wing, since, before, as_limit(limit)),
    )
    return [_session(*row) for row in rows]


def read(ledger: Ledger, session_id: int) -> Session:
    return _session(*ledger.execute(f"{_SESSIONS} WHERE s.id = ?", (session_id,)).fetchone())


def conversation(ledger: Ledger, session_id: int) -> Conversation:
    messages = list(_messages(ledger, session_id))
    return Conversation(**vars(read(ledger, session_id)), messages=messages)


def uuids(ledger: Ledger, session_id: int) -> list[str]:
    """Those of its main thread's messages, by their time."""
    query = """SELECT m.uuid FROM threads t JOIN entries e ON e.thread = t.id
               JOIN messages m ON m.id = e.message
               WHERE t.session = ? AND t.agent = '' ORDER BY m.timestamp, e.id"""
    return [uuid for (uuid,) in ledger.execute(query, (session_id,))]


def _messages(ledger: Ledger, session_id: int) -> Iterator[Said]:
    """Each thread in the order of its file, with subagents placed by their times.

    What an import had of the session is left out once its transcript has been mined.
    """
    query = """SELECT t.id, nullif(t.agent, :old) FROM threads t JOIN sessions s ON s.id = t.session
               WHERE s.id = :id AND (t.agent != :old OR s.client = :old) ORDER BY t.agent"""
    threads = ledger.execute(query, {"id": session_id, "old": Client.LEGACY}).fetchall()
    return merge(*(_thread(ledger, *thread) for thread in threads), key=lambda said: said.timestamp)


def _session(name: str, wing: str, title: str, started: int, ended: int, *rest: str) -> Session:
    return Session(name, wing, title, clock.to_iso(started), clock.to_iso(ended), *rest)


def _thread(ledger: Ledger, thread: int, agent: str | None) -> Iterator[Said]:
    rows = ledger.execute(
        """SELECT e.id, m.role, m.timestamp, m.uuid, d.name, t.text, s.start, s.stop
           FROM entries e
           JOIN messages m ON m.id = e.message JOIN spans s ON s.message = m.id
           JOIN drawers d ON d.id = s.drawer JOIN drawer_texts t ON t.id = s.drawer
           WHERE e.thread = ? ORDER BY e.id, s.drawer""",
        (thread,),
    )
    for (_, role, timestamp, uuid), group in groupby(rows, key=lambda row: row[:4]):
        pieces = list(group)
        text = "".join(text[start:stop] for *_, text, start, stop in pieces)
        yield Said(role, text, clock.to_iso(timestamp), uuid, agent or None, pieces[0][4])

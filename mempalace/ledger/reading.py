"""Reads sessions, messages and drawers back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import groupby

from mempalace import clock
from mempalace.ledger.connection import Ledger, id_list
from mempalace.model import Client
from mempalace.results import Drawer, Said, Session, Span

_SESSIONS = """SELECT s.name, w.name, s.title, s.started, s.ended, s.folder, s.client,
                      o.person, o.machine, coalesce(g.gist, ''), g.model
               FROM sessions s JOIN wings w ON w.id = s.wing
               LEFT JOIN origins o ON o.key = s.name LEFT JOIN digests g ON g.session = s.id"""
_CALL_LENGTH = 200


def sessions(ledger: Ledger, wing: int | None, limit: int | None) -> list[Session]:
    """The latest first."""
    rows = ledger.execute(
        f"{_SESSIONS} WHERE ? IS NULL OR s.wing = ? ORDER BY s.ended DESC, s.name LIMIT ?",
        (wing, wing, -1 if limit is None else limit),
    )
    return [_session(*row) for row in rows]


def session(ledger: Ledger, session_id: int) -> Session:
    return _session(*ledger.execute(f"{_SESSIONS} WHERE s.id = ?", (session_id,)).fetchone())


def messages(ledger: Ledger, session_id: int) -> Iterator[Said]:
    """Each thread in the order of its file, with subagents placed by their times.

    What an import had of the session is left out once its transcript has been mined.
    """
    query = """SELECT t.id, nullif(t.agent, :old) FROM threads t JOIN sessions s ON s.id = t.session
               WHERE s.id = :id AND (t.agent != :old OR s.client = :old) ORDER BY t.agent"""
    threads = ledger.execute(query, {"id": session_id, "old": Client.LEGACY}).fetchall()
    return merge(*(_thread(ledger, *thread) for thread in threads), key=lambda said: said.timestamp)


def drawers(ledger: Ledger, ids: Sequence[int]) -> list[Drawer]:
    """In the order of `ids`."""
    spans: dict[int, list[Span]] = {}
    for drawer, *span in ledger.execute(
        """SELECT s.drawer, m.role, s.start, s.stop FROM spans s JOIN messages m ON m.id = s.message
           WHERE s.drawer IN (SELECT value FROM json_each(?)) ORDER BY s.drawer, s.start""",
        (id_list(ids),),
    ):
        spans.setdefault(drawer, []).append(Span(*span))
    rows = ledger.execute(
        """SELECT d.name AS id, t.text, w.name AS wing, d.room, s.name AS session_id, d.timestamp,
                  coalesce(f.path, n.source_file) AS source_file,
                  coalesce(s.title, '') AS title, d.kind, d.importance,
                  d.branch, d.id AS spans, d.anchor AS call, s.client, d.line AS line_start,
                  d.superseded, o.person AS saved_by, o.machine
           FROM json_each(?) j CROSS JOIN drawers d ON d.id = j.value
           JOIN drawer_texts t ON t.id = d.id JOIN wings w ON w.id = d.wing
           LEFT JOIN sessions s ON s.id = d.session LEFT JOIN sources f ON f.id = d.source
           LEFT JOIN notes n ON n.message = d.anchor
           LEFT JOIN origins o ON o.key = (
               SELECT uuid FROM spans JOIN messages ON id = message WHERE drawer = d.id LIMIT 1)
           ORDER BY j.key""",
        (id_list(ids),),
    )
    found = []
    for row in rows.fetchall():
        fields = {column[0]: value for column, value in zip(rows.description, row, strict=True)}
        fields["timestamp"] = clock.to_iso(fields["timestamp"])
        fields["spans"] = spans.get(fields["spans"], [])
        fields["call"] = _call(ledger, fields["call"])
        first = fields["line_start"]
        fields["line_end"] = first and first + fields["text"].rstrip("\r\n").count("\n")
        fields["superseded"] = bool(fields["superseded"])
        found.append(Drawer(**fields))
    return found


def neighbours(ledger: Ledger, drawer: int, count: int) -> tuple[list[int], list[int]]:
    """The drawers of the same thread and kind on either side, in order."""
    query = """SELECT n.id FROM drawers d JOIN drawers n ON n.thread = d.thread AND n.kind = d.kind
               WHERE d.id = ? AND n.id {} d.id ORDER BY n.id {} LIMIT ?"""
    before, after = (
        sorted(row[0] for row in ledger.execute(query.format(*side), (drawer, count)))
        for side in (("<", "DESC"), (">", "ASC"))
    )
    return before, after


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


def _call(ledger: Ledger, anchor: int | None) -> str | None:
    row = ledger.execute(
        """SELECT t.text, s.stop FROM messages m JOIN spans s ON s.message = m.id
           JOIN drawer_texts t ON t.id = s.drawer
           WHERE m.id = ? AND m.role IN ('tool_call', 'shell') ORDER BY s.drawer LIMIT 1""",
        (anchor,),
    ).fetchone()
    return row[0][: min(row[1], _CALL_LENGTH)] if row else None

"""Reads drawers back."""

from __future__ import annotations

from collections.abc import Sequence

from mempalace.core import clock
from mempalace.store.connection import IN_LIST, Ledger, id_list
from mempalace.store.results import Drawer, Passage, Span

_CALL_LENGTH = 200


def drawers(ledger: Ledger, ids: Sequence[int]) -> list[Drawer]:
    """In the order of `ids`."""
    spans: dict[int, list[Span]] = {}
    for drawer, *span in ledger.execute(
        f"""SELECT s.drawer, m.role, s.start, s.stop FROM spans s
           JOIN messages m ON m.id = s.message
           WHERE s.drawer {IN_LIST} ORDER BY s.drawer, s.start""",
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


def passage(ledger: Ledger, drawer: int, context: int) -> Passage:
    before, after = _neighbours(ledger, drawer, max(0, context))
    return Passage(drawers(ledger, [drawer])[0], drawers(ledger, before), drawers(ledger, after))


def name_of(ledger: Ledger, drawer: int) -> str:
    """The id that users see."""
    return str(ledger.execute("SELECT name FROM drawers WHERE id = ?", (drawer,)).fetchone()[0])


def place_in(ledger: Ledger, session: int) -> tuple[str, str, str]:
    """The session's id, title and wing, as its drawers show them."""
    query = """SELECT s.name, s.title, w.name FROM sessions s JOIN wings w ON w.id = s.wing
               WHERE s.id = ?"""
    name, title, wing = ledger.execute(query, (session,)).fetchone()
    return name, title, wing


def _neighbours(ledger: Ledger, drawer: int, count: int) -> tuple[list[int], list[int]]:
    """The drawers of the same thread and kind on either side, in order."""
    query = """SELECT n.id FROM drawers d JOIN drawers n ON n.thread = d.thread AND n.kind = d.kind
               WHERE d.id = ? AND n.id {} d.id ORDER BY n.id {} LIMIT ?"""
    before, after = (
        sorted(row[0] for row in ledger.execute(query.format(*side), (drawer, count)))
        for side in (("<", "DESC"), (">", "ASC"))
    )
    return before, after


def _call(ledger: Ledger, anchor: int | None) -> str | None:
    row = ledger.execute(
        """SELECT t.text, s.stop FROM messages m JOIN spans s ON s.message = m.id
           JOIN drawer_texts t ON t.id = s.drawer
           WHERE m.id = ? AND m.role IN ('tool_call', 'shell') ORDER BY s.drawer LIMIT 1""",
        (anchor,),
    ).fetchone()
    return row[0][: min(row[1], _CALL_LENGTH)] if row else None

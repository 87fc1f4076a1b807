"""Reads drawers back, with the session, source and author of each."""

from collections.abc import Sequence

from mempalace.conversation.messages import Role
from mempalace.core import clock
from mempalace.store.connection import Ledger, id_list
from mempalace.store.results import Drawer, Passage, Span
from mempalace.store.texts import first_drawer, messages_held_by, pieces_in
from mempalace.text.chunking import SEPARATOR

_CALL_LENGTH = 200


def drawers(ledger: Ledger, ids: Sequence[int]) -> list[Drawer]:
    """Read the drawers in these rows, in the order given."""
    rows = ledger.execute(
        f"""SELECT d.name AS id, w.name AS wing, d.room, s.name AS session_id, d.timestamp,
                  coalesce(f.path, n.source_file) AS source_file,
                  coalesce(s.title, '') AS title, d.kind, d.importance,
                  d.branch, d.id AS spans, d.anchor AS call, s.client, d.line AS line_start,
                  d.superseded, o.person AS saved_by, o.machine
           FROM json_each(?) j CROSS JOIN drawers d ON d.id = j.value
           JOIN wings w ON w.id = d.wing
           LEFT JOIN sessions s ON s.id = d.session LEFT JOIN sources f ON f.id = d.source
           LEFT JOIN notes n ON n.message = d.anchor
           LEFT JOIN origins o ON o.key = (
               SELECT uuid FROM {messages_held_by("d.id")} JOIN messages ON id = message LIMIT 1)
           ORDER BY j.key""",
        (id_list(ids),),
    )
    found = []
    for row in rows.fetchall():
        fields = {column[0]: value for column, value in zip(rows.description, row, strict=True)}
        fields["timestamp"] = clock.to_iso(fields["timestamp"])
        pieces = pieces_in(ledger, fields["spans"])
        fields["text"] = SEPARATOR.join(piece.text for piece in pieces)
        fields["spans"] = [Span(piece.role, piece.start, piece.stop) for piece in pieces]
        fields["call"] = _call(ledger, fields["call"])
        first = fields["line_start"]
        fields["line_end"] = first and first + fields["text"].rstrip("\r\n").count("\n")
        fields["superseded"] = bool(fields["superseded"])
        found.append(Drawer(**fields))
    return found


def passage(ledger: Ledger, drawer: int, context: int) -> Passage:
    """Read a drawer with up to `context` neighbours on each side."""
    before, after = _neighbours(ledger, drawer, max(0, context))
    return Passage(drawers(ledger, [drawer])[0], drawers(ledger, before), drawers(ledger, after))


def place_in(ledger: Ledger, session: int) -> tuple[str, str, str]:
    """Read a session's id, title and wing's name, as its drawers show them."""
    query = """SELECT s.name, s.title, w.name FROM sessions s JOIN wings w ON w.id = s.wing
               WHERE s.id = ?"""
    name, title, wing = ledger.execute(query, (session,)).fetchone()
    return name, title, wing


def _neighbours(ledger: Ledger, drawer: int, count: int) -> tuple[list[int], list[int]]:
    """Find up to `count` drawers before and after a drawer, of its conversation and kind."""
    query = """SELECT n.id FROM drawers d JOIN drawers n ON n.thread = d.thread AND n.kind = d.kind
               WHERE d.id = ? AND n.id {} d.id ORDER BY n.id {} LIMIT ?"""
    before, after = (
        sorted(row[0] for row in ledger.execute(query.format(*side), (drawer, count)))
        for side in (("<", "DESC"), (">", "ASC"))
    )
    return before, after


def _call(ledger: Ledger, anchor: int | None) -> str | None:
    """Read the start of the tool call or shell command that a drawer belongs to, or None."""
    query = f"SELECT {first_drawer('m.id')} FROM messages m WHERE id = ? AND role IN (?, ?)"
    drawer = ledger.number(query, anchor, Role.TOOL_CALL, Role.SHELL)
    for piece in pieces_in(ledger, drawer):
        if piece.message == anchor:
            return piece.text[:_CALL_LENGTH]
    return None

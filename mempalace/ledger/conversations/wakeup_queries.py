"""The queries behind a wake-up. Each reads a few rows by an index, at any size of palace."""

from __future__ import annotations

import json
from collections.abc import Iterator

from mempalace.core.tool_input import command_of, from_text
from mempalace.ledger.conversations.messages import message_text
from mempalace.ledger.file.connection import Ledger
from mempalace.ledger.sharing.origins import is_ours, opens_with_ours

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SPEECH_DRAWERS = """SELECT d.id, d.name, d.timestamp, d.importance, d.room, d.exchange,
                   d.continues, t.text, (SELECT client FROM sessions WHERE id = d.session)
            FROM drawers d {} JOIN drawer_texts t ON t.id = d.id
            WHERE d.kind = 'speech' AND NOT d.superseded"""
_IS_OURS = is_ours("m.uuid")
_MAIN_THREAD = "(SELECT id FROM threads WHERE session = ? AND agent = '')"


class SpeechDrawer:
    """A drawer of speech, from a row of `_CARDS`."""

    def __init__(self, *row: Any) -> None:
        self.id: int = row[0]
        self.name: str = row[1]
        self.timestamp: int = row[2]
        self.importance: int = row[3]
        self.room: str = row[4]
        self.exchange: int = row[5]
        self.continues: bool = row[6]
        self.text: str = row[7]
        self.client: str | None = row[8]


def last_session(
    ledger: Ledger, wing: int, besides: int, foreign: bool
) -> tuple[int, str, str, int] | None:
    """The row, id, title and end of the latest other session in which something was said."""
    return ledger.execute(  # type: ignore[no-any-return]
        f"""SELECT s.id, s.name, iif(? OR {opens_with_ours("s.id")}, s.title, ''), s.ended
           FROM sessions s WHERE s.wing = ? AND s.id != ? AND (? OR {is_ours("s.name")})
           AND EXISTS (SELECT 1 FROM threads t JOIN drawers d ON d.thread = t.id
                       WHERE t.session = s.id AND t.agent = '' AND d.kind = 'speech'
                       AND +d.wing = s.wing AND +d.is_foreign <= ?)
           ORDER BY s.ended DESC LIMIT 1""",
        (foreign, wing, besides, foreign, foreign),
    ).fetchone()


def last_exchange(ledger: Ledger, session: int, wing: int, foreign: bool) -> list[SpeechDrawer]:
    """The first and the last drawer of a session's last exchange; one if they are the same."""
    query = f"""SELECT d.id, d.exchange FROM drawers d WHERE d.kind = 'speech' AND +d.wing = ?
                AND +d.is_foreign <= ? AND d.thread = {_MAIN_THREAD} ORDER BY d.id DESC LIMIT 1"""
    last, exchange = ledger.execute(query, (wing, foreign, session)).fetchone() or (0, 0)
    first = ledger.number(
        """SELECT min(id) FROM drawers
           WHERE exchange = ? AND +kind = 'speech' AND +wing = ? AND +is_foreign <= ?""",
        exchange,
        wing,
        foreign,
    )
    query = f"{_SPEECH_DRAWERS.format('')} AND d.id IN (?, ?) ORDER BY d.id"
    return [SpeechDrawer(*row) for row in ledger.execute(query, (first, last))]


def latest(
    ledger: Ledger, wing: int, room: str | None, importance: int, foreign: bool, limit: int
) -> list[SpeechDrawer]:
    query = f"""{_SPEECH_DRAWERS.format("INDEXED BY best_drawers")}
                AND d.wing = ? AND d.importance = ?
                AND d.is_foreign = ? AND d.room = coalesce(?, d.room)
                ORDER BY d.timestamp DESC LIMIT ?"""
    return [
        SpeechDrawer(*row)
        for row in ledger.execute(query, (wing, importance, foreign, room, limit))
    ]


def speakers(ledger: Ledger, drawer: SpeechDrawer) -> list[tuple[str, str]]:
    """Each role in a drawer, with what it says there."""
    query = """SELECT m.role, s.start, s.stop FROM spans s JOIN messages m ON m.id = s.message
               WHERE s.drawer = ? ORDER BY s.start"""
    return [
        (role, drawer.text[start:stop]) for role, start, stop in ledger.execute(query, (drawer.id,))
    ]


def prompts(ledger: Ledger, session: int, limit: int) -> list[tuple[str, int, str]]:
    """The drawer id, time and text of a session's first prompt and its latest ones, in order."""
    query = f"""SELECT e.id, m.id, m.timestamp FROM entries e JOIN messages m ON m.id = e.message
                WHERE e.thread = {_MAIN_THREAD} AND m.role IN ('user', 'command') AND {_IS_OURS}
                AND NOT e.is_rewound ORDER BY e.id {{}} LIMIT ?"""
    rows = {*ledger.execute(query.format("ASC"), (session, 1))}
    rows.update(ledger.execute(query.format("DESC"), (session, limit)))
    first_drawer = """SELECT name FROM spans JOIN drawers ON id = drawer WHERE message = ?
                      ORDER BY drawer LIMIT 1"""
    return [
        (
            ledger.execute(first_drawer, (message,)).fetchone()[0],
            time,
            message_text(ledger, message),
        )
        for _, message, time in sorted(rows)
    ]


def edited_files(ledger: Ledger, session: int, limit: int) -> list[str]:
    """The latest first, those of subagents included."""
    query = f"""SELECT f.path FROM threads t JOIN entries e ON e.thread = t.id
               JOIN applied_edits f ON f.call = e.message JOIN messages m ON m.id = e.message
               WHERE t.session = ? AND {_IS_OURS}
               GROUP BY f.path ORDER BY max(e.id) DESC LIMIT ?"""
    return [row[0] for row in ledger.execute(query, (session, limit))]


def commands(ledger: Ledger, session: int, limit: int) -> Iterator[tuple[str, str, str]]:
    """The drawer id, text and outcome of the main thread's latest commands, the latest first."""
    rows = ledger.execute(
        f"""SELECT m.id, c.shape, coalesce(c.outcome, 'unknown'), (
                SELECT name FROM spans JOIN drawers ON id = drawer WHERE message = m.id ORDER BY id)
            FROM entries e JOIN messages m ON m.id = e.message LEFT JOIN calls c ON c.message = m.id
            WHERE e.thread = {_MAIN_THREAD} AND (c.action = 'run' OR m.role = 'shell')
            AND {_IS_OURS} ORDER BY e.id DESC LIMIT ?""",
        (session, limit),
    )
    for message, shape, outcome, drawer in rows.fetchall():
        text = message_text(ledger, message)
        yield drawer, command_of(from_text(text, json.loads(shape))) if shape else text, outcome


def digest_lines(ledger: Ledger, session: int) -> tuple[list[list[str]], str | None]:
    """The section, text and drawer of each line of a session's digest, and its model."""
    row = ledger.execute(
        "SELECT lines, model FROM digests WHERE session = ?", (session,)
    ).fetchone()
    return (json.loads(row[0]), row[1]) if row else ([], None)

"""The queries behind a wake-up. Each reads a few rows by an index, at any size of palace."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from mempalace.conversation.provenance import elided
from mempalace.conversation.tool_input import command_of, from_text
from mempalace.store.connection import Ledger, raw
from mempalace.store.origins import is_ours, opens_with_ours
from mempalace.store.texts import message_text, own_part, quotations_of

_IS_OURS = is_ours("m.uuid")
_MAIN_THREAD = "(SELECT id FROM threads WHERE session = ? AND agent = '')"


class PastSession:
    """`is_one_off` if a script started it and nobody went on with it."""

    def __init__(self, *row: Any) -> None:
        self.id: int = row[0]
        self.name: str = row[1]
        self.title: str = row[2]
        self.ended: int = row[3]
        self.client: str = row[4]
        self.is_one_off: bool = row[5]


def latest_sessions(
    ledger: Ledger, wing: int, besides: int, foreign: bool, before: int, limit: int
) -> list[PastSession]:
    """Those others that ended before a time and in which something was said, the latest first."""
    query = f"""SELECT s.id, s.name, iif(:foreign OR {opens_with_ours("s.id")}, s.title, ''),
                       s.ended, s.client, s.is_headless AND NOT EXISTS (
                           SELECT 1 FROM threads t JOIN entries e ON e.thread = t.id
                           WHERE t.session = s.id AND t.agent = '' AND e.is_prompt LIMIT 1 OFFSET 1)
                           AS is_one_off
                FROM sessions s WHERE s.wing = :wing AND s.id != :besides AND s.ended < :before
                AND (:foreign OR {is_ours("s.name")}) AND is_one_off = :one_offs
                AND EXISTS (SELECT 1 FROM threads t JOIN drawers d ON d.thread = t.id
                            WHERE t.session = s.id AND t.agent = '' AND d.kind = 'speech'
                            AND +d.wing = s.wing AND +d.is_foreign <= :foreign)
                ORDER BY s.ended DESC LIMIT :limit"""
    given = {"wing": wing, "besides": besides, "foreign": foreign, "before": before, "limit": limit}
    rows = ledger.execute(query, given | {"one_offs": False}).fetchall()
    return [PastSession(*row) for row in rows or ledger.execute(query, given | {"one_offs": True})]


def last_words(ledger: Ledger, session: int, wing: int, foreign: bool) -> list[tuple[int, str]]:
    """The row and role of the messages in a session's last drawers of speech, the latest first."""
    query = f"""SELECT DISTINCT m.id, m.role FROM (
                    SELECT id FROM drawers d WHERE d.kind = 'speech' AND +d.wing = ?
                    AND +d.is_foreign <= ? AND d.thread = {_MAIN_THREAD} ORDER BY id DESC LIMIT 12
                ) d CROSS JOIN spans s ON s.drawer = d.id CROSS JOIN messages m ON m.id = s.message
                WHERE EXISTS (SELECT 1 FROM entries WHERE message = m.id AND NOT is_rewound)
                ORDER BY m.id DESC"""
    return ledger.execute(query, (wing, foreign, session)).fetchall()


def has_commands(ledger: Ledger, session: int) -> bool:
    query = f"""SELECT 1 FROM entries e CROSS JOIN calls c ON c.message = e.message
                WHERE e.thread = {_MAIN_THREAD} AND c.action = 'run' ORDER BY e.id DESC LIMIT 1"""
    return bool(ledger.number(query, session))


def in_room(
    ledger: Ledger, wing: int, room: str, foreign: bool, limit: int
) -> list[tuple[str, int, str, str, str, bool]]:
    """The id, time, client and each message's role and text there, of a room's latest drawers.

    The last field says whether the text begins in the middle of its message.
    """
    query = """SELECT d.name, d.timestamp, coalesce(x.client, ''), m.role, t.text, s.start, s.stop,
                      d.continues AND NOT s.start, m.id, d.id
               FROM (SELECT * FROM drawers WHERE wing = ? AND room = CAST(? AS TEXT)
                     AND kind = 'speech' AND NOT superseded AND is_foreign <= ?
                     ORDER BY id DESC LIMIT ?) d
               JOIN drawer_texts t ON t.id = d.id JOIN spans s ON s.drawer = d.id
               JOIN messages m ON m.id = s.message LEFT JOIN sessions x ON x.id = d.session
               ORDER BY d.timestamp DESC, d.id DESC, s.start"""
    rows = ledger.execute(query, (wing, raw(room), foreign, limit)).fetchall()
    return [
        (name, time, client, role, own_part(ledger, message, drawer, text[start:stop]), is_cut)
        for name, time, client, role, text, start, stop, is_cut, message, drawer in rows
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
            elided(message_text(ledger, message), quotations_of(ledger, message)),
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


def commands(ledger: Ledger, session: int, limit: int) -> Iterator[tuple[str, str, str, int]]:
    """The drawer id, text, outcome and result's row of the main thread's latest commands."""
    rows = ledger.execute(
        f"""SELECT m.id, c.shape, coalesce(c.outcome, 'unknown'), coalesce(c.result, 0), (
                SELECT name FROM spans JOIN drawers ON id = drawer WHERE message = m.id ORDER BY id)
            FROM entries e JOIN messages m ON m.id = e.message LEFT JOIN calls c ON c.message = m.id
            WHERE e.thread = {_MAIN_THREAD} AND (c.action = 'run' OR m.role = 'shell')
            AND {_IS_OURS} ORDER BY e.id DESC LIMIT ?""",
        (session, limit),
    )
    for message, shape, outcome, result, drawer in rows.fetchall():
        text = message_text(ledger, message)
        yield (
            drawer,
            command_of(from_text(text, json.loads(shape))) if shape else text,
            outcome,
            result,
        )

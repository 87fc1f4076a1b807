"""The queries behind a wake-up. Each reads a few rows by an index, at any size of palace."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from mempalace.conversation.provenance import elided
from mempalace.conversation.tool_input import command_of, from_text
from mempalace.store.connection import Ledger, raw
from mempalace.store.scope import Scope
from mempalace.store.texts import (
    drawer_id_of,
    first_drawer_id,
    message_text,
    messages_held_by,
    own_part,
    pieces_in,
    quotations_of,
)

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
    ledger: Ledger, wing: int, besides: int, scope: Scope, before: int, limit: int
) -> list[PastSession]:
    """Those others that ended before a time and in which something was said, the latest first."""
    query = f"""SELECT s.id, s.name, iif({scope.title("s.id")}, s.title, ''),
                       s.ended, s.client, s.is_headless AND NOT EXISTS (
                           SELECT 1 FROM threads t JOIN entries e ON e.thread = t.id
                           WHERE t.session = s.id AND t.agent = '' AND e.is_prompt LIMIT 1 OFFSET 1)
                           AS is_one_off
                FROM sessions s WHERE s.wing = :wing AND s.id != :besides AND s.ended < :before
                AND {scope.session()} AND is_one_off = :one_offs
                AND EXISTS (SELECT 1 FROM threads t JOIN drawers d ON d.thread = t.id
                            WHERE t.session = s.id AND t.agent = '' AND d.kind = 'speech'
                            AND +d.wing = s.wing AND {scope.drawer()})
                ORDER BY s.ended DESC LIMIT :limit"""
    given = {"wing": wing, "besides": besides, "before": before, "limit": limit}
    rows = ledger.execute(query, given | {"one_offs": False}).fetchall()
    return [PastSession(*row) for row in rows or ledger.execute(query, given | {"one_offs": True})]


def last_words(ledger: Ledger, session: int, wing: int, scope: Scope) -> list[tuple[int, str]]:
    """The row and role of the messages in a session's last drawers of speech, the latest first."""
    query = f"""SELECT DISTINCT m.id, m.role FROM (
                    SELECT id FROM drawers d WHERE d.kind = 'speech' AND +d.wing = ?
                    AND {scope.drawer()} AND d.thread = {_MAIN_THREAD} ORDER BY id DESC LIMIT 12
                ) d CROSS JOIN messages m ON m.id IN {messages_held_by("d.id")}
                WHERE EXISTS (SELECT 1 FROM entries e WHERE e.message = m.id AND {scope.entry()})
                ORDER BY m.id DESC"""
    return ledger.execute(query, (wing, session)).fetchall()


def has_commands(ledger: Ledger, session: int) -> bool:
    query = f"""SELECT 1 FROM entries e CROSS JOIN calls c ON c.message = e.message
                WHERE e.thread = {_MAIN_THREAD} AND c.action = 'run' ORDER BY e.id DESC LIMIT 1"""
    return bool(ledger.number(query, session))


def in_room(
    ledger: Ledger, wing: int, room: str, scope: Scope, limit: int
) -> list[tuple[str, int, str, str, str, bool]]:
    """The id, time, client and each message's role and text there, of a room's latest drawers.

    The last field says whether the text begins in the middle of its message.
    """
    query = f"""SELECT d.id, d.timestamp, coalesce(s.client, ''), d.continues
                FROM (SELECT * FROM drawers d WHERE wing = ? AND room = CAST(? AS TEXT)
                      AND kind = 'speech' AND {scope.drawer()} ORDER BY id DESC LIMIT ?) d
                LEFT JOIN sessions s ON s.id = d.session ORDER BY d.timestamp DESC, d.id DESC"""
    found = []
    for drawer, time, client, continues in ledger.execute(query, (wing, raw(room), limit)):
        for piece in pieces_in(ledger, drawer):
            is_cut = bool(continues) and piece.start == 0
            text = own_part(ledger, piece)
            found.append((piece.drawer_id, time, client, piece.role, text, is_cut))
    return found


def prompts(ledger: Ledger, session: int, scope: Scope, limit: int) -> list[tuple[str, int, str]]:
    """The drawer id, time and text of a session's first prompt and its latest ones, in order."""
    query = f"""SELECT e.id, m.id, m.timestamp FROM entries e JOIN messages m ON m.id = e.message
                WHERE e.thread = {_MAIN_THREAD} AND m.role IN ('user', 'command')
                AND {scope.message()} AND {scope.entry()} ORDER BY e.id {{}} LIMIT ?"""
    rows = {*ledger.execute(query.format("ASC"), (session, 1))}
    rows.update(ledger.execute(query.format("DESC"), (session, limit)))
    return [
        (
            drawer_id_of(ledger, message),
            time,
            elided(message_text(ledger, message), quotations_of(ledger, message)),
        )
        for _, message, time in sorted(rows)
    ]


def edited_files(ledger: Ledger, session: int, scope: Scope, limit: int) -> list[str]:
    """The latest first, those of subagents included."""
    query = f"""SELECT f.path FROM threads t JOIN entries e ON e.thread = t.id
               JOIN applied_edits f ON f.call = e.message JOIN messages m ON m.id = e.message
               WHERE t.session = ? AND {scope.message()}
               GROUP BY f.path ORDER BY max(e.id) DESC LIMIT ?"""
    return [row[0] for row in ledger.execute(query, (session, limit))]


def commands(
    ledger: Ledger, session: int, scope: Scope, limit: int
) -> Iterator[tuple[str, str, str, int]]:
    """The drawer id, text, outcome and result's row of the main thread's latest commands."""
    rows = ledger.execute(
        f"""SELECT m.id, c.shape, coalesce(c.outcome, 'unknown'), coalesce(c.result, 0),
                   {first_drawer_id("m.id")}
            FROM entries e JOIN messages m ON m.id = e.message LEFT JOIN calls c ON c.message = m.id
            WHERE e.thread = {_MAIN_THREAD} AND (c.action = 'run' OR m.role = 'shell')
            AND {scope.message()} ORDER BY e.id DESC LIMIT ?""",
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

"""Reads rules, remembered notes and facts. Hooks call this, so each query goes by an index.

The scope is always `OWN`: nobody else may set a rule for the user's agents.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from mempalace.conversation.messages import Client
from mempalace.rules.kinds import MARKS, StatementKind
from mempalace.store.connection import Ledger, as_limit, sql_list
from mempalace.store.scope import OWN
from mempalace.store.texts import piece_at, pieces_of

# A session that a script started has a person in it if it went on.
_IS_TYPED = f"""EXISTS (
    SELECT 1 FROM entries e JOIN threads t ON t.id = e.thread JOIN sessions s ON s.id = t.session
    WHERE e.message = m.id AND t.agent = '' AND {OWN.entry()}
    AND s.client NOT IN ('{Client.CHAT_LOG}', '{Client.CHATGPT}', '{Client.CLAUDE_AI}')
    AND (NOT s.is_headless OR m.role = 'command' OR EXISTS (
        SELECT 1 FROM entries o WHERE o.thread = t.id AND o.is_prompt AND o.id != e.id)))"""
_STATEMENTS = f"""
    SELECT r.key, r.kind, r.timestamp, r.wing, coalesce(n.author, 'user'),
           r.message, r.start, r.stop
    FROM statements r INDEXED BY {{}} CROSS JOIN messages m ON m.id = r.message
    LEFT JOIN notes n ON n.message = m.id
    WHERE {{}} AND r.timestamp < ? AND {OWN.message()} AND (n.message OR {_IS_TYPED})
    ORDER BY r.timestamp DESC, r.message DESC, r.number DESC LIMIT ?"""


class Stated:
    """Something that the user said or filed. `wing` is None if it holds in every project, and
    `author` is "user" unless an agent filed it."""

    def __init__(self, ledger: Ledger, *row: Any) -> None:
        self.key: str = row[0]
        self.kind: str = row[1]
        self.timestamp: int = row[2]
        self.wing: int | None = row[3]
        self.author: str = row[4]
        self.order: tuple[int, int, int] = row[2], row[5], row[6]
        self.drawer_id, self.text = _excerpt(ledger, *row[5:])


def latest(
    ledger: Ledger, wing: int | None, kind: str, before: int, limit: int | None
) -> list[Stated]:
    """With no `wing`, those for every project."""
    query = _STATEMENTS.format("statements_by_wing", "r.wing IS ? AND r.kind = ?")
    rows = ledger.execute(query, (wing, kind, before, as_limit(limit))).fetchall()
    return [Stated(ledger, *row) for row in rows]


def with_keys(ledger: Ledger, wing: int, keys: Collection[str], before: int) -> list[Stated]:
    condition = f"r.key = ? AND coalesce(r.wing = ?, 1) AND r.kind NOT IN {sql_list(MARKS)}"
    query = _STATEMENTS.format("statements_by_key", condition)
    return [
        Stated(ledger, *row)
        for key in keys
        for row in ledger.execute(query, (key, wing, before, 1)).fetchall()
    ]


def marks(ledger: Ledger, before: int) -> dict[str, tuple[str, int]]:
    """By its key, each rule's last mark and the time of that."""
    query = f"""SELECT r.key, r.kind, r.timestamp
                FROM statements r CROSS JOIN messages m ON m.id = r.message
                WHERE r.wing IS NULL AND r.kind IN {sql_list(MARKS)} AND r.timestamp < ?
                AND {OWN.message()} ORDER BY r.timestamp, m.id"""
    return {key: (kind, time) for key, kind, time in ledger.execute(query, (before,))}


def wings_with_rules(ledger: Ledger) -> list[int]:
    query = """SELECT id FROM wings w WHERE EXISTS (
                   SELECT 1 FROM statements WHERE wing = w.id AND kind IN (?, ?))"""
    return [wing for (wing,) in ledger.execute(query, (StatementKind.RULE, StatementKind.ADDED))]


def facts(
    ledger: Ledger, wing: int, moment: int, limit: int
) -> list[tuple[str, str, str, int, str | None, int]]:
    """The subject, predicate, object, time of recording, cited drawer and row of the user's own
    facts that held at a moment, the latest first. One added outside any project counts for the
    project that it is about."""
    query = f"""SELECT subject, predicate, object, recorded,
                       (SELECT name FROM drawers WHERE name = source_drawer), id
                FROM facts WHERE (wing = :wing OR wing IS NULL
                    AND subject_key = (SELECT lower(name) FROM wings WHERE id = :wing))
                AND recorded <= :at
                AND coalesce(starts <= :at, 1) AND coalesce(ends > :at, 1)
                AND {OWN.key("'fact ' || recorded")} ORDER BY recorded DESC, id DESC LIMIT :limit"""
    return ledger.execute(query, {"wing": wing, "at": moment, "limit": limit}).fetchall()


def _excerpt(ledger: Ledger, message: int, start: int, stop: int | None) -> tuple[str, str]:
    """Find the id of the drawer in which a stretch of a message begins, and the stretch's text."""
    pieces = pieces_of(ledger, message)
    text = "".join(piece.text for piece in pieces)
    return piece_at(pieces, start).drawer_id, text[start:stop]

"""Reads rules, remembered notes and facts. Hooks call this, so each query goes by an index.

The scope is always `OWN`: nobody else may set a rule for the user's agents.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from mempalace.conversation.messages import Client
from mempalace.rules.kinds import MARKS, StatementKind
from mempalace.store.connection import Ledger, as_limit, sql_list
from mempalace.store.scope import OWN
from mempalace.store.texts import piece_at, pieces_of

# The condition that a person typed the message `m` to a coding agent. A session that a script
# started counts only if it has a second prompt.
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


class StoredStatement(NamedTuple):
    """A stored statement: a rule, change of mind or note that the user typed or filed."""

    key: str
    kind: str
    timestamp: int
    wing: int | None  # None if it holds in every project
    author: str  # "user", unless an agent filed it
    message: int
    start: int
    drawer_id: str
    text: str

    @property
    def order(self) -> tuple[int, int, int]:
        """A key that sorts statements from the oldest to the latest."""
        return self.timestamp, self.message, self.start


class Mark(NamedTuple):
    """The pinning, unpinning or retiring of a rule."""

    kind: str
    time: int


class CurrentFact(NamedTuple):
    """A fact that holds, with the time it was recorded, the drawer that it cites and its row."""

    subject: str
    predicate: str
    object: str
    recorded: int
    drawer_id: str | None
    row: int


def latest(
    ledger: Ledger, wing: int | None, kind: str, before: int, limit: int | None
) -> list[StoredStatement]:
    """List the latest rules, changes of mind or notes of one wing, or those for all projects."""
    query = _STATEMENTS.format("statements_by_wing", "r.wing IS ? AND r.kind = ?")
    rows = ledger.execute(query, (wing, kind, before, as_limit(limit))).fetchall()
    return [_read_statement(ledger, row) for row in rows]


def with_keys(
    ledger: Ledger, wing: int, keys: Collection[str], before: int
) -> list[StoredStatement]:
    """Read the rules with the given keys that apply to a wing, however old they are."""
    condition = f"r.key = ? AND coalesce(r.wing = ?, 1) AND r.kind NOT IN {sql_list(MARKS)}"
    query = _STATEMENTS.format("statements_by_key", condition)
    return [
        _read_statement(ledger, row)
        for key in keys
        for row in ledger.execute(query, (key, wing, before, 1)).fetchall()
    ]


def marks(ledger: Ledger, before: int) -> dict[str, Mark]:
    """Find the last pinning, unpinning or retiring of each rule, by the rule's key."""
    query = f"""SELECT r.key, r.kind, r.timestamp
                FROM statements r CROSS JOIN messages m ON m.id = r.message
                WHERE r.wing IS NULL AND r.kind IN {sql_list(MARKS)} AND r.timestamp < ?
                AND {OWN.message()} ORDER BY r.timestamp, m.id"""
    return {key: Mark(kind, time) for key, kind, time in ledger.execute(query, (before,))}


def wings_with_rules(ledger: Ledger) -> list[int]:
    """List the rows of the wings that have a rule of their own."""
    query = """SELECT id FROM wings w WHERE EXISTS (
                   SELECT 1 FROM statements WHERE wing = w.id AND kind IN (?, ?))"""
    return [wing for (wing,) in ledger.execute(query, (StatementKind.RULE, StatementKind.ADDED))]


def facts(ledger: Ledger, wing: int, moment: int, limit: int) -> list[CurrentFact]:
    """List the user's own facts that held in a wing at a given time, the latest first.

    A fact that was added outside any project counts for the project that it is about.
    """
    query = f"""SELECT subject, predicate, object, recorded,
                       (SELECT name FROM drawers WHERE name = source_drawer), id
                FROM facts WHERE (wing = :wing OR wing IS NULL
                    AND subject_key = (SELECT lower(name) FROM wings WHERE id = :wing))
                AND recorded <= :at
                AND coalesce(starts <= :at, 1) AND coalesce(ends > :at, 1)
                AND {OWN.key("'fact ' || recorded")} ORDER BY recorded DESC, id DESC LIMIT :limit"""
    rows = ledger.execute(query, {"wing": wing, "at": moment, "limit": limit})
    return [CurrentFact(*row) for row in rows]


def _read_statement(ledger: Ledger, row: Sequence[Any]) -> StoredStatement:
    """Build a stored rule or note from a query's row, reading its text from its message."""
    key, kind, timestamp, wing, author, message, start, stop = row
    pieces = pieces_of(ledger, message)
    text = "".join(piece.text for piece in pieces)[start:stop]
    drawer_id = piece_at(pieces, start).drawer_id
    return StoredStatement(key, kind, timestamp, wing, author, message, start, drawer_id, text)

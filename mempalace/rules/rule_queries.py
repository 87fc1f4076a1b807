"""Reads rules, remembered notes and facts. Hooks call this, so each query goes by an index.

The scope is always `OWN`: nobody else may set a rule for the user's agents.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from mempalace.conversation.messages import Client
from mempalace.rules.kinds import FACTS, MARKS, RULES, USER_AUTHOR, StatementKind
from mempalace.store.connection import Ledger, as_limit, sql_list
from mempalace.store.scope import OWN
from mempalace.store.texts import message_text, own_text, piece_at, pieces_of, place_of

# The condition that a person typed the message `m` to a coding agent. A session that a script
# started counts only if it has a second prompt.
IS_TYPED = f"""m.role IN ('user', 'command') AND EXISTS (
    SELECT 1 FROM entries e JOIN threads t ON t.id = e.thread JOIN sessions s ON s.id = t.session
    WHERE e.message = m.id AND t.agent = '' AND {OWN.entry()}
    AND s.client NOT IN ('{Client.CHAT_LOG}', '{Client.CHATGPT}', '{Client.CLAUDE_AI}')
    AND (NOT s.is_headless OR m.role = 'command' OR EXISTS (
        SELECT 1 FROM entries o WHERE o.thread = t.id AND o.is_prompt AND o.id != e.id)))"""
_WAS_SAID = f"EXISTS (SELECT 1 FROM entries e WHERE e.message = m.id AND {OWN.entry()})"
_STATEMENTS = f"""
    SELECT r.key, r.kind, r.timestamp, r.wing, coalesce(n.author, 'user'), r.repeats, r.replaces,
           r.message, r.start, r.stop, r.source
    FROM statements r INDEXED BY {{}} CROSS JOIN messages m ON m.id = r.message
    LEFT JOIN notes n ON n.message = m.id
    WHERE {{}} AND r.timestamp < ? AND {OWN.message()} AND (n.message OR {IS_TYPED})
    ORDER BY r.timestamp DESC, r.message DESC, r.number DESC LIMIT ?"""


class StoredStatement(NamedTuple):
    """A rule, fact or note that was typed, filed or learned.

    `message`, `start` and `drawer_id` are where it was said: for a quoting note, in its source.
    """

    key: str
    kind: str
    timestamp: int
    wing: int | None  # None if it holds in every project
    author: str  # "user", unless an agent filed it or a model learned it
    repeats: str
    replaces: str
    message: int
    start: int
    drawer_id: str
    text: str
    quote: str  # empty, unless it is kept as a quoting note

    @property
    def order(self) -> tuple[int, int, int]:
        """A key that sorts statements from the oldest to the latest."""
        return self.timestamp, self.message, self.start

    @property
    def is_learned(self) -> bool:
        """True if a model wrote the statement from what was said."""
        return bool(self.quote) and self.author != USER_AUTHOR

    def overlaps(self, other: "StoredStatement") -> bool:
        """True if two statements from one message share some of its words."""
        first, second = sorted((self, other), key=lambda each: each.start)
        return second.start < first.start + len(first.quote or first.text)


class Marks(NamedTuple):
    """What the user last did to rules, by their keys. Each value begins with its time."""

    states: dict[str, tuple[int, str]]  # pinned, unpinned or retired
    edits: dict[str, tuple[int, str]]  # the new wording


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
    """List the latest statements of a kind in one wing, or those for all projects."""
    query = _STATEMENTS.format("statements_by_wing", "r.wing IS ? AND r.kind = ?")
    rows = ledger.execute(query, (wing, kind, before, as_limit(limit))).fetchall()
    return list(_read_statements(ledger, rows))


def with_keys(
    ledger: Ledger, wing: int, keys: Collection[str], before: int
) -> list[StoredStatement]:
    """Read the rules with the given keys that apply to a wing, however old they are."""
    condition = f"r.key = ? AND coalesce(r.wing = ?, 1) AND r.kind NOT IN {sql_list(MARKS)}"
    query = _STATEMENTS.format("statements_by_key", condition)
    rows = [row for key in keys for row in ledger.execute(query, (key, wing, before, 1))]
    return list(_read_statements(ledger, rows))


def marks(ledger: Ledger, before: int) -> Marks:
    """Read the last pinning, unpinning or retiring of each rule, and its last edit."""
    query = f"""SELECT r.key, r.kind, r.timestamp, m.id
                FROM statements r CROSS JOIN messages m ON m.id = r.message
                WHERE r.wing IS NULL AND r.kind IN {sql_list(MARKS)} AND r.timestamp < ?
                AND {OWN.message()} ORDER BY r.timestamp, m.id"""
    found = Marks({}, {})
    for key, kind, time, note in ledger.execute(query, (before,)).fetchall():
        if kind == StatementKind.EDITED:
            found.edits[key] = time, message_text(ledger, note)
        else:
            found.states[key] = time, kind
    return found


def wings_with_rules(ledger: Ledger) -> list[int]:
    """List the rows of the wings that have a rule or a learned fact of their own."""
    query = """SELECT id FROM wings w WHERE EXISTS (
                   SELECT 1 FROM statements WHERE wing = w.id AND kind != ?)"""
    return [wing for (wing,) in ledger.execute(query, (StatementKind.NOTE,))]


def has_rule(ledger: Ledger, uuid: str) -> bool:
    """True if a prompt states a rule or something to remember, plainly or as a model learned."""
    query = """SELECT 1 FROM statements
               WHERE message IN (SELECT id FROM messages WHERE uuid = ?1) OR source = ?1"""
    return bool(ledger.number(query, uuid))


def has_others(ledger: Ledger, wing: int, keys: Collection[str]) -> bool:
    """True if a wing may have a rule or learned fact besides those with the given keys."""
    query = f"""SELECT key, repeats FROM statements
                WHERE (wing = ? OR wing IS NULL) AND kind IN {sql_list((*RULES, *FACTS))}"""
    rows = ledger.execute(query, (wing,))
    return any(key not in keys and repeats not in keys for key, repeats in rows)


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


def _read_statements(ledger: Ledger, rows: Iterable[Any]) -> Iterator[StoredStatement]:
    """Build statements from a query's rows, with the text from their messages.

    A quoting note is left out unless its quotation still stands in its source.
    """
    for key, kind, *fields, message, start, stop, source in rows:
        pieces = pieces_of(ledger, message)
        text = "".join(piece.text for piece in pieces)[start:stop]
        drawer_id, quote = piece_at(pieces, start).drawer_id, ""
        if source:
            text, _, quote = text.partition("\n")
            message, start = _find_quotation(ledger, source, quote, kind)
            if not message:
                continue
            drawer_id = place_of(ledger, message, start)[0]
        time, wing, author, repeats, replaces = fields
        yield StoredStatement(
            key, kind, time, wing, author, repeats, replaces, message, start, drawer_id, text, quote
        )


def _find_quotation(ledger: Ledger, uuid: str, quote: str, kind: str) -> tuple[int, int]:
    """Find the message with this uuid that has a quotation, and the position of that in it.

    The message is 0 if the words are gone, were taken back, or have turned out to be pasted.
    """
    condition = _WAS_SAID if kind == StatementKind.FACT else IS_TYPED
    query = f"SELECT id FROM messages m WHERE uuid = ? AND {OWN.message()} AND {condition}"
    for (message,) in ledger.execute(query, (uuid,)).fetchall():
        if quote and (start := own_text(ledger, message).find(quote)) >= 0:
            return message, start
    return 0, 0

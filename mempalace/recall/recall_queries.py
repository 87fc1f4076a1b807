"""The queries behind unasked recall. Each reads a few rows by an index."""

from typing import NamedTuple

from mempalace.store.connection import Ledger, raw
from mempalace.store.scope import Scope
from mempalace.store.texts import drawer_length, first_drawer, messages_held_by
from mempalace.text import terms

_MENTIONS = 2_000  # drawers that are looked at, tool traffic and other projects included
_OF_SESSION = """(d.thread IN (SELECT id FROM threads WHERE session = {0})
           OR d.id IN (SELECT drawer FROM borrowed WHERE session = {0}))"""


class Origin(NamedTuple):
    """Where a drawer came from: its exchange and branch, and its session's folder and client."""

    exchange: int = 0
    branch: str = ""
    folder: str = ""
    client: str = ""


def in_context(session: int, since: int) -> str:
    """Build SQL that is true if the drawer `d` is of a given session and from a given time on.

    A forked session also has the drawers that it shares with its parent.
    """
    return f"(d.timestamp >= {since:d} AND {_OF_SESSION.format(int(session))})"


def is_in_context(ledger: Ledger, drawer: str, session: int, since: int) -> bool:
    """True if a drawer is part of a session since a given time, so that the agent still has it."""
    query = f"SELECT {in_context(session, since)} FROM drawers d WHERE name = ?"
    return bool(ledger.number(query, drawer))


def origin(ledger: Ledger, drawer: str) -> Origin:
    """Look up where a drawer came from. All fields are empty for an unknown id."""
    query = """SELECT coalesce(exchange, 0), branch, coalesce(folder, ''), coalesce(client, '')
               FROM drawers d LEFT JOIN sessions s ON s.id = d.session WHERE d.name = ?"""
    row = ledger.execute(query, (drawer,)).fetchone()
    return Origin(*row) if row else Origin()


def is_visible(ledger: Ledger, message: int, scope: Scope) -> bool:
    """True if a message may be shown: the scope allows rewound text, or a session still has it."""
    query = f"SELECT coalesce(max({scope.entry()}), 1) FROM entries e WHERE e.message = ?"
    return bool(ledger.number(query, message))


def files_of(ledger: Ledger, exchange: int) -> list[tuple[str, bool]]:
    """List the files that an exchange touched, most touched first, and whether it edited each."""
    query = """SELECT path, max(id IN (SELECT id FROM applied_edits WHERE exchange = :exchange))
               FROM call_files WHERE exchange = :exchange GROUP BY path ORDER BY count(*) DESC"""
    return ledger.execute(query, {"exchange": exchange}).fetchall()


def end_of(ledger: Ledger, exchange: int) -> int:
    """Return the time of an exchange's last drawer."""
    return ledger.number("SELECT max(timestamp) FROM drawers WHERE exchange = ?", exchange)


def was_edited(ledger: Ledger, path: str, after: int, before: int) -> bool:
    """True if any saved session edited a file between two times."""
    query = """SELECT 1 FROM applied_edits f CROSS JOIN messages m ON m.id = f.call
               WHERE f.path = CAST(? AS TEXT) AND m.timestamp > ? AND m.timestamp < ?
               ORDER BY f.exchange DESC LIMIT 1"""
    return bool(ledger.number(query, raw(path), after, before))


def tried_edits(
    ledger: Ledger, scope: Scope, wing: int, paths: list[str], outside: str, before: int, limit: int
) -> list[tuple[int, int, int, str, str]]:
    """List the latest calls that edited a file or tried to, without the calls that failed.

    Each row has the time, call, exchange, outcome and the input's shape. `outside` is an SQL
    condition on the drawer `d`, which is true of the calls to leave out.
    """
    query = f"""SELECT d.timestamp, c.message, c.exchange, c.outcome, c.shape FROM call_files f
                CROSS JOIN calls c ON c.message = f.call
                CROSS JOIN drawers d ON d.id = {first_drawer("f.call")}
                WHERE f.path = CAST(? AS TEXT) AND f.edited AND c.outcome != 'failed'
                AND d.wing = ? AND {scope.drawer()} AND d.timestamp < ? AND NOT {outside}
                ORDER BY f.exchange DESC LIMIT ?"""
    rows = [r for path in paths for r in ledger.execute(query, (raw(path), wing, before, limit))]
    return sorted(rows, reverse=True)[:limit]


def said_in(ledger: Ledger, exchange: int, scope: Scope) -> list[tuple[int, str]]:
    """List the row and role of each prompt and reply in an exchange, in order."""
    query = f"""SELECT DISTINCT m.id, m.role FROM drawers d
               CROSS JOIN messages m ON m.id IN {messages_held_by("d.id")}
               WHERE d.exchange = ? AND +d.kind = 'speech' AND {scope.drawer()} ORDER BY m.id"""
    return ledger.execute(query, (exchange,)).fetchall()


def next_prompt(ledger: Ledger, message: int, before: int, scope: Scope) -> int:
    """Find the row of the user's next prompt after a message in its conversation, or 0."""
    query = f"""SELECT m.id FROM entries e
               CROSS JOIN entries n ON n.thread = e.thread AND n.id > e.id
               CROSS JOIN messages m ON m.id = n.message AND m.role = 'user'
               CROSS JOIN drawers d ON d.id = {first_drawer("m.id")}
               WHERE e.message = ? AND m.timestamp < ? AND {scope.drawer()}
               ORDER BY n.id LIMIT 1"""
    return ledger.number(query, message, before)


def has_turns(ledger: Ledger, session: int, before: int) -> bool:
    """True if the agent had already replied in a session before a time."""
    query = f"""SELECT 1 FROM threads t
               CROSS JOIN drawers d ON d.thread = t.id AND d.kind = 'speech'
               WHERE t.session = ? AND d.timestamp < ?
               AND d.prompt_length < {drawer_length("d.id")} LIMIT 1"""
    return bool(ledger.number(query, session, before))


def mentions(
    ledger: Ledger, scope: Scope, wing: int, name: str, outside: str, before: int, limit: int
) -> list[tuple[int, str]]:
    """List the row and role of messages in the latest prompts and decisions that name a file."""
    query = f"""SELECT DISTINCT m.id, m.role FROM (
                    SELECT d.id FROM (SELECT rowid FROM keywords WHERE keywords MATCH :phrase
                                      ORDER BY rowid DESC LIMIT {_MENTIONS}) k
                    CROSS JOIN drawers d ON d.id = k.rowid
                    WHERE d.kind = 'speech' AND d.wing = :wing AND {scope.drawer()}
                    AND (d.room = 'decisions' OR d.prompt_length) AND d.timestamp < :before
                    AND NOT {outside} LIMIT :limit) d
                CROSS JOIN messages m ON m.id IN {messages_held_by("d.id")}"""
    phrase = '"' + terms.fold(name).replace('"', " ") + '"'
    given = {"phrase": phrase, "wing": wing, "before": before, "limit": limit}
    return ledger.execute(query, given).fetchall()

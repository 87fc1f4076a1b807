"""The queries behind unasked recall. Each reads a few rows by an index."""

from typing import NamedTuple

from mempalace.agents import registry
from mempalace.conversation.messages import Role
from mempalace.store.connection import Ledger, raw
from mempalace.store.scope import Scope
from mempalace.store.texts import drawer_length


class Origin(NamedTuple):
    """Where a drawer came from: its exchange and branch, and its session's folder and client."""

    exchange: int = 0
    branch: str = ""
    folder: str = ""
    client: str = ""


def is_in_context(ledger: Ledger, drawer: str, session: int, since: int) -> bool:
    """True if a drawer is part of a session since a given time, so that the agent still has it.

    A forked session also has the drawers that it shares with its parent.
    """
    query = """SELECT timestamp >= ?3 AND (thread IN (SELECT id FROM threads WHERE session = ?2)
                      OR id IN (SELECT drawer FROM borrowed WHERE session = ?2))
               FROM drawers WHERE name = ?1"""
    return bool(ledger.number(query, drawer, session, since))


def origin(ledger: Ledger, drawer: str) -> Origin:
    """Look up where a drawer came from. All fields are empty for an unknown id."""
    query = """SELECT coalesce(exchange, 0), branch, coalesce(folder, ''), coalesce(client, '')
               FROM drawers d LEFT JOIN sessions s ON s.id = d.session WHERE d.name = ?"""
    row = ledger.execute(query, (drawer,)).fetchone()
    return Origin(*row) if row else Origin()


def speaker(ledger: Ledger, drawer: str, role: str) -> str:
    """Name who wrote something in a drawer: the agent by its name, or else the role."""
    if role == Role.ASSISTANT:
        return registry.agent_named(origin(ledger, drawer).client).assistant
    return "Log" if role == Role.IMPORTED else role.capitalize()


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


def leads_to_call(ledger: Ledger, message: int) -> bool:
    """True if the agent went straight on to a tool call after a reply."""
    query = """SELECT m.role = 'tool_call' FROM entries e
               CROSS JOIN entries n ON n.thread = e.thread AND n.id > e.id
               CROSS JOIN messages m ON m.id = n.message AND m.role != 'tool_result'
               WHERE e.message = ? ORDER BY n.id LIMIT 1"""
    return bool(ledger.number(query, message))


def follows_a_stop(ledger: Ledger, prompt: int) -> bool:
    """True if the user interrupted the agent, or refused its call, just before a prompt."""
    query = """SELECT m.role = 'interruption' OR c.outcome IN ('refused', 'interrupted')
               FROM entries e CROSS JOIN entries b ON b.thread = e.thread AND b.id < e.id
               CROSS JOIN messages m ON m.id = b.message AND m.role != 'tool_result'
               LEFT JOIN calls c ON c.message = m.id
               WHERE e.message = ? ORDER BY b.id DESC LIMIT 1"""
    return bool(ledger.number(query, prompt))


def last_activity(ledger: Ledger, wing: int, before: int) -> int:
    """Return when a wing's latest session ended, or `before` if that is earlier."""
    return min(before, ledger.number("SELECT max(ended) FROM sessions WHERE wing = ?", wing))


def has_turns(ledger: Ledger, session: int, before: int) -> bool:
    """True if the agent had already replied in a session before a time."""
    query = f"""SELECT 1 FROM threads t
               CROSS JOIN drawers d ON d.thread = t.id AND d.kind = 'speech'
               WHERE t.session = ? AND d.timestamp < ?
               AND d.prompt_length < {drawer_length("d.id")} LIMIT 1"""
    return bool(ledger.number(query, session, before))

"""Reads what a session did: its commits, pull requests, tickets, tasks and edits.

A commit or an edit happened even if the user went back from it, so those are listed in any scope.
"""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from mempalace.conversation.tool_input import command_of, from_text
from mempalace.store.connection import Ledger
from mempalace.store.scope import Scope
from mempalace.store.texts import first_drawer, message_text

_ENTRIES = "threads t CROSS JOIN entries e ON e.thread = t.id AND t.session = :session"
_IN_ORDER = "ORDER BY m.timestamp, e.id"
_FIRST_DRAWER = f"CROSS JOIN drawers d ON d.id = {first_drawer('e.message')}"


class StoredCommit(NamedTuple):
    """A commit that a session made. `results.Commit` is its public form."""

    sha: str | None  # None if git printed none
    subject: str
    branch: str
    time: int
    drawer: str
    call: int  # the row of the call that made it
    number: int  # its place among that call's commits
    folder: str | None  # None for the session's own
    rewrite: str  # amend or copy, if it was made from an earlier commit


class PullRequest(NamedTuple):
    """A pull request that a session opened or linked, with the branch that the session was on."""

    url: str
    branch: str
    time: int
    drawer: str
    folder: str | None  # None for the session's own
    is_opened: bool  # and not only linked, as after a push to its branch


class Ticket(NamedTuple):
    """A ticket that a session opened, by its address or key."""

    name: str
    drawer: str


class EditedFile(NamedTuple):
    """A file that a session edited, with the branch, time and drawer of its last edit."""

    path: str
    branch: str
    time: int  # 0 if the user went back from all of its edits
    drawer: str


class StoredTask(NamedTuple):
    """An item of the agent's task list, with the time and drawer of its last change."""

    key: str
    subject: str
    status: str
    time: int
    drawer: str


class ShellCommand(NamedTuple):
    """A command line that the agent or the user ran."""

    text: str
    time: int


def commits(ledger: Ledger, session: int, scope: Scope) -> list[StoredCommit]:
    """List a session's commits, the oldest first.

    If git did not name the branch of one in the session's folder, it is the session's branch.
    """
    query = f"""SELECT nullif(k.sha, ''), k.subject,
                       coalesce(nullif(k.branch, ''), iif(k.folder IS NULL, d.branch, '')),
                       m.timestamp, d.name, m.id, k.number, k.folder, k.rewrite
                FROM {_ENTRIES} CROSS JOIN commits k ON k.call = e.message {_join_message(scope)}
                {_FIRST_DRAWER} {_IN_ORDER}, k.number"""
    return [StoredCommit(*row) for row in _rows(ledger, query, session)]


def pull_requests(ledger: Ledger, session: int, scope: Scope) -> list[PullRequest]:
    """List a session's pull requests, each as it was opened, or else first linked."""
    query = f"""SELECT p.url, d.branch, m.timestamp, d.name, p.folder, m.role = 'tool_call'
                FROM {_ENTRIES} CROSS JOIN pull_requests p ON p.message = e.message
                {_join_message(scope)} {_FIRST_DRAWER} {_IN_ORDER}"""
    found: dict[str, PullRequest] = {}
    for row in _rows(ledger, query, session):
        request = PullRequest(*row)
        if request.is_opened or request.url not in found:
            found[request.url] = request
    return list(found.values())


def tickets(ledger: Ledger, session: int, scope: Scope) -> list[Ticket]:
    """List the tickets that a session opened."""
    query = f"""SELECT k.name, d.name FROM {_ENTRIES} CROSS JOIN tickets k ON k.call = e.message
                {_join_message(scope)} {_FIRST_DRAWER} {_IN_ORDER}"""
    return [Ticket(*each) for each in dict(_rows(ledger, query, session)).items()]


def tasks(ledger: Ledger, session: int, scope: Scope) -> list[StoredTask]:
    """Rebuild the main agent's task list as a session left it, by replaying the stored changes."""
    query = f"""SELECT k.number, k.key, k.subject, k.status, m.timestamp, d.name
                FROM {_ENTRIES} CROSS JOIN task_changes k ON k.call = e.message
                {_join_message(scope)} CROSS JOIN calls c ON c.message = m.id {_FIRST_DRAWER}
                WHERE t.agent = '' AND {scope.entry()} AND c.outcome IN ('passed', 'unknown')
                ORDER BY e.id, k.number"""
    found: dict[str, StoredTask] = {}
    for number, key, subject, status, *where in _rows(ledger, query, session):
        if not number:
            found.clear()
        elif before := found.get(key):
            found[key] = StoredTask(key, subject or before.subject, status or before.status, *where)
        elif subject:
            found[key] = StoredTask(key, subject, status or "pending", *where)
    return [task for task in found.values() if task.status != "deleted"]


def edited_files(ledger: Ledger, session: int, scope: Scope) -> list[EditedFile]:
    """List the files that a session edited, the most edited first."""
    query = f"""SELECT f.path, d.branch, max(iif(e.is_rewound, 0, m.timestamp)), d.name
                FROM {_ENTRIES} CROSS JOIN applied_edits f ON f.call = e.message
                {_join_message(scope)} {_FIRST_DRAWER}
                GROUP BY f.path ORDER BY count(*) DESC, f.path"""
    return [EditedFile(*row) for row in _rows(ledger, query, session)]


def commands_between(
    ledger: Ledger, session: int, first: int, last: int, limit: int
) -> Iterator[ShellCommand]:
    """Yield a session's shell commands between two times, the latest first.

    The user's own commands are included, and refused ones are not.
    """
    query = f"""SELECT m.id, m.timestamp, c.shape
                FROM {_ENTRIES} CROSS JOIN messages m ON m.id = e.message
                LEFT JOIN calls c ON c.message = m.id WHERE m.timestamp BETWEEN :first AND :last
                AND (m.role = 'shell' OR c.action = 'run' AND c.outcome != 'refused')
                ORDER BY m.timestamp DESC LIMIT :limit"""
    given = {"session": session, "first": first, "last": last, "limit": limit}
    for message, time, shape in ledger.execute(query, given).fetchall():
        text = message_text(ledger, message)
        yield ShellCommand(command_of(from_text(text, json.loads(shape))) if shape else text, time)


def prompts_after(ledger: Ledger, session: int, time: int) -> int:
    """Count the prompts of a session that came after a time."""
    query = f"""SELECT count(*) FROM {_ENTRIES} AND e.is_prompt
                CROSS JOIN messages m ON m.id = e.message AND m.timestamp > :time"""
    return int(ledger.execute(query, {"session": session, "time": time}).fetchone()[0])


def sessions_after(ledger: Ledger, wing: int, time: int, limit: int) -> list[int]:
    """List the rows of a wing's sessions that ended after a time, the first to end first."""
    query = "SELECT id FROM sessions WHERE wing = ? AND ended > ? ORDER BY ended LIMIT ?"
    return [session for (session,) in ledger.execute(query, (wing, time, limit))]


def _join_message(scope: Scope) -> str:
    """Build SQL that joins a session's entry `e` to its message `m`, if the scope shows that."""
    return f"CROSS JOIN messages m ON m.id = e.message AND {scope.message()}"


def _rows(ledger: Ledger, query: str, session: int) -> list[Any]:
    """Run a query whose only parameter is `:session`, and return all its rows."""
    return ledger.execute(query, {"session": session}).fetchall()

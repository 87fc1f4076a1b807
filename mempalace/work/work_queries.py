"""Reads what a session did: its commits, pull requests, tasks and edits.

A commit or an edit happened even if the user went back from it, so those are listed in any scope.
"""

from __future__ import annotations

from typing import Any

from mempalace.store.connection import Ledger, raw
from mempalace.store.scope import Scope
from mempalace.store.texts import first_drawer

_ENTRIES = "threads t CROSS JOIN entries e ON e.thread = t.id AND t.session = :session"
_IN_ORDER = "ORDER BY m.timestamp, e.id"
_FIRST_DRAWER = f"CROSS JOIN drawers d ON d.id = {first_drawer('e.message')}"
_RECENT = 200  # sessions in whose folders a project is looked for


class Commit:
    """`sha` is None if git printed none, and `call` is the row of the call that made it."""

    def __init__(self, *row: Any) -> None:
        self.sha: str | None = row[0]
        self.subject: str = row[1]
        self.branch: str = row[2]
        self.time: int = row[3]
        self.drawer: str = row[4]
        self.call: int = row[5]


class PullRequest:
    """`branch` is the one that the session was on."""

    def __init__(self, url: str, branch: str, time: int, drawer: str) -> None:
        self.url = url
        self.branch = branch
        self.time = time
        self.drawer = drawer


class EditedFile:
    """With its last edit. `time` is 0 if the user went back from all of them."""

    def __init__(self, path: str, branch: str, time: int, drawer: str) -> None:
        self.path = path
        self.branch = branch
        self.time = time
        self.drawer = drawer


class Task:
    """`time` and `drawer` are those of its last change."""

    def __init__(self, key: str, subject: str, status: str, time: int, drawer: str) -> None:
        self.key = key
        self.subject = subject
        self.status = status
        self.time = time
        self.drawer = drawer


def commits(ledger: Ledger, session: int, scope: Scope) -> list[Commit]:
    """If git did not name the branch, it is the one that the session was on."""
    query = f"""SELECT nullif(k.sha, ''), k.subject, coalesce(nullif(k.branch, ''), d.branch),
                       m.timestamp, d.name, m.id
                FROM {_ENTRIES} CROSS JOIN commits k ON k.call = e.message {_message(scope)}
                {_FIRST_DRAWER} {_IN_ORDER}, k.number"""
    return [Commit(*row) for row in _rows(ledger, query, session)]


def pull_requests(ledger: Ledger, session: int, scope: Scope) -> list[PullRequest]:
    """Each once, as it was first opened or linked."""
    query = f"""SELECT p.url, d.branch, m.timestamp, d.name
                FROM {_ENTRIES} CROSS JOIN pull_requests p ON p.message = e.message
                {_message(scope)} {_FIRST_DRAWER} {_IN_ORDER}"""
    found: dict[str, PullRequest] = {}
    for row in _rows(ledger, query, session):
        found.setdefault(row[0], PullRequest(*row))
    return [*found.values()]


def tasks(ledger: Ledger, session: int, scope: Scope) -> list[Task]:
    """The main thread's list as it was left."""
    query = f"""SELECT k.number, k.key, k.subject, k.status, m.timestamp, d.name
                FROM {_ENTRIES} CROSS JOIN task_changes k ON k.call = e.message {_message(scope)}
                CROSS JOIN calls c ON c.message = m.id {_FIRST_DRAWER}
                WHERE t.agent = '' AND {scope.entry()} AND c.outcome IN ('passed', 'unknown')
                ORDER BY e.id, k.number"""
    found: dict[str, Task] = {}
    for number, key, subject, status, *where in _rows(ledger, query, session):
        if not number:
            found.clear()
        elif before := found.get(key):
            found[key] = Task(key, subject or before.subject, status or before.status, *where)
        elif subject:
            found[key] = Task(key, subject, status or "pending", *where)
    return [task for task in found.values() if task.status != "deleted"]


def edited_files(ledger: Ledger, session: int, scope: Scope) -> list[EditedFile]:
    """The most edited first."""
    query = f"""SELECT f.path, d.branch, max(iif(e.is_rewound, 0, m.timestamp)), d.name
                FROM {_ENTRIES} CROSS JOIN applied_edits f ON f.call = e.message {_message(scope)}
                {_FIRST_DRAWER} GROUP BY f.path ORDER BY count(*) DESC, f.path"""
    return [EditedFile(*row) for row in _rows(ledger, query, session)]


def commands_between(
    ledger: Ledger, session: int, first: int, last: int, limit: int
) -> list[tuple[int, int]]:
    """The row and time of the latest commands that were not refused, the user's own included."""
    query = f"""SELECT m.id, m.timestamp FROM {_ENTRIES} CROSS JOIN messages m ON m.id = e.message
                LEFT JOIN calls c ON c.message = m.id WHERE m.timestamp BETWEEN :first AND :last
                AND (m.role = 'shell' OR c.action = 'run' AND c.outcome != 'refused')
                ORDER BY m.timestamp DESC LIMIT :limit"""
    given = {"session": session, "first": first, "last": last, "limit": limit}
    return ledger.execute(query, given).fetchall()


def sessions_after(ledger: Ledger, wing: int, time: int, limit: int) -> list[int]:
    """Those that were still going on then or began later, the first to end first."""
    query = "SELECT id FROM sessions WHERE wing = ? AND ended > ? ORDER BY ended LIMIT ?"
    return [session for (session,) in ledger.execute(query, (wing, time, limit))]


def project_folders(ledger: Ledger, wing: int) -> tuple[list[str], list[str]]:
    """A wing's roots, and the folders in which its latest sessions started."""
    roots = ledger.execute("SELECT path FROM wing_roots WHERE wing = ?", (wing,))
    latest = ledger.execute(
        """SELECT DISTINCT folder FROM (
               SELECT folder FROM sessions WHERE wing = ? ORDER BY ended DESC LIMIT ?)
           WHERE folder != ''""",
        (wing, _RECENT),
    )
    return [path for (path,) in roots], [path for (path,) in latest]


def latest_edits(
    ledger: Ledger, wing: int, paths: list[str], limit: int, scope: Scope
) -> list[tuple[int, int, int, int]]:
    """The exchange, call, time and session of applied edits that the user did not go back from."""
    query = f"""SELECT f.exchange, f.call, m.timestamp, min(s.id) FROM applied_edits f
                CROSS JOIN entries e ON e.message = f.call AND {scope.entry()} {_message(scope)}
                CROSS JOIN threads t ON t.id = e.thread
                CROSS JOIN sessions s ON s.id = t.session AND s.wing = :wing
                WHERE f.id IN (SELECT id FROM call_files WHERE path = CAST(:path AS TEXT) AND edited
                               ORDER BY exchange DESC LIMIT 500)
                GROUP BY f.call ORDER BY m.timestamp DESC LIMIT :limit"""
    given = {"wing": wing, "limit": limit}
    rows = [row for path in paths for row in ledger.execute(query, given | {"path": raw(path)})]
    return sorted(rows, key=lambda row: -row[2])[:limit]


def _message(scope: Scope) -> str:
    """Build the join from an entry `e` to its message `m`, if that is visible."""
    return f"CROSS JOIN messages m ON m.id = e.message AND {scope.message()}"


def _rows(ledger: Ledger, query: str, session: int) -> list[Any]:
    return ledger.execute(query, {"session": session}).fetchall()

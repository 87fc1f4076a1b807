"""Implements `Palace.work`, which lists all that a session did."""

import json
from collections.abc import Iterator

from mempalace.conversation import tool_input
from mempalace.conversation.patches import patch_of
from mempalace.core import clock
from mempalace.store.calls import decompress_patch
from mempalace.store.connection import Ledger
from mempalace.store.scope import TEAM, Scope
from mempalace.store.texts import first_drawer_id, message_text
from mempalace.work import work_queries
from mempalace.work.project_paths import ProjectPaths
from mempalace.work.results import Call, Commit, Edit, Task, WorkRecord
from mempalace.work.rewritten_commits import listed_once

_IN_SESSION = """threads t JOIN entries e ON e.thread = t.id AND t.session = ?
                 JOIN messages m ON m.id = e.message"""
_IN_ORDER = "ORDER BY m.timestamp, e.id"
_WHEN_AND_WHERE = f"m.timestamp, {first_drawer_id('m.id')}"


def read(ledger: Ledger, session: int) -> WorkRecord:
    """Read a session's tool calls, edits, commits, pull requests, tasks and tickets."""
    query = "SELECT name, wing FROM sessions WHERE id = ?"
    name, wing = ledger.execute(query, (session,)).fetchone()
    paths = ProjectPaths(ledger, wing)
    commits = listed_once(work_queries.commits(ledger, session, TEAM), paths)
    return WorkRecord(
        name,
        list(_calls(ledger, session, TEAM)),
        list(_edits(ledger, session, TEAM)),
        [public_commit(each, paths) for each in commits],
        [each.url for each in work_queries.pull_requests(ledger, session, TEAM)],
        [public_task(each) for each in work_queries.tasks(ledger, session, TEAM)],
        [each.name for each in work_queries.tickets(ledger, session, TEAM)],
    )


def public_commit(commit: work_queries.StoredCommit, paths: ProjectPaths) -> Commit:
    """Convert a stored commit to the type that `Palace` returns, as seen from a project."""
    when = clock.to_iso(commit.time)
    folder = None if not commit.folder or paths.holds(commit.folder) else commit.folder
    return Commit(commit.sha, commit.subject, commit.branch, when, commit.drawer, folder)


def public_task(task: work_queries.StoredTask) -> Task:
    """Convert a stored task to the type that `Palace` returns."""
    return Task(task.key, task.subject, task.status)


def _calls(ledger: Ledger, session: int, scope: Scope) -> Iterator[Call]:
    """Yield a session's tool calls, the oldest first."""
    query = f"""SELECT m.id, c.name, c.action, c.shape, c.outcome, c.exit_code, {_WHEN_AND_WHERE},
                       {first_drawer_id("c.exchange")}, nullif(t.agent, ''), nullif(c.subagent, ''),
                       e.is_rewound
                FROM {_IN_SESSION} JOIN calls c ON c.message = m.id
                WHERE {scope.message()} {_IN_ORDER}"""
    for row in ledger.execute(query, (session,)):
        message, name, action, shape, outcome, code, time, *places, is_rewound = row
        given = tool_input.from_text(message_text(ledger, message), json.loads(shape))
        drawer, exchange, agent, subagent = places
        where = clock.to_iso(time), drawer, exchange, agent, subagent
        yield Call(name, action, given, outcome, code, *where, bool(is_rewound))


def _edits(ledger: Ledger, session: int, scope: Scope) -> Iterator[Edit]:
    """Yield a session's applied edits with their patches, the oldest first."""
    query = f"""SELECT f.id, f.path, {_WHEN_AND_WHERE} FROM {_IN_SESSION}
                JOIN applied_edits f ON f.call = m.id WHERE {scope.message()} {_IN_ORDER}, f.id"""
    for edit, path, time, drawer in ledger.execute(query, (session,)):
        yield Edit(path, patch(ledger, edit), clock.to_iso(time), drawer)


def patch(ledger: Ledger, edit: int) -> str:
    """Return the patch of an edit, given its row in `call_files`.

    If none was stored, it is built from the call's input.
    """
    query = """SELECT f.call, f.path, f.patch, c.shape FROM call_files f
               JOIN calls c ON c.message = f.call WHERE f.id = ?"""
    call, path, packed, shape = ledger.execute(query, (edit,)).fetchone()
    text = message_text(ledger, call)
    if packed:
        return decompress_patch(packed, text)
    return patch_of(tool_input.from_text(text, json.loads(shape)), path)

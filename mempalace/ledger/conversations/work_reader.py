"""Reads a session's work record back."""

from __future__ import annotations

import json
from collections.abc import Iterator

from mempalace.core import clock, tool_input
from mempalace.core.patches import patch_of
from mempalace.core.results.work import Call, Commit, Edit, Task, WorkRecord
from mempalace.ledger.conversations.messages import message_text
from mempalace.ledger.conversations.work_writer import stored_patch
from mempalace.ledger.file.connection import Ledger

_IN_SESSION = """threads t JOIN entries e ON e.thread = t.id AND t.session = ?
                 JOIN messages m ON m.id = e.message"""
_IN_ORDER = "ORDER BY m.timestamp, e.id"
_DRAWER = "(SELECT name FROM spans JOIN drawers ON id = drawer WHERE message = {} ORDER BY id)"
_WHEN_AND_WHERE = f"m.timestamp, {_DRAWER.format('m.id')}"


def read(ledger: Ledger, session: int) -> WorkRecord:
    (name,) = ledger.execute("SELECT name FROM sessions WHERE id = ?", (session,)).fetchone()
    done = [*calls(ledger, session)], [*edits(ledger, session)], [*commits(ledger, session)]
    return WorkRecord(name, *done, pull_requests(ledger, session), tasks(ledger, session))


def calls(ledger: Ledger, session: int) -> Iterator[Call]:
    query = f"""SELECT m.id, c.name, c.action, c.shape, c.outcome, c.exit_code, {_WHEN_AND_WHERE},
                       {_DRAWER.format("c.exchange")}, nullif(t.agent, ''), nullif(c.subagent, ''),
                       e.is_rewound
                FROM {_IN_SESSION} JOIN calls c ON c.message = m.id {_IN_ORDER}"""
    for row in ledger.execute(query, (session,)):
        message, name, action, shape, outcome, code, time, *places, is_rewound = row
        given = tool_input.from_text(message_text(ledger, message), json.loads(shape))
        drawer, exchange, agent, subagent = places
        where = clock.to_iso(time), drawer, exchange, agent, subagent
        yield Call(name, action, given, outcome, code, *where, bool(is_rewound))


def edits(ledger: Ledger, session: int) -> Iterator[Edit]:
    query = f"""SELECT m.id, f.path, f.patch, c.shape, {_WHEN_AND_WHERE} FROM {_IN_SESSION}
                JOIN applied_edits f ON f.call = m.id JOIN calls c ON c.message = m.id
                {_IN_ORDER}, f.id"""
    for message, path, packed, shape, time, drawer in ledger.execute(query, (session,)):
        text = message_text(ledger, message)
        if packed:
            patch = stored_patch(packed, text)
        else:
            patch = patch_of(tool_input.from_text(text, json.loads(shape)), path)
        yield Edit(path, patch, clock.to_iso(time), drawer)


def commits(ledger: Ledger, session: int) -> Iterator[Commit]:
    """If git did not name the branch, it is the one that the session was on."""
    branch = "(SELECT branch FROM spans JOIN drawers ON id = drawer WHERE message = m.id)"
    query = f"""SELECT nullif(k.sha, ''), k.subject, coalesce(nullif(k.branch, ''), {branch}),
                       {_WHEN_AND_WHERE}
                FROM {_IN_SESSION} JOIN commits k ON k.call = m.id {_IN_ORDER}, k.number"""
    for sha, subject, on, time, drawer in ledger.execute(query, (session,)):
        yield Commit(sha, subject, on, clock.to_iso(time), drawer)


def pull_requests(ledger: Ledger, session: int) -> list[str]:
    query = f"SELECT url FROM {_IN_SESSION} JOIN pull_requests p ON p.message = m.id {_IN_ORDER}"
    return [*dict.fromkeys(url for (url,) in ledger.execute(query, (session,)))]


def tasks(ledger: Ledger, session: int) -> list[Task]:
    query = f"""SELECT k.number, k.key, k.subject, k.status FROM {_IN_SESSION}
                JOIN task_changes k ON k.call = m.id JOIN calls c ON c.message = m.id
                WHERE t.agent = '' AND c.outcome IN ('passed', 'unknown') ORDER BY e.id, k.number"""
    found: dict[str, Task] = {}
    for number, key, subject, status in ledger.execute(query, (session,)):
        if not number:
            found.clear()
        elif key in found or subject:
            before = found.get(key) or Task(key, "", "pending")
            found[key] = Task(key, subject or before.subject, status or before.status)
    return [task for task in found.values() if task.status != "deleted"]

"""The queries behind `why`: edits by file or by session, and what was said around them."""

import re
from typing import NamedTuple

from mempalace.store.connection import Ledger, raw
from mempalace.store.scope import Scope, visible_from
from mempalace.store.texts import first_drawer, first_drawer_id

_DRAWER = f"CROSS JOIN drawers d ON d.id = {first_drawer('m.id')}"
# A fork shares its parent's edits, which stay with the session that was saved first.
_EDITS = f"""SELECT f.id, f.path, m.timestamp, d.name, s.wing, s.id, coalesce(s.folder, ''), t.id,
                    t.agent, min(e.id), f.exchange, e.is_rewound
             FROM {{}} CROSS JOIN sessions s ON s.id = t.session
             CROSS JOIN messages m ON m.id = f.call {_DRAWER} WHERE {{}} GROUP BY f.id"""
_OF_CALL = """CROSS JOIN entries e ON e.message = f.call CROSS JOIN threads t ON t.id = e.thread"""
_END = 2**62


class AppliedEdit(NamedTuple):
    """An edit that was applied to a file, with its place in a session.

    `id` is its row of `call_files`, and `folder` the one in which its session started. A call that
    made a commit stands in for edits that are not known, with 0 for its `id` and no `path`.
    """

    id: int
    path: str
    time: int
    drawer: str
    wing: int
    session: int
    folder: str
    thread: int
    agent: str
    entry: int
    exchange: int
    is_rewound: bool


class Spoken(NamedTuple):
    """A prompt, reply or plan, with its entry in a thread."""

    entry: int
    message: int
    role: str


class FileRead(NamedTuple):
    """A call that read a file: its time, and the row of its result."""

    time: int
    result: int


class CommitKey(NamedTuple):
    """Where a commit is recorded: its session, its call, its place in that call, and its wing."""

    session: int
    call: int
    number: int
    wing: int


class ThreadPlace(NamedTuple):
    """An entry of a thread, with the message that opened its exchange."""

    thread: int
    entry: int
    exchange: int


def paths_ending(ledger: Ledger, end: str) -> list[str]:
    """List the recorded file paths that end with this text."""
    query = "SELECT DISTINCT path FROM call_files WHERE substr(path, -?) = CAST(? AS TEXT)"
    return [path for (path,) in ledger.execute(query, (len(end), raw(end)))]


def edits_of_path(ledger: Ledger, path: str, scope: Scope) -> list[AppliedEdit]:
    """List the applied edits of one path, by sessions of any wing."""
    condition = f"f.path = CAST(? AS TEXT) AND {scope.message()}"
    query = _EDITS.format(f"applied_edits f {_OF_CALL}", condition)
    return [AppliedEdit(*row) for row in ledger.execute(query, (raw(path),))]


def call_as_edit(ledger: Ledger, commit: CommitKey) -> AppliedEdit:
    """Read the call that made a commit, as an edit of no file."""
    call = "(SELECT 0 AS id, '' AS path, message AS call, exchange FROM calls WHERE message = ?)"
    query = _EDITS.format(f"{call} f {_OF_CALL}", "t.session = ?")
    return AppliedEdit(*ledger.execute(query, (commit.call, commit.session)).fetchone())


def edits_of_session(ledger: Ledger, session: int, scope: Scope) -> list[AppliedEdit]:
    """List the applied edits of a session and its subagents."""
    tables = """threads t CROSS JOIN entries e ON e.thread = t.id
                CROSS JOIN applied_edits f ON f.call = e.message"""
    rows = ledger.execute(_EDITS.format(tables, f"t.session = ? AND {scope.message()}"), (session,))
    return [AppliedEdit(*row) for row in rows]


def reads_of_path(ledger: Ledger, path: str, scope: Scope) -> list[FileRead]:
    """List the calls that read a file successfully."""
    query = f"""SELECT m.timestamp, c.result FROM call_files f JOIN calls c ON c.message = f.call
                JOIN messages m ON m.id = f.call AND {scope.message()}
                WHERE f.path = CAST(? AS TEXT)
                AND c.action = 'read' AND c.outcome = 'passed' AND c.result NOT NULL"""
    return [FileRead(*row) for row in ledger.execute(query, (raw(path),))]


def commits_like(ledger: Ledger, name: str, scope: Scope) -> list[CommitKey]:
    """Find the recorded commits that a sha, a drawer's id or a subject names.

    A sha and an id may be abbreviated. A commit for which git printed no sha has only the others.
    """
    conditions = (
        """f.sha >= substr(:id, 1, 4) AND f.sha < substr(:id, 1, 4) || 'g'
           AND (instr(:id, f.sha) = 1 OR instr(f.sha, :id) = 1)""",
        f"instr({first_drawer_id('f.call')}, :id) = 1",
        "f.subject = CAST(:name AS TEXT)",
    )
    is_id = re.fullmatch(r"[0-9a-fA-F]{4,64}", name)
    given = {"id": name.lower() if is_id else None, "name": raw(name)}
    for condition in conditions:
        query = f"""SELECT s.id, f.call, f.number, s.wing, min(e.id) FROM commits f {_OF_CALL}
                    CROSS JOIN sessions s ON s.id = t.session
                    CROSS JOIN messages m ON m.id = f.call AND {scope.message()}
                    WHERE {condition} GROUP BY f.call, f.number"""
        if found := [CommitKey(*row[:-1]) for row in ledger.execute(query, given)]:
            return found
    return []


def place_in_main_thread(ledger: Ledger, edit: AppliedEdit) -> ThreadPlace:
    """Find an edit's position in its session's main conversation, as opposed to a subagent's.

    A subagent's edit is placed at the moment when the subagent began.
    """
    query = f"""SELECT e.thread, e.id, d.exchange FROM threads t
                CROSS JOIN entries e ON e.thread = t.id
                CROSS JOIN messages m ON m.id = e.message {_DRAWER}
                WHERE t.session = ? AND t.agent = '' AND m.timestamp <= (
                    SELECT timestamp FROM entries x JOIN messages y ON y.id = x.message
                    WHERE x.thread = ? ORDER BY x.id LIMIT 1)
                ORDER BY e.id DESC LIMIT 1"""
    found = ledger.execute(query, (edit.session, edit.thread)).fetchone() if edit.agent else None
    return ThreadPlace(*found) if found else ThreadPlace(edit.thread, edit.entry, edit.exchange)


def prompts_up_to(ledger: Ledger, thread: int, entry: int, limit: int) -> list[Spoken]:
    """List a conversation's prompts and plans up to a given message, the latest first.

    Prompts that the user had rewound before that message are left out.
    """
    query = f"""SELECT e.id, m.id, m.role FROM entries e CROSS JOIN messages m ON m.id = e.message
                WHERE e.thread = :thread AND e.id <= :entry
                AND m.role IN ('user', 'command', 'plan') AND {visible_from(":entry")}
                ORDER BY e.id DESC LIMIT :limit"""
    rows = ledger.execute(query, {"thread": thread, "entry": entry, "limit": limit})
    return [Spoken(*row) for row in rows]


def replies_around(ledger: Ledger, thread: int, first: int, entry: int, limit: int) -> list[Spoken]:
    """List the agent's replies and plans nearest to a given message of a conversation, in order.

    They lie between the entry `first` and the end of the exchange that `entry` is in.
    """
    query = f"""SELECT * FROM (
                    SELECT e.id, m.id, m.role FROM entries e
                    CROSS JOIN messages m ON m.id = e.message
                    WHERE e.thread = :thread AND m.role IN ('assistant', 'subagent_reply', 'plan')
                    AND {visible_from(":entry")}
                    AND e.id >= :first AND e.id < coalesce((
                        SELECT x.id FROM entries x JOIN messages y ON y.id = x.message
                        WHERE x.thread = :thread AND x.id > :entry
                        AND (x.is_prompt OR y.role IN ('command', 'plan'))
                        ORDER BY x.id LIMIT 1), :end)
                    ORDER BY abs(e.id - :entry) LIMIT :limit) ORDER BY 1"""
    given = {"thread": thread, "first": first, "entry": entry, "end": _END, "limit": limit}
    return [Spoken(*row) for row in ledger.execute(query, given)]

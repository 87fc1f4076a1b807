"""Reads a session's threads, and overviews of the palace.

A stretch costs the same wherever it lies.
"""

import json
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from mempalace.conversation import provenance, tool_input
from mempalace.conversation.messages import Client
from mempalace.store import notes
from mempalace.store.calls import decompress_patch
from mempalace.store.connection import Ledger, raw
from mempalace.store.results import Note
from mempalace.store.texts import messages_held_by, parsed_quotations, pieces_of

END = 2**62  # past every entry

_OPENS = "(e.is_prompt OR EXISTS (SELECT 1 FROM drawers WHERE exchange = e.message))"


class Entry(NamedTuple):
    """A message at its place in a thread. `drawers` are the ids of those that hold it."""

    id: int
    opens: bool
    role: str
    timestamp: int
    call_id: str | None
    uuid: str
    is_rewound: bool
    tool: str | None  # this and the next six are those of a tool call
    action: str | None
    outcome: str | None
    subagent: str | None
    shape: str | None
    exit_code: int | None
    packed_patch: bytes | None
    stored_quotations: str | None
    text: str
    drawers: list[str]

    @property
    def without_quotations(self) -> str:
        """The text, with a short label in place of each stretch that the user did not type."""
        return provenance.elided(self.text, parsed_quotations(self.stored_quotations))

    @property
    def input(self) -> object:
        """The arguments of a tool call, or None for another message."""
        return tool_input.from_text(self.text, json.loads(self.shape)) if self.shape else None

    @property
    def patch(self) -> str:
        """The patch that an edit applied to its file, if the agent reported one."""
        return decompress_patch(self.packed_patch, self.text) if self.packed_patch else ""


class Thread(NamedTuple):
    """A session's main conversation, or a subagent's."""

    id: int
    agent: str
    first: int  # its first entry
    started: int


class Position(NamedTuple):
    """An entry, and the thread that it is in."""

    thread: int
    entry: int


class OutlineItem(NamedTuple):
    """An entry and its time. `kind` is its action if it is a tool call, or else its role."""

    entry: int
    timestamp: int
    kind: str


def threads(ledger: Ledger, session: int) -> list[Thread]:
    """List a session's main conversation and then its subagents', in the order that they began.

    Those with no message are left out, as is what MemPalace 3.x had of a session that is now mined.
    """
    rows = ledger.execute(
        """SELECT t.id, t.agent, e.id, m.timestamp
           FROM sessions s JOIN threads t ON t.session = s.id
           JOIN entries e ON e.id = (SELECT min(id) FROM entries WHERE thread = t.id)
           JOIN messages m ON m.id = e.message
           WHERE s.id = :id AND (t.agent != :old OR s.client = :old)
           ORDER BY t.agent != '', m.timestamp""",
        {"id": session, "old": Client.LEGACY},
    )
    return [Thread(*row) for row in rows]


def callers(ledger: Ledger, session: int) -> dict[str, Position]:
    """Find, for each subagent of a session, the first call that started it."""
    query = """SELECT c.subagent, t.id, min(e.id) FROM threads t
               CROSS JOIN entries e ON e.thread = t.id CROSS JOIN calls c ON c.message = e.message
               WHERE t.session = ? AND c.subagent != '' GROUP BY c.subagent"""
    rows = ledger.execute(query, (session,))
    return {agent: Position(thread, entry) for agent, thread, entry in rows}


def entry_at(ledger: Ledger, thread: int, time: int) -> int:
    """Find the position of a conversation's last message at or before a time, or 0."""
    query = """SELECT e.id FROM entries e CROSS JOIN messages m ON m.id = e.message
               WHERE e.thread = ? AND m.timestamp <= ? ORDER BY e.id DESC LIMIT 1"""
    return ledger.number(query, thread, time)


def outline(ledger: Ledger, thread: int) -> list[OutlineItem]:
    """List the position, time and kind of each message in a conversation, without its text."""
    query = """SELECT e.id, m.timestamp, coalesce(c.action, m.role)
               FROM entries e CROSS JOIN messages m ON m.id = e.message
               LEFT JOIN calls c ON c.message = m.id WHERE e.thread = ? ORDER BY e.id"""
    return [OutlineItem(*row) for row in ledger.execute(query, (thread,))]


def last_source(ledger: Ledger, thread: int) -> tuple[str, bool]:
    """Find the file that a conversation's last message came from, and whether it is archived."""
    query = """SELECT f.path, EXISTS (SELECT 1 FROM archive WHERE source = f.id)
               FROM entries e CROSS JOIN sources f ON f.id = e.source
               WHERE e.thread = ? ORDER BY e.id DESC LIMIT 1"""
    return ledger.execute(query, (thread,)).fetchone() or ("", False)


def place_of(ledger: Ledger, session: int, drawer: str) -> Position | None:
    """Find the conversation and position in a session at which a drawer begins, or None."""
    row = ledger.execute(
        f"""SELECT e.thread, e.id FROM drawers d
           CROSS JOIN entries e ON e.message IN {messages_held_by("d.id")}
           CROSS JOIN threads t ON t.id = e.thread
           WHERE d.name = CAST(? AS TEXT) AND t.session = ? ORDER BY e.id LIMIT 1""",
        (raw(drawer), session),
    ).fetchone()
    return Position(*row) if row else None


def openers_up_to(ledger: Ledger, thread: int, entry: int, count: int) -> list[int]:
    """List where the last `count` exchanges up to a position begin, the latest first."""
    query = f"""SELECT e.id FROM entries e INDEXED BY entries_by_thread
                WHERE e.thread = ? AND e.id <= ? AND {_OPENS} ORDER BY e.id DESC LIMIT ?"""
    return [row for (row,) in ledger.execute(query, (thread, entry, count))]


def call_ids(ledger: Ledger, thread: int, opener: int) -> dict[int, str | None]:
    """Map each message's position in an exchange to the id of the tool call it is or answers."""
    query = f"""SELECT e.id, m.call_id, {_OPENS} AND e.id > ?2 FROM entries e
                INDEXED BY entries_by_thread CROSS JOIN messages m ON m.id = e.message
                WHERE e.thread = ?1 AND e.id >= ?2 ORDER BY e.id"""
    rows = takewhile(lambda row: not row[2], ledger.execute(query, (thread, opener)))
    return {entry: call for entry, call, _ in rows}


def call_and_result(ledger: Ledger, thread: int, call_id: str) -> tuple[int, int]:
    """Find the positions of a tool call and its result in a conversation, or two zeros."""
    query = """SELECT e.id, r.id FROM messages m CROSS JOIN calls c ON c.message = m.id
               CROSS JOIN entries e ON e.message = m.id AND +e.thread = ?1
               CROSS JOIN entries r ON r.message = c.result AND +r.thread = ?1
               WHERE m.role = 'tool_call' AND m.call_id = CAST(?2 AS TEXT)"""
    return ledger.execute(query, (thread, raw(call_id))).fetchone() or (0, 0)


def entries(ledger: Ledger, thread: int, first: int) -> Iterator[Entry]:
    """Yield a conversation's messages from a position on, with their text and tool details."""
    rows = ledger.execute(
        f"""SELECT e.id, {_OPENS}, m.role, m.timestamp, m.call_id, m.uuid, e.is_rewound,
                   c.name, c.action, c.outcome, c.subagent, c.shape, c.exit_code,
                   (SELECT patch FROM applied_edits WHERE c.action = 'edit' AND call = m.id),
                   m.quotations, m.id
            FROM entries e INDEXED BY entries_by_thread CROSS JOIN messages m ON m.id = e.message
            LEFT JOIN calls c ON c.message = m.id
            WHERE e.thread = ? AND e.id >= ? ORDER BY e.id""",
        (thread, first),
    )
    for *fields, message in rows:
        pieces = pieces_of(ledger, message)
        text = "".join(piece.text for piece in pieces)
        yield Entry._make([*fields, text, [piece.drawer_id for piece in pieces]])


def clients(ledger: Ledger) -> list[str]:
    """List the agents and chat programs of which the palace has sessions."""
    query = (
        "SELECT DISTINCT client FROM sessions WHERE wing IS NOT NULL AND client != '' ORDER BY 1"
    )
    return [client for (client,) in ledger.execute(query)]


def prompts_by_day(ledger: Ledger) -> list[tuple[str, str, int]]:
    """Count the prompts, slash commands and plans for each wing and local date."""
    return ledger.execute(
        """SELECT w.name, date(m.timestamp / 1000, 'unixepoch', 'localtime'), count(DISTINCT m.id)
           FROM messages m CROSS JOIN entries e ON e.message = m.id
           JOIN threads t ON t.id = e.thread JOIN sessions s ON s.id = t.session
           JOIN wings w ON w.id = s.wing
           WHERE m.role IN ('user', 'command', 'plan') AND (e.is_prompt OR m.role != 'user')
           GROUP BY 1, 2"""
    ).fetchall()


def diaries(ledger: Ledger, limit: int, offset: int) -> list[Note]:
    """Read a page of every agent's diary entries, the latest first."""
    query = """SELECT n.message FROM notes n CROSS JOIN messages m ON m.id = n.message
               WHERE m.role = 'diary' AND NOT EXISTS (
                   SELECT 1 FROM drawers WHERE exchange = m.id AND superseded)
               ORDER BY m.timestamp DESC, m.id DESC LIMIT ? OFFSET ?"""
    return [notes.read(ledger, row) for (row,) in ledger.execute(query, (limit, offset)).fetchall()]

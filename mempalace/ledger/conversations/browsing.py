"""Reads threads and overviews. A stretch of a session costs the same wherever it lies."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from mempalace.core import tool_input
from mempalace.core.model import Client
from mempalace.core.results.knowledge import Note
from mempalace.ledger.file.connection import Ledger, raw
from mempalace.ledger.knowledge import notes

END = 2**62  # past every entry

_OPENS = "(e.is_prompt OR EXISTS (SELECT 1 FROM drawers WHERE exchange = e.message))"


class Entry(NamedTuple):
    """A message in its place. `drawers` are the ids of those that hold it."""

    id: int
    opens: bool
    role: str
    timestamp: int
    call_id: str | None
    uuid: str
    is_rewound: bool
    tool: str | None  # this and the next four are those of a tool call
    action: str | None
    outcome: str | None
    subagent: str | None
    shape: str | None
    text: str
    drawers: list[str]

    @property
    def input(self) -> object:
        return tool_input.from_text(self.text, json.loads(self.shape)) if self.shape else None


class Thread(NamedTuple):
    id: int
    agent: str
    first: int  # its first entry
    started: int


def threads(ledger: Ledger, session: int) -> list[Thread]:
    """Those with a message: the main one first, and then the subagents' as they began.

    What MemPalace 3.x had of a session is left out once its transcript has been mined.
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


def place_of(ledger: Ledger, session: int, drawer: str) -> tuple[int, int] | None:
    """The thread and entry of a session at which a drawer begins."""
    return ledger.execute(  # type: ignore[no-any-return]
        """SELECT e.thread, e.id FROM drawers d CROSS JOIN spans s ON s.drawer = d.id
           CROSS JOIN entries e ON e.message = s.message CROSS JOIN threads t ON t.id = e.thread
           WHERE d.name = CAST(? AS TEXT) AND t.session = ? ORDER BY e.id LIMIT 1""",
        (raw(drawer), session),
    ).fetchone()


def openers_up_to(ledger: Ledger, thread: int, entry: int, count: int) -> list[int]:
    """The entries that open the last exchanges which begin at this one or before, latest first."""
    query = f"""SELECT e.id FROM entries e INDEXED BY entries_by_thread
                WHERE e.thread = ? AND e.id <= ? AND {_OPENS} ORDER BY e.id DESC LIMIT ?"""
    return [row for (row,) in ledger.execute(query, (thread, entry, count))]


def entries(ledger: Ledger, thread: int, first: int) -> Iterator[Entry]:
    """From one entry on, read as they are asked for."""
    rows = ledger.execute(
        f"""SELECT e.id, {_OPENS}, m.role, m.timestamp, m.call_id, m.uuid, e.is_rewound,
                   c.name, c.action, c.outcome, c.subagent, c.shape,
                   d.name, t.text, s.start, s.stop
            FROM entries e INDEXED BY entries_by_thread CROSS JOIN messages m ON m.id = e.message
            CROSS JOIN spans s ON s.message = m.id JOIN drawers d ON d.id = s.drawer
            JOIN drawer_texts t ON t.id = s.drawer LEFT JOIN calls c ON c.message = m.id
            WHERE e.thread = ? AND e.id >= ? ORDER BY e.id""",
        (thread, first),
    )
    for fields, group in groupby(rows, key=lambda row: row[:-4]):
        pieces = list(group)
        text = "".join(text[start:stop] for *_, text, start, stop in pieces)
        yield Entry._make([*fields, text, [piece[-4] for piece in pieces]])


def prompts_by_day(ledger: Ledger) -> list[tuple[str, str, int]]:
    """Each wing and local date on which something was asked, and how often."""
    return ledger.execute(
        """SELECT w.name, date(m.timestamp / 1000, 'unixepoch', 'localtime'), count(DISTINCT m.id)
           FROM entries e INDEXED BY prompts JOIN messages m ON m.id = e.message
           JOIN threads t ON t.id = e.thread JOIN sessions s ON s.id = t.session
           JOIN wings w ON w.id = s.wing WHERE e.is_prompt GROUP BY 1, 2"""
    ).fetchall()


def diaries(ledger: Ledger, limit: int, offset: int) -> list[Note]:
    """Every agent's entries, the latest first."""
    query = """SELECT n.message FROM notes n CROSS JOIN messages m ON m.id = n.message
               WHERE m.role = 'diary' AND NOT EXISTS (
                   SELECT 1 FROM drawers WHERE exchange = m.id AND superseded)
               ORDER BY m.timestamp DESC, m.id DESC LIMIT ? OFFSET ?"""
    return [notes.read(ledger, row) for (row,) in ledger.execute(query, (limit, offset)).fetchall()]

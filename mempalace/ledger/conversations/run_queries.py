"""Reads the commands that were run, and what they printed. Each query is indexed and bounded."""

from __future__ import annotations

import json
from collections.abc import Iterator

from mempalace.core.tool_input import argument, command_of, from_text
from mempalace.ledger.conversations.messages import message_text
from mempalace.ledger.file.connection import Ledger

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_EDGE = 8  # drawers read at each end of a long output
CALL = "c.message, m.timestamp, c.action, c.shape, c.outcome, c.result"


class StoredCall:
    """A tool call, from the columns in `CALL`. Its input is read when it is first needed."""

    def __init__(self, ledger: Ledger, *row: Any) -> None:
        self._ledger = ledger
        self._arguments: object = None
        self.id: int = row[0]
        self.time: int = row[1]
        self.action: str = row[2]
        self._shape: str = row[3]
        self.outcome: str = row[4]
        self.result: int | None = row[5]

    @property
    def arguments(self) -> object:
        if self._arguments is None:
            text = message_text(self._ledger, self.id)
            self._arguments = from_text(text, json.loads(self._shape))
        return self._arguments

    @property
    def command(self) -> str:
        return command_of(self.arguments)

    @property
    def description(self) -> str:
        return argument(self.arguments, "description")

    def output(self) -> str:
        """Of a long one, only the two ends."""
        query = "SELECT drawer, start, stop FROM spans WHERE message = ? ORDER BY drawer"
        spans = self._ledger.execute(query, (self.result,)).fetchall()
        if len(spans) <= 2 * _EDGE:
            return self._text(spans)
        head, tail = self._text(spans[:_EDGE]), self._text(spans[-_EDGE:])
        return "\n…\n".join([head.rpartition("\n")[0], tail.partition("\n")[2]])

    def _text(self, spans: list[tuple[int, int, int]]) -> str:
        query = "SELECT text FROM drawer_texts WHERE id = ?"
        return "".join(
            self._ledger.execute(query, (drawer,)).fetchone()[0][start:stop]
            for drawer, start, stop in spans
        )


def drawer_of(ledger: Ledger, message: int) -> str:
    """The id of the drawer in which a message begins."""
    query = "SELECT name FROM spans JOIN drawers ON id = drawer WHERE message = ? ORDER BY drawer"
    return str((ledger.execute(query, (message,)).fetchone() or [""])[0])


def session_commands(ledger: Ledger, session: int, limit: int) -> Iterator[StoredCall]:
    """The latest first, those of subagents included. What the user went back from is left out."""
    query = f"""SELECT {CALL} FROM threads t JOIN entries e ON e.thread = t.id
                JOIN calls c ON c.message = e.message JOIN messages m ON m.id = c.message
                WHERE t.session = ? AND c.action = 'run' AND c.outcome != 'refused'
                AND NOT e.is_rewound ORDER BY m.timestamp DESC, e.id DESC LIMIT ?"""
    for row in ledger.execute(query, (session, limit)).fetchall():
        yield StoredCall(ledger, *row)

"""Reads the commands that were run, and what they printed. Each query is indexed and bounded."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from mempalace.conversation.messages import Action
from mempalace.conversation.tool_input import command_of, from_text
from mempalace.core import clock
from mempalace.store.connection import IN_LIST, Ledger, id_list, raw
from mempalace.store.scope import Scope
from mempalace.store.texts import message_text, messages_held_by, text_ends
from mempalace.text.terms import fold

_SCANNED = 3_000  # matches in the keyword index, the newest first
_CALL = "c.message, m.timestamp, c.action, c.shape, c.outcome, c.result, c.name, c.subagent"


class Lookback(NamedTuple):
    """The past that a query looks through: one wing or None for all, up to a time."""

    scope: Scope
    wing: int | None
    before: int = clock.LATEST


class StoredCall:
    """A tool call, from the columns in `_CALL`. Its input is read when it is first needed."""

    def __init__(self, ledger: Ledger, *row: Any) -> None:
        self._ledger = ledger
        self._arguments: object = None
        self.id: int = row[0]
        self.time: int = row[1]
        self.action: str = row[2]
        self._shape: str = row[3]
        self.outcome: str = row[4]
        self.result: int = row[5] or 0
        self.tool: str = row[6]
        self.subagent: str = row[7]

    @property
    def arguments(self) -> object:
        if self._arguments is None:
            text = message_text(self._ledger, self.id)
            self._arguments = from_text(text, json.loads(self._shape))
        return self._arguments

    @property
    def command(self) -> str:
        return command_of(self.arguments)

    def output(self) -> str:
        return text_ends(self._ledger, self.result)


class Mention:
    """A prompt, or the result of `call`, that has some words in these `drawers`."""

    def __init__(self, call: StoredCall | None, *row: Any) -> None:
        self.call = call
        self.message: int = row[0]
        self.time: int = row[1]
        self.wing: int = row[2]
        self.drawers: list[int] = json.loads(row[3])


class Sequel:
    """What came after a message in its thread: calls, and the role and row of what was said."""

    def __init__(self, session: str = "", folder: str = "") -> None:
        self.session = session
        self.folder = folder
        self.events: list[StoredCall | tuple[str, int, int]] = []  # the last is the time


def session_commands(
    ledger: Ledger, session: int, limit: int, scope: Scope
) -> Iterator[StoredCall]:
    """The latest first, those of subagents included. What the user went back from is left out."""
    query = f"""SELECT {_CALL} FROM threads t JOIN entries e ON e.thread = t.id
                JOIN calls c ON c.message = e.message JOIN messages m ON m.id = c.message
                WHERE t.session = ? AND c.action = 'run' AND c.outcome != 'refused'
                AND {scope.entry()} AND {scope.message()}
                ORDER BY m.timestamp DESC, e.id DESC LIMIT ?"""
    for row in ledger.execute(query, (session, limit)).fetchall():
        yield StoredCall(ledger, *row)


def recent_commands(
    ledger: Ledger, lookback: Lookback, sessions: int, each: int
) -> Iterator[tuple[StoredCall, str]]:
    """The last that ended in each of a wing's latest sessions, with that session's folder."""
    query = f"""SELECT t.id, s.folder FROM sessions s
                CROSS JOIN threads t ON t.session = s.id AND t.agent = ''
                WHERE s.wing = :wing AND s.started < :before AND {lookback.scope.session()}
                ORDER BY s.ended DESC LIMIT {sessions}"""
    calls = f"""SELECT {_CALL} FROM entries e CROSS JOIN calls c ON c.message = e.message
                JOIN messages m ON m.id = c.message
                WHERE e.thread = ? AND c.action = 'run' AND c.outcome IN ('passed', 'failed')
                AND m.timestamp < ? AND {lookback.scope.message()} ORDER BY e.id DESC LIMIT ?"""
    for thread, folder in ledger.execute(query, _bounds(lookback)).fetchall():
        for row in ledger.execute(calls, (thread, lookback.before, each)).fetchall():
            yield StoredCall(ledger, *row), folder or ""


def commands_with(
    ledger: Ledger, words: Iterable[Iterable[str]], lookback: Lookback, limit: int
) -> Iterator[tuple[StoredCall, str, int]]:
    """Each wing's latest whose input has one word of each group, with their folders and wings."""
    query = f"""SELECT d.wing, (SELECT folder FROM sessions WHERE id = d.session), {_CALL}
                FROM {_matching(lookback.scope)} CROSS JOIN calls c ON c.message = m.id
                WHERE c.action = 'run' AND c.outcome IN ('passed', 'failed')
                GROUP BY m.id
                ORDER BY row_number() OVER (PARTITION BY d.wing ORDER BY m.timestamp DESC)
                LIMIT {limit}"""
    given = _bounds(lookback) | {"words": _expression([*words, ("command", "cmd")])}
    for wing, folder, *row in ledger.execute(query, given).fetchall():
        yield StoredCall(ledger, *row), folder or "", wing


def mentions(
    ledger: Ledger, phrases: Iterable[str], lookback: Lookback, limit: int
) -> list[Mention]:
    """The latest prompts, outputs of commands and errors of tools that have all these phrases."""
    query = f"""SELECT m.id, m.timestamp, d.wing, json_group_array(d.id), c.message
                FROM {_matching(lookback.scope)}
                LEFT JOIN calls c ON c.message = d.anchor AND c.result = m.id
                WHERE m.timestamp < :before AND (
                    m.role IN ('user', 'command') OR m.role = 'tool_result' AND m.call_id IS NULL
                    OR c.outcome = 'failed' OR c.action = 'run' AND c.outcome != 'refused')
                GROUP BY m.id ORDER BY m.timestamp DESC LIMIT {limit}"""
    given = _bounds(lookback) | {"words": _expression([phrase] for phrase in phrases)}
    return [
        Mention(stored_call(ledger, row[-1]) if row[-1] else None, *row)
        for row in ledger.execute(query, given).fetchall()
    ]


def sequel(ledger: Ledger, message: int, lookback: Lookback, limit: int) -> Sequel:
    """Of the sessions that share the message, in the one that went on longest.

    A subagent's edits and commands stand in the place of its task. Nothing rewound is in it.
    """
    query = f"""SELECT e.thread, e.id, s.name, coalesce(s.folder, '') FROM entries e
               JOIN threads t ON t.id = e.thread JOIN sessions s ON s.id = t.session
               WHERE e.message = ? AND {lookback.scope.entry()}
               ORDER BY s.ended DESC LIMIT 3"""
    longest = Sequel()
    for thread, entry, session, folder in ledger.execute(query, (message,)).fetchall():
        found = Sequel(session, folder)
        found.events = [*islice(_events(ledger, thread, entry, lookback, limit), limit)]
        if len(found.events) > len(longest.events) or not longest.session:
            longest = found
    return longest


def edited_paths(ledger: Ledger, call: int) -> list[str]:
    query = "SELECT path FROM applied_edits WHERE call = ? ORDER BY id"
    return [path for (path,) in ledger.execute(query, (call,))]


def commit_subjects(ledger: Ledger, call: int) -> list[str]:
    query = "SELECT subject FROM commits WHERE call = ? AND subject != '' ORDER BY number"
    return [subject for (subject,) in ledger.execute(query, (call,))]


def _events(
    ledger: Ledger, thread: int, entry: int, lookback: Lookback, limit: int
) -> Iterator[StoredCall | tuple[str, int, int]]:
    query = f"""SELECT m.role, m.id, {_CALL} FROM entries e JOIN messages m ON m.id = e.message
                LEFT JOIN calls c ON c.message = m.id
                WHERE e.thread = ? AND e.id > ? AND {lookback.scope.entry()} AND m.timestamp < ?
                AND (c.outcome != 'refused' OR m.role IN ('user', 'command', 'assistant', 'plan',
                     'forgotten')) AND {lookback.scope.message()} ORDER BY e.id LIMIT ?"""
    started = """SELECT s.id FROM threads t JOIN threads s ON s.session = t.session
                 WHERE t.id = ? AND t.agent = '' AND s.agent = ?"""
    given = thread, entry, lookback.before, limit
    for role, message, *row in ledger.execute(query, given).fetchall():
        if not row[0]:
            yield role, message, row[1]
        elif not (call := StoredCall(ledger, *row)).subagent:
            yield call
        elif subagent := ledger.number(started, thread, call.subagent):
            events = _events(ledger, subagent, 0, lookback, limit)
            yield from (e for e in events if isinstance(e, StoredCall) and e.action != "read")


def stored_call(ledger: Ledger, message: int) -> StoredCall:
    query = f"SELECT {_CALL} FROM calls c JOIN messages m ON m.id = c.message WHERE m.id = ?"
    return StoredCall(ledger, *ledger.execute(query, (message,)).fetchone())


def calls_among(ledger: Ledger, messages: Collection[int], action: Action) -> list[StoredCall]:
    """Read those of these messages that are tool calls with this action."""
    query = f"""SELECT {_CALL} FROM calls c CROSS JOIN messages m ON m.id = c.message
                WHERE c.message {IN_LIST} AND c.action = ?"""
    return [StoredCall(ledger, *row) for row in ledger.execute(query, (id_list(messages), action))]


def _matching(scope: Scope) -> str:
    """Build the join of the latest drawers `d` that match `:words` with their messages `m`."""
    return f"""(SELECT d.id, d.wing, d.session, d.anchor FROM keywords
                CROSS JOIN drawers d ON d.id = keywords.rowid
                WHERE keywords MATCH CAST(:words AS TEXT) AND d.wing = coalesce(:wing, d.wing)
                AND {scope.drawer()} AND d.timestamp < :before
                ORDER BY keywords.rowid DESC LIMIT {_SCANNED}) d
               CROSS JOIN messages m ON m.id IN {messages_held_by("d.id")}"""


def _bounds(lookback: Lookback) -> dict[str, object]:
    """Give a lookback's wing and time as named parameters."""
    return {"wing": lookback.wing, "before": lookback.before}


def _expression(groups: Iterable[Iterable[str]]) -> bytes:
    """All of the groups, and any phrase of each. Quoted, so that no word is syntax."""
    quoted = ([f'"{fold(each).replace(chr(34), " ")}"' for each in group] for group in groups)
    return raw(" AND ".join(f"({' OR '.join(group)})" for group in quoted))

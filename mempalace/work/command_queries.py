"""Reads the commands that were run, and what they printed. Each query is indexed and bounded."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from mempalace.agents.tools import without_labels
from mempalace.conversation.messages import Action
from mempalace.conversation.tool_input import command_of, from_text
from mempalace.core import clock
from mempalace.store import keywords
from mempalace.store.calls import results_of
from mempalace.store.connection import IN_LIST, Ledger, id_list
from mempalace.store.scope import Scope
from mempalace.store.texts import message_text, messages_held_by, text_ends
from mempalace.text.terms import fold

_SCANNED = 3_000  # matches in the keyword index, the newest first
_CALL = """c.message, m.timestamp, c.action, c.shape, c.outcome, c.result, c.name, c.subagent,
           c.folder"""


class Lookback(NamedTuple):
    """The limits of a query: whose text it sees, its wing (None for all) and its latest time."""

    scope: Scope
    wing: int | None
    before: int = clock.LATEST


class StoredCall:
    """A tool call, built from the columns in `_CALL`. Its input is read when it is first needed."""

    def __init__(
        self,
        ledger: Ledger,
        message: int,
        time: int,
        action: str,
        shape: str,
        outcome: str,
        result: int | None,
        tool: str,
        subagent: str,
        folder: str | None,
    ) -> None:
        self._ledger = ledger
        self._shape = shape
        self.id = message
        self.time = time
        self.action = action
        self.outcome = outcome
        self.result = result or 0  # the row of the message that answered it
        self.tool = tool
        self.subagent = subagent
        self.folder = folder or ""  # in which it began, if that is not its session's own

    @cached_property
    def arguments(self) -> object:
        """The call's input, as the agent gave it."""
        return from_text(message_text(self._ledger, self.id), json.loads(self._shape))

    @property
    def command(self) -> str:
        """The shell command in the call's input, or an empty string."""
        return command_of(self.arguments)

    def output(self) -> str:
        """Read what the call printed, without the middle of a long result."""
        return self._output(text_ends)

    def whole_output(self) -> str:
        """Read all that the call printed."""
        return self._output(message_text)

    def _output(self, read: Callable[[Ledger, int], str]) -> str:
        """Join the call's results, each as `read` gives it."""
        texts = (read(self._ledger, result) for result in results_of(self._ledger, self.id))
        return "\n".join(without_labels(self.tool, text) for text in texts)


class Mention(NamedTuple):
    """A prompt or a tool's result that has the words searched for."""

    cause: int  # the call whose result it is, or else the prompt itself
    message: int
    time: int
    wing: int
    drawers: list[int]  # those that have the words


class Speech(NamedTuple):
    """A prompt, reply or plan, or a message that has been forgotten."""

    role: str
    message: int
    time: int


class Sequel(NamedTuple):
    """The calls and speech that came after a message, with their session's id and folder."""

    session: str
    folder: str
    events: list[StoredCall | Speech]


def session_commands(
    ledger: Ledger, session: int, limit: int, scope: Scope
) -> Iterator[StoredCall]:
    """Yield the shell commands of a session and its subagents, the latest first.

    Refused commands are left out.
    """
    query = f"""SELECT {_CALL} FROM threads t JOIN entries e ON e.thread = t.id
                JOIN calls c ON c.message = e.message JOIN messages m ON m.id = c.message
                WHERE t.session = ? AND c.action = 'run' AND c.outcome != 'refused'
                AND {scope.entry()} AND {scope.message()}
                ORDER BY m.timestamp DESC, e.id DESC LIMIT ?"""
    for row in ledger.execute(query, (session, limit)).fetchall():
        yield StoredCall(ledger, *row)


def mentions(ledger: Ledger, words: list[str], lookback: Lookback, limit: int) -> list[Mention]:
    """Find the latest prompts and outputs of failed calls that have all these words."""
    query = f"""SELECT coalesce(f.message, m.id), m.id, m.timestamp, d.wing, json_group_array(d.id)
                FROM {matching(lookback)}
                LEFT JOIN failures f ON f.message = d.anchor AND m.role = 'tool_result'
                WHERE m.timestamp < :before AND (m.role IN ('user', 'command') OR f.message)
                GROUP BY m.id ORDER BY m.timestamp DESC LIMIT {limit}"""
    given = matching_parameters(([word] for word in words), lookback, _SCANNED)
    return [
        Mention(cause, message, time, wing, json.loads(drawers))
        for cause, message, time, wing, drawers in ledger.execute(query, given)
    ]


def sequel(ledger: Ledger, message: int, lookback: Lookback, limit: int) -> Sequel:
    """Read the tool calls, prompts and replies that followed a message in its session.

    If several sessions share the message, the one that went on longest is read. A subagent's edits
    and commands stand in the place of the call that started it.
    """
    query = f"""SELECT e.thread, e.id, s.name, coalesce(s.folder, '') FROM entries e
               JOIN threads t ON t.id = e.thread JOIN sessions s ON s.id = t.session
               WHERE e.message = ? AND {lookback.scope.entry()}
               ORDER BY s.ended DESC LIMIT 3"""
    longest = Sequel("", "", [])
    for thread, entry, session, folder in ledger.execute(query, (message,)).fetchall():
        events = list(islice(_events(ledger, thread, entry, lookback, limit), limit))
        if len(events) > len(longest.events) or not longest.session:
            longest = Sequel(session, folder, events)
    return longest


def edited_paths(ledger: Ledger, call: int) -> list[str]:
    """List the files that a call edited."""
    query = "SELECT path FROM applied_edits WHERE call = ? ORDER BY id"
    return [path for (path,) in ledger.execute(query, (call,))]


def commit_subjects(ledger: Ledger, call: int) -> list[str]:
    """List the subjects of the commits that a call made."""
    query = "SELECT subject FROM commits WHERE call = ? AND subject != '' ORDER BY number"
    return [subject for (subject,) in ledger.execute(query, (call,))]


def _events(
    ledger: Ledger, thread: int, entry: int, lookback: Lookback, limit: int
) -> Iterator[StoredCall | Speech]:
    """Yield a conversation's calls, prompts and replies after an entry, with subagents' calls."""
    query = f"""SELECT m.role, m.id, {_CALL} FROM entries e JOIN messages m ON m.id = e.message
                LEFT JOIN calls c ON c.message = m.id
                WHERE e.thread = ? AND e.id > ? AND {lookback.scope.entry()} AND m.timestamp < ?
                AND (c.outcome != 'refused' OR m.role IN ('user', 'command', 'assistant', 'plan',
                     'subagent_reply', 'forgotten')) AND {lookback.scope.message()}
                ORDER BY e.id LIMIT ?"""
    started = """SELECT s.id FROM threads t JOIN threads s ON s.session = t.session
                 WHERE t.id = ? AND t.agent = '' AND s.agent = ?"""
    given = thread, entry, lookback.before, limit
    for role, message, call_id, time, *details in ledger.execute(query, given).fetchall():
        if not call_id:
            yield Speech(role, message, time)
            continue
        call = StoredCall(ledger, call_id, time, *details)
        if not call.subagent:
            yield call
        elif subagent := ledger.number(started, thread, call.subagent):
            events = _events(ledger, subagent, 0, lookback, limit)
            yield from (e for e in events if isinstance(e, StoredCall) and e.action != "read")


def stored_call(ledger: Ledger, message: int) -> StoredCall | None:
    """Read the tool call in a message's row, if it is one."""
    query = f"SELECT {_CALL} FROM calls c JOIN messages m ON m.id = c.message WHERE m.id = ?"
    row = ledger.execute(query, (message,)).fetchone()
    return StoredCall(ledger, *row) if row else None


def calls_among(
    ledger: Ledger, messages: Collection[int], actions: Collection[Action]
) -> list[StoredCall]:
    """Read the tool calls with one of the given actions, such as run, among the messages."""
    query = f"""SELECT {_CALL} FROM calls c CROSS JOIN messages m ON m.id = c.message
                WHERE c.message {IN_LIST} AND c.action {IN_LIST}"""
    rows = ledger.execute(query, (id_list(messages), json.dumps(list(actions))))
    return [StoredCall(ledger, *row) for row in rows]


def unanswered_commands_of(ledger: Ledger, script: int) -> list[str]:
    """List the shell commands in a script that have no output of their own."""
    query = f"""SELECT {_CALL} FROM messages s CROSS JOIN messages m ON m.uuid = s.uuid
                CROSS JOIN calls c ON c.message = m.id
                WHERE s.id = ? AND c.action = 'run' AND c.result IS NULL ORDER BY m.part"""
    return [StoredCall(ledger, *row).command for row in ledger.execute(query, (script,)).fetchall()]


def session_folder(ledger: Ledger, message: int) -> str:
    """Return the folder in which a message's session started, or "" if that is not known."""
    query = """SELECT s.folder FROM entries e JOIN threads t ON t.id = e.thread
               JOIN sessions s ON s.id = t.session WHERE e.message = ? ORDER BY e.id LIMIT 1"""
    row = ledger.execute(query, (message,)).fetchone()
    return (row and row[0]) or ""


def matching(lookback: Lookback) -> str:
    """Build SQL that joins the latest drawers `d` that may match some words to their messages `m`.

    `matching_parameters` gives its parameters.
    """
    found = keywords.matching(expressions=(":words", ":tool_words"))
    return f"""(SELECT d.id, d.wing, d.session, d.anchor FROM {found} k
                CROSS JOIN drawers d ON d.id = k.id WHERE d.wing = coalesce(:wing, d.wing)
                AND {lookback.scope.drawer()} AND d.timestamp < :before
                ORDER BY d.timestamp DESC, d.id DESC LIMIT :scanned) d
               CROSS JOIN messages m ON m.id IN {messages_held_by("d.id")}"""


def matching_parameters(
    groups: Iterable[Iterable[str]], lookback: Lookback, scanned: int
) -> dict[str, object]:
    """Build the parameters with which `matching` requires a phrase from each group of phrases.

    `scanned` limits the drawers, and -1 does not. Phrases are quoted, so that no word is syntax.
    """
    quoted = ([f'"{fold(each).replace(chr(34), " ")}"' for each in group] for group in groups)
    words = " AND ".join(f"({' OR '.join(group)})" for group in quoted)
    limits = {"wing": lookback.wing, "before": lookback.before, "scanned": scanned}
    return {"words": words, "tool_words": keywords.for_tool_traffic(words), **limits}

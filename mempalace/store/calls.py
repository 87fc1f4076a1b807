"""Stores what the agent reported about each tool call: its files, outcome, patch and subagent."""

import json
import zlib
from collections.abc import Callable, Collection
from typing import NamedTuple

from mempalace.conversation import tool_input
from mempalace.conversation.messages import Action, CallOutcome, Message, ToolCall, ToolResult
from mempalace.store.connection import IN_LIST, LISTED, Ledger, id_list, raw
from mempalace.store.texts import drawers_holding, message_text

_DICTIONARY = 1 << 15  # bytes that zlib can refer back to
_COMPACT = json.JSONEncoder(separators=(",", ":"))


class _Call(NamedTuple):
    """A call's action, its input, and the text that it is stored as."""

    action: str
    arguments: object
    text: str


class CallWriter:
    """Stores tool calls and their outcomes, within one transaction.

    Storing one again changes nothing. `text_of` reads a stored message, for a call whose result
    comes in a later batch.
    """

    def __init__(self, ledger: Ledger, text_of: Callable[[int], str]) -> None:
        self.has_delegated = False
        self.changed: set[int] = set()  # the calls that were added or settled
        self._ledger = ledger
        self._text_of = text_of
        self._calls: dict[int, _Call] = {}
        self._unanswered: set[int] = set()  # the calls that were added, until they are settled
        self._early: dict[str, tuple[ToolResult, int]] = {}

    def add(self, message: Message, row: int, exchange: int, session: int | None) -> None:
        """Store a message's tool call, if it has one, and apply any result that came first."""
        if message.call:
            self._calls[row] = _Call(message.call.action, message.call.arguments, message.text)
            self._add_call(message.call, row, exchange, session)
            if message.call_id and (early := self._take_early(message.call_id)):
                self.settle(row, *early)

    def hold_result(self, call_id: str, result: ToolResult, row: int) -> None:
        """Keep a tool result until its call is stored.

        The result's patches last for this transaction only.
        """
        self._early[call_id] = result, row
        if row:
            kept = json.dumps(vars(result) | {"patch": "", "edits": {}})
            self._ledger.execute(
                "REPLACE INTO early_results VALUES (?, ?, ?)", (row, call_id, kept)
            )

    def settle(self, call: int, result: ToolResult, row: int) -> None:
        """Store what a result says of its call: the outcome, the exit code and the edits.

        `row` is the result's message, or 0 if the result had no text. A call may have several
        results, and keeps the last outcome that is known.
        """
        if not (found := self._calls.get(call) or self._stored_call(call)):
            return
        self.changed.add(call)
        has_only_started = (
            result.outcome == CallOutcome.PASSED
            and result.exit_code is None
            and tool_input.starts_in_background(found.arguments)
        )
        given = {
            "call": call,
            "row": row or None,
            "outcome": CallOutcome.UNKNOWN if has_only_started else result.outcome,
            "code": result.exit_code,
            "subagent": result.subagent if found.action == Action.DELEGATE else "",
        }
        if call in self._unanswered:
            self._unanswered.remove(call)
        else:
            self._ledger.execute(
                """INSERT OR IGNORE INTO earlier_results SELECT min(result, :row), message
                   FROM calls WHERE message = :call AND result != :row""",
                given,
            )
        self._ledger.execute(
            """UPDATE calls SET outcome = iif(:outcome = 'unknown', outcome, :outcome),
                   exit_code = coalesce(:code, exit_code), subagent = max(subagent, :subagent),
                   result = coalesce(max(result, :row), result, :row)
               WHERE message = :call""",
            given,
        )
        if result.edits:
            self._replace_edits(call, found, result.edits)
        if found.action == Action.EDIT and result.patch:
            patch = compress_patch(result.patch, found.text)
            self._ledger.execute("UPDATE call_files SET patch = ? WHERE call = ?", (patch, call))

    def link_subagents(self, session: int) -> None:
        """Link a session's subagents to the tool calls that started them, by the task's text."""
        ledger = self._ledger
        calls = ledger.execute(
            """SELECT c.message, c.subagent FROM threads t JOIN entries e ON e.thread = t.id
               JOIN calls c ON c.message = e.message
               WHERE t.session = ? AND c.action = 'delegate' AND c.outcome != 'refused'
               ORDER BY c.outcome = 'failed', e.id""",
            (session,),
        ).fetchall()
        linked = {agent for _, agent in calls}
        tasks = {
            call: tool_input.argument(found.arguments, "prompt", "message")
            for call, agent in calls
            if not agent and (found := self._calls.get(call) or self._stored_call(call))
        }
        if not tasks:
            return
        query = """SELECT agent, (SELECT message FROM entries WHERE thread = t.id ORDER BY id)
                   FROM threads t WHERE session = ? ORDER BY id"""
        for agent, first in ledger.execute(query, (session,)).fetchall():
            if agent and first and agent not in linked:
                given = self._text_of(first)
                if call := next((call for call, task in tasks.items() if task == given), 0):
                    ledger.execute("UPDATE calls SET subagent = ? WHERE message = ?", (agent, call))
                    del tasks[call]

    def _replace_edits(self, call: int, found: _Call, edits: dict[str, str]) -> None:
        """Store the files that the agent saw a call change, in place of those that it named."""
        self._ledger.execute("DELETE FROM call_files WHERE call = ? AND edited", (call,))
        query = """INSERT INTO call_files
                   SELECT NULL, message, exchange, ?, 1, ? FROM calls WHERE message = ?"""
        for path, patch in edits.items():
            if tool_input.is_own_change(found.arguments, path):
                packed = compress_patch(patch, found.text) if patch else None
                self._ledger.execute(query, (path, packed, call))

    def _add_call(self, call: ToolCall, row: int, exchange: int, session: int | None) -> None:
        """Insert a call and the files that it names, unless it is stored already."""
        ledger = self._ledger
        shape = _COMPACT.encode(tool_input.shape_of(call.arguments))
        if not ledger.execute(
            """INSERT OR IGNORE INTO calls (message, exchange, name, action, shape, folder)
               VALUES (?, ?, ?, ?, ?, nullif(?, (SELECT folder FROM sessions WHERE id = ?)))""",
            (row, exchange, call.name, str(call.action), shape, call.folder or None, session),
        ).rowcount:
            return
        self.changed.add(row)
        self._unanswered.add(row)
        self.has_delegated |= call.action == Action.DELEGATE
        for path in call.paths:
            query = "INSERT INTO call_files VALUES (NULL, ?, ?, ?, ?, NULL)"
            ledger.execute(query, (row, exchange, path, call.action == Action.EDIT))

    def _take_early(self, call_id: str) -> tuple[ToolResult, int] | None:
        """Remove and return a result that arrived before its call, with the row of its message."""
        query = "SELECT result, message FROM early_results WHERE call_id = ?"
        for kept, row in self._ledger.execute(query, (call_id,)).fetchall():
            self._ledger.execute("DELETE FROM early_results WHERE call_id = ?", (call_id,))
            result = ToolResult(CallOutcome.UNKNOWN)
            vars(result).update(json.loads(kept))
            self._early.setdefault(call_id, (result, row))
        return self._early.pop(call_id, None)

    def _stored_call(self, call: int) -> _Call | None:
        """Read a tool call's action, arguments and text from the ledger, or return None."""
        query = "SELECT action, shape FROM calls WHERE message = ?"
        for action, shape in self._ledger.execute(query, (call,)).fetchall():
            text = self._text_of(call)
            return _Call(action, tool_input.from_text(text, json.loads(shape)), text)
        return None


def compress_patch(patch: str, call_text: str) -> bytes:
    """Compress an edit's patch, using its call's text as the dictionary."""
    packer = zlib.compressobj(zdict=raw(call_text)[-_DICTIONARY:])
    return packer.compress(raw(patch)) + packer.flush()


def decompress_patch(patch: bytes, call_text: str) -> str:
    """Decompress a patch that `compress_patch` made from the same call's text."""
    unpacker = zlib.decompressobj(zdict=raw(call_text)[-_DICTIONARY:])
    return unpacker.decompress(patch).decode("utf-8", "surrogatepass")


def answered_by(ledger: Ledger, messages: Collection[int]) -> list[int]:
    """Find the calls that have one of these messages as a result."""
    query = f"""SELECT c.message FROM messages r
                JOIN messages m ON m.call_id = r.call_id AND m.role = 'tool_call'
                JOIN calls c ON c.message = m.id AND c.result = r.id WHERE r.id {IN_LIST}
                UNION SELECT call FROM earlier_results WHERE message {IN_LIST}"""
    return [call for (call,) in ledger.execute(query, (id_list(messages),) * 2)]


def results_of(ledger: Ledger, call: int) -> list[int]:
    """List the messages that hold a call's output, in order."""
    query = """SELECT message FROM earlier_results WHERE call = ?1
               UNION SELECT result FROM calls WHERE message = ?1 AND result NOT NULL ORDER BY 1"""
    return [message for (message,) in ledger.execute(query, (call,))]


def remove(ledger: Ledger, messages: Collection[int]) -> None:
    """Delete the stored details of these messages' tool calls, such as files and outcomes.

    A call that only loses a result stays, without anything that its results said.
    """
    answered = answered_by(ledger, messages)
    unanswered = (id_list(answered),)
    ledger.execute(f"UPDATE call_files SET patch = NULL WHERE call {IN_LIST}", unanswered)
    ledger.execute(
        f"""DELETE FROM call_files WHERE edited AND call IN (
                SELECT message FROM calls WHERE message {IN_LIST} AND action = 'run')""",
        unanswered,
    )
    ledger.execute(
        f"DELETE FROM earlier_results WHERE call {IN_LIST}", (id_list({*answered, *messages}),)
    )
    ledger.execute(
        f"""UPDATE calls SET outcome = 'unknown', exit_code = NULL, result = NULL
            WHERE message {IN_LIST}""",
        unanswered,
    )
    listed = (id_list(messages),)
    ledger.execute(
        f"""DELETE FROM call_files WHERE call IS NULL AND exchange IN (
                SELECT exchange FROM drawers WHERE id IN {drawers_holding(LISTED)})""",
        listed,
    )
    ledger.execute(f"DELETE FROM call_files WHERE call {IN_LIST}", listed)
    for table in ("calls", "early_results", "prompt_parents"):
        ledger.execute(f"DELETE FROM {table} WHERE message {IN_LIST}", listed)


def patches_of(ledger: Ledger, call: int) -> dict[int, str]:
    """Read the patches that a call applied, by their rows in `call_files`."""
    query = "SELECT id, patch FROM call_files WHERE call = ? AND patch NOT NULL"
    return {
        row: decompress_patch(patch, message_text(ledger, call))
        for row, patch in ledger.execute(query, (call,)).fetchall()
    }


def note_grown_output(ledger: Ledger, name: str, size: int) -> bool:
    """Mark for rereading each session that was saved before this file of tool output grew.

    True if there was any.
    """
    query = """UPDATE sessions SET reader = 0 WHERE reader > 1 AND id IN (
                   SELECT session FROM spills WHERE name = CAST(? AS TEXT) AND size < ?)"""
    return ledger.execute(query, (raw(name), size)).rowcount > 0

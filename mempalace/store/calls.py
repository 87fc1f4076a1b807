"""Writes the work record as messages are filed: calls, files, commits, pull requests and tasks."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Collection

from mempalace.conversation import tool_input
from mempalace.conversation.messages import Action, CallOutcome, Message, Role, ToolCall, ToolResult
from mempalace.store import markers
from mempalace.store.connection import IN_LIST, Ledger, id_list, raw

_DICTIONARY = 1 << 15  # bytes that zlib can refer back to
_COMMITTING = ("commit", "cherry-pick", "revert", "merge")
_ROWS_BY_MESSAGE = {
    **dict.fromkeys(("call_files", "commits", "task_changes"), "call"),
    **dict.fromkeys(("calls", "early_results", "pull_requests", "prompt_parents"), "message"),
}


class WorkWriter:
    """Lives for one transaction. Writing something again changes nothing.

    `text_of` gives a stored message's text, for a call whose result comes in a later batch.
    """

    def __init__(self, ledger: Ledger, text_of: Callable[[int], str]) -> None:
        self.has_delegated = False
        self._ledger = ledger
        self._text_of = text_of
        self._calls: dict[int, tuple[str, object, str]] = {}  # action, input and text
        self._early: dict[str, tuple[ToolResult, int]] = {}

    def add(self, message: Message, row: int, exchange: int) -> None:
        if message.role == Role.PULL_REQUEST:
            self._add_pull_requests(row, [message.text])
        elif message.call:
            self._calls[row] = message.call.action, message.call.arguments, message.text
            self._add_call(message.call, row, exchange)
            if message.call_id and (early := self._take_early(message.call_id)):
                self.settle(row, *early, self._text_of(early[1]))

    def hold(self, call_id: str, result: ToolResult, row: int) -> None:
        """Keep a result for a call that is yet to come. Its patch lasts this transaction only."""
        self._early[call_id] = result, row
        if row:
            kept = json.dumps(vars(result) | {"patch": ""})
            self._ledger.execute(
                "REPLACE INTO early_results VALUES (?, ?, ?)", (row, call_id, kept)
            )

    def settle(self, call: int, result: ToolResult, row: int, output: str) -> None:
        """`row` is the result's message, or 0 if it had no text."""
        ledger = self._ledger
        if not (found := self._calls.get(call) or self._stored_call(call)):
            return
        action, arguments, text = found
        is_news = ledger.execute(
            """UPDATE calls SET outcome = :outcome, exit_code = :code,
                   result = coalesce(:row, result), subagent = max(subagent, :subagent)
               WHERE message = :call AND (outcome = 'unknown' OR :outcome != 'unknown')""",
            {"outcome": result.outcome, "code": result.exit_code, "row": row or None}
            | {"call": call, "subagent": result.subagent * (action == Action.DELEGATE)},
        ).rowcount
        if not is_news:
            return
        if action == Action.RUN:
            self._add_git_work(call, tool_input.command_of(arguments), output, result.outcome)
        elif action == Action.EDIT and result.patch:
            patch = packed_patch(result.patch, text)
            ledger.execute("UPDATE call_files SET patch = ? WHERE call = ?", (patch, call))
        elif action == Action.TRACK:
            query = "UPDATE task_changes SET key = ? WHERE call = ? AND number AND key = ''"
            ledger.execute(query, (result.task_key, call))

    def link_subagents(self, session: int) -> None:
        """A call whose result does not name its subagent is known by the task that it gave."""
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
            call: tool_input.argument(found[1], "prompt", "message")
            for call, agent in calls
            if not agent and (found := self._calls.get(call) or self._stored_call(call))
        }
        query = """SELECT agent, (SELECT message FROM entries WHERE thread = t.id ORDER BY id)
                   FROM threads t WHERE session = ? ORDER BY id"""
        for agent, first in ledger.execute(query, (session,)).fetchall() if tasks else ():
            if agent and first and agent not in linked:
                given = self._text_of(first)
                if call := next((call for call, task in tasks.items() if task == given), 0):
                    ledger.execute("UPDATE calls SET subagent = ? WHERE message = ?", (agent, call))
                    del tasks[call]

    def _add_call(self, call: ToolCall, row: int, exchange: int) -> None:
        ledger, shape = self._ledger, tool_input.shape_of(call.arguments)
        if not ledger.execute(
            "INSERT OR IGNORE INTO calls (message, exchange, name, action, shape) "
            "VALUES (?, ?, ?, ?, ?)",
            (row, exchange, call.name, call.action, json.dumps(shape, separators=(",", ":"))),
        ).rowcount:
            return
        self.has_delegated |= call.action == Action.DELEGATE
        for path in call.paths:
            query = "INSERT INTO call_files VALUES (NULL, ?, ?, ?, ?, NULL)"
            ledger.execute(query, (row, exchange, path, call.action == Action.EDIT))
        changes = [("", "", "")] * call.replaces_tasks + call.tasks
        for number, change in enumerate(changes, not call.replaces_tasks):
            ledger.execute(
                "INSERT INTO task_changes VALUES (?, ?, ?, ?, ?)", (row, number, *change)
            )

    def _take_early(self, call_id: str) -> tuple[ToolResult, int] | None:
        query = "SELECT result, message FROM early_results WHERE call_id = ?"
        for kept, row in self._ledger.execute(query, (call_id,)).fetchall():
            self._ledger.execute("DELETE FROM early_results WHERE call_id = ?", (call_id,))
            vars(result := ToolResult(CallOutcome.UNKNOWN)).update(json.loads(kept))
            self._early.setdefault(call_id, (result, row))
        return self._early.pop(call_id, None)

    def _stored_call(self, call: int) -> tuple[str, object, str] | None:
        query = "SELECT action, shape FROM calls WHERE message = ?"
        for action, shape in self._ledger.execute(query, (call,)).fetchall():
            text = self._text_of(call)
            return action, tool_input.from_text(text, json.loads(shape)), text
        return None

    def _add_git_work(self, call: int, command: str, output: str, outcome: str) -> None:
        if "git " in command and any(word in command for word in _COMMITTING):
            from mempalace.work.shell.git_commands import commits_made

            for number, (sha, subject, branch) in enumerate(commits_made(command, output, outcome)):
                self._ledger.execute(
                    "REPLACE INTO commits VALUES (?, ?, ?, CAST(? AS TEXT), CAST(? AS TEXT))",
                    (call, number, sha, raw(subject), raw(branch)),
                )
        if "r create" in command and outcome != CallOutcome.REFUSED:
            from mempalace.work.shell.git_commands import pull_requests_opened

            self._add_pull_requests(call, pull_requests_opened(command, output))

    def _add_pull_requests(self, message: int, urls: list[str]) -> None:
        query = "INSERT OR IGNORE INTO pull_requests VALUES (?, CAST(? AS TEXT))"
        if self._ledger.executemany(query, [(message, raw(url)) for url in urls]).rowcount > 0:
            markers.set_regroup(self._ledger, True)  # it names the project's remote


def packed_patch(patch: str, call_text: str) -> bytes:
    packer = zlib.compressobj(zdict=raw(call_text)[-_DICTIONARY:])
    return packer.compress(raw(patch)) + packer.flush()


def stored_patch(patch: bytes, call_text: str) -> str:
    unpacker = zlib.decompressobj(zdict=raw(call_text)[-_DICTIONARY:])
    return unpacker.decompress(patch).decode("utf-8", "surrogatepass")


def remove(ledger: Ledger, messages: Collection[int]) -> None:
    """All that was derived from these messages. A call that only loses its result stays."""
    listed = (id_list(messages),)
    unsettled = f"""(SELECT c.message FROM messages r
                     JOIN messages m ON m.call_id = r.call_id AND m.role = 'tool_call'
                     JOIN calls c ON c.message = m.id AND c.result = r.id WHERE r.id {IN_LIST})"""
    for statement in (
        f"DELETE FROM commits WHERE call IN {unsettled}",
        f"DELETE FROM pull_requests WHERE message IN {unsettled}",
        f"UPDATE call_files SET patch = NULL WHERE call IN {unsettled}",
        f"""UPDATE calls SET outcome = 'unknown', exit_code = NULL, result = NULL
            WHERE message IN {unsettled}""",
        f"""DELETE FROM call_files WHERE call IS NULL AND exchange IN (
                SELECT exchange FROM spans JOIN drawers ON id = drawer WHERE message {IN_LIST})""",
        *(f"DELETE FROM {table} WHERE {key} {IN_LIST}" for table, key in _ROWS_BY_MESSAGE.items()),
    ):
        ledger.execute(statement, listed)


def spill_arrived(ledger: Ledger, name: str, size: int) -> bool:
    """Have each session read again that was filed with less of this side file."""
    query = """UPDATE sessions SET reader = 0 WHERE reader > 1 AND id IN (
                   SELECT session FROM spills WHERE name = CAST(? AS TEXT) AND size < ?)"""
    return ledger.execute(query, (raw(name), size)).rowcount > 0

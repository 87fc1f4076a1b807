"""Copilot CLI's second pass: how each command ended, which a later event may tell.

A command that is still running has no exit code. What is read from its shell later is its result.
This changes nothing in a record that has been through it before.
"""

import re

from mempalace.agents import records
from mempalace.agents.reading.translator import (
    exit_code_field,
    outcome_field,
    remember,
    result_block,
    with_blocks,
)
from mempalace.conversation.messages import CallOutcome
from mempalace.core.json_lines import Record, label, member, text

_SHELLS = ("bash", "powershell")
_EXIT_CODE = r"exit code:? (-?\d{1,9})>\s*\Z"
_SHELL_ID = r"<command [^<>]*?\b(?:shellId|sessionId): ([^\s>]+)[^<>]*>\s*\Z"
_FOOTER = 600  # characters at the end of an output, in which the client's own remark stands
_REMEMBERED = 64  # calls that await their result, and commands that are running


def followed(record: Record, state: Record) -> Record:
    """Return a record in which what a shell reports is the result of the call that started it."""
    blocks = records.message_blocks(record)
    if not blocks:
        return record
    first, data = blocks[0], member(member(record, "original"), "data")
    calls, running = state.setdefault("calls", {}), state.setdefault("running", {})
    call_id = label(data.get("toolCallId"))
    if first.get("type") == "tool_use":
        action, _, shell = label(first.get("name")).rpartition("_")
        given = member(first, "input")
        if shell in _SHELLS:
            shell_id = label(given.get("shellId") or given.get("sessionId"))
            remember(calls, call_id, [action, shell_id], _REMEMBERED)
    elif first.get("type") == "tool_result" and call_id in calls:
        action, shell_id = calls.pop(call_id)
        if not action:
            return with_blocks(record, [_start(first, data, shell_id, running)])
        if data.get("success") and shell_id in running:
            return with_blocks(record, _later_results(first, data, action, shell_id, state))
    notice = member(data, "kind")
    started_by = running.get(label(notice.get("shellId")))
    if started_by and notice.get("type") == "shell_completed":
        state["ended"] = [*state.get("ended", ()), started_by][-_REMEMBERED:]
        ending = result_block("", started_by) | exit_code_field(notice.get("exitCode"))
        return with_blocks(record, [first, ending])
    return record


def _start(result: Record, data: Record, shell_id: str, running: Record) -> Record:
    """Set the outcome of a command's own result, and note the command if it is still running."""
    running.pop(shell_id, None)
    is_refused = member(result, records.OUTCOME).get("state") == CallOutcome.REFUSED
    if is_refused or not data.get("success"):
        return result
    code = _exit_code(result, data)
    if code is None:
        named = re.search(_SHELL_ID, text(result.get("content"))[-_FOOTER:])
        if shell_id := label(named[1]) if named else shell_id:
            remember(running, shell_id, result.get("tool_use_id"), _REMEMBERED)
    return result | exit_code_field(code)


def _later_results(
    result: Record, data: Record, action: str, shell_id: str, state: Record
) -> list[Record]:
    """Give a running command the output of a call on its shell, and that call an empty result."""
    running = state["running"]
    code, started_by = _exit_code(result, data), running[shell_id]
    if code is not None or action == "stop":
        del running[shell_id]
    is_stopped = action == "stop" and code is None and started_by not in state.get("ended", ())
    outcome = outcome_field(CallOutcome.INTERRUPTED) if is_stopped else exit_code_field(code)
    own = result_block("", data.get("toolCallId")) | outcome_field(CallOutcome.PASSED)
    return [result | {"tool_use_id": started_by} | outcome, own]


def _exit_code(result: Record, data: Record) -> object:
    """Read a command's exit code from its event or from the end of its output, or return None."""
    found = re.search(_EXIT_CODE, text(result.get("content"))[-_FOOTER:])
    return member(data, "shellExecution").get("exitCode", int(found[1]) if found else None)

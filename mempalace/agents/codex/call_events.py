"""Reads the events in which Codex reports that a command, a patch or an MCP call has ended."""

import json
from typing import NamedTuple

from mempalace.agents.reading.translator import outcome_field
from mempalace.agents.records import OUTCOME
from mempalace.conversation.messages import CallOutcome
from mempalace.conversation.tool_input import command_of
from mempalace.core.json_lines import Record, label, member, objects, text

_STATUSES = {
    "completed": CallOutcome.PASSED,
    "failed": CallOutcome.FAILED,
    "declined": CallOutcome.REFUSED,
}
_KILLED = -1  # the exit code of a command that Codex stopped, as it does when a session ends


class CallEvent(NamedTuple):
    """An event that ended a call, with the tool and arguments that a direct call would have."""

    id: str
    tool: str
    arguments: object
    output: str
    outcome: Record
    process: str = ""  # of a command, as Codex numbers them
    paths: tuple[str, ...] = ()  # that a patch names


def read(payload: Record) -> CallEvent | None:
    """Read an event's payload, in the older or the newer form. None if it ends no call."""
    item = member(payload, "item") or payload
    kind, event_id = item.get("type"), label(item.get("call_id") or item.get("id"))
    status = _STATUSES.get(label(item.get("status")))
    if kind in ("McpToolCall", "mcp_tool_call_end"):
        return _mcp_event(event_id, item)
    if kind == "patch_apply_end" and not status:
        status = CallOutcome.PASSED if item.get("success") else CallOutcome.FAILED
    if not status or item.get("source") == "user_shell":
        return None
    if kind in ("FileChange", "patch_apply_end"):
        return _patch_event(event_id, item, status)
    if kind in ("CommandExecution", "exec_command_end"):
        return _command_event(event_id, item, status)
    started = item.get("receiver_thread_ids") if item.get("tool") == "spawn_agent" else None
    subagent = started[0] if isinstance(started, list) and started else ""
    return CallEvent(event_id, "", None, "", outcome_field(status, subagent=subagent))


def _command_event(event_id: str, item: Record, status: str) -> CallEvent:
    """Read the event of a shell command."""
    arguments = {"cmd": command_of(item)}
    if folder := _folder(text(item.get("cwd"))):
        arguments["workdir"] = folder
    code = item.get("exit_code")
    if code == _KILLED and status == CallOutcome.FAILED:
        status, code = CallOutcome.INTERRUPTED, None
    output, process = text(item.get("aggregated_output")), label(item.get("process_id"))
    if status == CallOutcome.FAILED and code is None and not (process or output):
        status = CallOutcome.REFUSED  # it was never started
    outcome = outcome_field(status, code)
    return CallEvent(event_id, "exec_command", arguments, output, outcome, process)


def _folder(cwd: str) -> str:
    """Turn an event's folder, which may be a `file:` address, into a path."""
    if not cwd.startswith("file://"):
        return cwd
    path = cwd.removeprefix("file://")
    if "%" in path:
        from urllib.parse import unquote  # slow to import, and seldom needed

        path = unquote(path)
    return path[1:] if path[2:3] == ":" else path


def _patch_event(event_id: str, item: Record, status: str) -> CallEvent:
    """Read the event of a patch, with the change to each file if it was applied."""
    edits = {}
    for path in member(item, "changes"):
        change = member(member(item, "changes"), path)
        if new_path := label(change.get("move_path")):
            edits[path] = ""
        edits[new_path or path] = _patch(change)
    outcome = outcome_field(status)
    if status == CallOutcome.PASSED:
        outcome[OUTCOME]["edits"] = edits
    named = tuple(member(item, "changes"))
    return CallEvent(event_id, "apply_patch", {"files": list(edits)}, "", outcome, paths=named)


def _patch(change: Record) -> str:
    """Return the patch of one changed file, which for a new or a deleted one is all its lines."""
    if "content" not in change:
        diff = text(change.get("unified_diff"))
        return diff[max(diff.find("@@"), 0) :]
    lines = text(change["content"]).splitlines()
    if change.get("type") == "delete":
        return "".join([f"@@ -1,{len(lines)} +0,0 @@\n", *(f"-{line}\n" for line in lines)])
    return "".join([f"@@ -0,0 +1,{len(lines)} @@\n", *(f"+{line}\n" for line in lines)])


def _mcp_event(event_id: str, item: Record) -> CallEvent:
    """Read the event of an MCP call, and name its tool as a script does."""
    call, given = member(item, "invocation") or item, member(item, "result")
    result = member(given, "Ok") or given
    error = text(given.get("Err")) or text(member(item, "error").get("message"))
    texts = [text(each.get("text")) for each in objects(result.get("content"))]
    structured = json.dumps(member(result, "structuredContent"), ensure_ascii=False)
    if structured != "{}" and not any(each.startswith("{") for each in texts):
        texts.append(structured)
    has_failed = error or result.get("isError") or item.get("status") == "failed"
    outcome = outcome_field(CallOutcome.FAILED if has_failed else CallOutcome.PASSED)
    tool = f"mcp__{label(call.get('server'))}__{label(call.get('tool'))}"
    tool = tool.replace(".", "_").replace("-", "_")
    return CallEvent(event_id, tool, call.get("arguments"), error or "\n".join(texts), outcome)

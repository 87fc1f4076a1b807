"""Qwen Code's second pass: how each call came out, and turns that failed or were rewound.

It works from each record's `original`, and changes nothing in one that has been through it before.
"""

import re

from mempalace.agents import records
from mempalace.agents.gemini import parts
from mempalace.agents.reading import rewinds
from mempalace.agents.reading.translator import (
    call_block,
    derived_id,
    exit_code_field,
    text_crc,
    with_blocks,
)
from mempalace.conversation.messages import CallOutcome, Role
from mempalace.core.json_lines import Record, label, member, text

_SHELL = "run_shell_command"
_START = "start"  # the place of a first prompt, which has no parent
_EXIT_CODE = r"(?m)^Exit Code: (-?\d{1,9})$"
_PLACING = ("timestamp", "cwd", "gitBranch", "isSidechain", "agentId")


def marked(record: Record, state: Record) -> Record:
    """Return a record with a prompt's parent, a notice's message or its commands' outcomes."""
    original = member(record, "original")
    parent = label(original.get("parentUuid"))
    if "message" not in record or original.get("type") == "system":
        if original.get("subtype") == "rewind":
            rewinds.note_rewind(state, parent or _START)
        return _notice(record, original, state)
    if record.get("type") == "user" and original.get("type") == "user":
        place = parent or (label(record.get("uuid")) if state.get("has_prompt") else _START)
        state["has_prompt"] = True
        return record | {"parentUuid": rewinds.parent_of(state, place)}
    responses = (
        member(part, "functionResponse")
        for part in parts.parts_of(member(original, "message").get("parts"))
    )
    commands = [label(each.get("id")) for each in responses if each.get("name") == _SHELL]
    blocks = map(_unwrapped, records.message_blocks(record))
    return with_blocks(
        record, [_by_exit_code(b) if b.get("tool_use_id") in commands else b for b in blocks]
    )


def _unwrapped(block: Record) -> Record:
    """Turn a call of `tool_call`, which leads to an MCP tool, into a call of that tool."""
    given = member(block, "input")
    if block.get("name") != "tool_call" or not label(given.get("name")):
        return block
    return call_block(given["name"], given.get("arguments"), block.get("id"))


def _by_exit_code(result: Record) -> Record:
    """Judge a command that Qwen Code calls a success by its exit code. With none, it still runs."""
    told = member(result, records.OUTCOME)
    if told.get("state") != CallOutcome.PASSED or "exit_code" in told:
        return result
    codes = re.findall(_EXIT_CODE, text(result.get("content")))
    return result | exit_code_field(int(codes[-1]) if codes else None)


def _notice(record: Record, original: Record, state: Record) -> Record:
    """Give the record of an API error or a cancelled turn its message, once for all retries."""
    told = member(original, "systemPayload")
    event = member(told, "uiEvent")
    if event.get("event.name") == "qwen-code.api_error" and not event.get("subagent_id"):
        role, words = Role.ERROR, text(event.get("error_message")) or "API error"
        error = text_crc(label(event.get("prompt_id")), str(event.get("status_code")))
        if error == state.get("error"):
            return record
        state["error"] = error
    elif original.get("subtype") == "turn_result" and told.get("state") == "cancelled":
        role, words = Role.INTERRUPTION, "cancelled"
    else:
        return record
    uuid = derived_id(role, label(original.get("uuid")))
    placing = {key: original[key] for key in _PLACING if key in original}
    turn = record | placing | {"type": "assistant", "uuid": uuid}
    return with_blocks(turn, [{"type": "text", "role": role, "text": words}])

"""Codex's second pass: whose words each turn holds, and how each call came out."""

from mempalace.agents import records
from mempalace.agents.reading.translator import (
    IN_SUBAGENT,
    enclosing_tag,
    outcome_field,
    retracted,
    with_blocks,
)
from mempalace.conversation.messages import CallOutcome, Role
from mempalace.core.json_lines import Record, label, member, objects, text

_SILENT = (
    "codex:world_state",
    "codex:token_usage_record",
    "codex:tool_search_call",
    "codex:tool_search_output",
)
_HEADLESS = ("exec", "mcp")
_REQUESTS = ("\n## My request for Codex:", "\n## My request:")
_STATUSES = {
    "completed": CallOutcome.PASSED,
    "failed": CallOutcome.FAILED,
    "declined": CallOutcome.REFUSED,
}
_ENDINGS = {
    "aborted by user": CallOutcome.INTERRUPTED,
    "exec command rejected by user": CallOutcome.REFUSED,
    "patch rejected by user": CallOutcome.REFUSED,
    "apply_patch verification failed": CallOutcome.FAILED,
}
_REMEMBERED = 32  # calls


def header_of(record: Record) -> Record:
    """Return the session header that a translated record carries, or {}."""
    original = member(record, "original")
    return member(original, "payload") if original.get("type") == "session_meta" else {}


def parent_of(header: Record) -> str:
    """Return the id of the session that a subagent works for, or "" if it is no subagent.

    The top-level session is preferred to the direct parent, if the header names it.
    """
    source = member(header, "source")
    is_spawned = source.get("subagent") or source.get("internal")
    if not is_spawned and header.get("thread_source") != "subagent":
        return ""
    spawn = member(member(source, "subagent"), "thread_spawn")
    named = (
        header.get("session_id"),
        header.get("parent_thread_id"),
        spawn.get("parent_thread_id"),
    )
    own = label(header.get("id"))
    return next((each for each in map(label, named) if each not in ("", own)), own)


def corrected(record: Record, state: Record) -> Record:
    """Return a translated Codex record with its speaker, session and call outcome corrected.

    A record that holds only text which Codex itself added loses its message.
    """
    if (header := header_of(record)) and not state.get("agent"):  # else it is a replayed one
        _note_header(header, state)
    if state.get("agent"):
        record = _move_to_subagent(record, state)
    if record.get("type") in _SILENT:
        return record | {"type": "system"}
    if "message" not in record:
        return _with_call_outcome(record, state)
    if member(member(record, "original"), "metadata").get("compaction_output"):
        return retracted(record)  # the summary has it
    blocks = [_correct_block(block, record, state) for block in records.message_blocks(record)]
    if not any(blocks):
        return retracted(record)
    return with_blocks(record, blocks) | ({"entrypoint": "sdk"} if state.get("is_headless") else {})


def _note_header(header: Record, state: Record) -> None:
    """Note what a header says: whether the session is headless, or a subagent's."""
    state["has_events"] = "cli_version" in header
    state.setdefault("is_headless", header.get("source") in _HEADLESS)
    if parent := parent_of(header):
        state.update(root=state.get("root") or parent, agent=label(header.get("id")))


def _move_to_subagent(record: Record, state: Record) -> Record:
    """Return a subagent's record refiled under its top-level session, with subagent roles."""
    placed = record | {"sessionId": state["root"]}
    if "message" not in record:
        return placed
    placed |= {"isSidechain": True, "agentId": state["agent"]}
    blocks = [
        block | {"role": IN_SUBAGENT[role]}
        if (role := label(block.get("role"))) in IN_SUBAGENT
        else block
        for block in records.message_blocks(record)
    ]
    return with_blocks(placed, blocks) | ({"type": "assistant"} if record["type"] == "user" else {})


def _correct_block(block: Record, record: Record, state: Record) -> Record:
    """Return a content block with a tool result's outcome added, or editor context stripped.

    A block that is all context added by Codex gives {}.
    """
    if block.get("type") == "tool_use":
        calls = list(state.get("calls", {}).items())[-_REMEMBERED:]
        state["calls"] = dict(calls) | {label(block.get("id")): {}}
    elif block.get("type") == "tool_result":
        return block | _outcome_of(block, state)
    elif block.get("role") in (Role.USER, Role.SUBAGENT_PROMPT):
        words = text(block.get("text"))
        return {} if _is_context(words, record, state) else block | {"text": request_in(words)}
    return block


def _is_context(words: str, record: Record, state: Record) -> bool:
    """True if a text in the user's role is context that Codex added, and was not typed."""
    original = member(record, "original")
    if original.get("type") == "event_msg":
        return False
    about = member(member(original, "payload"), "internal_chat_message_metadata_passthrough")
    parts = objects(about.get("content_item_metadata"))
    if authors := [member(part, "provenance").get("type") for part in parts]:
        return "user" not in authors
    tag = enclosing_tag(words)
    return bool(tag) and (state.get("has_events") or not tag.isalnum())


def request_in(words: str) -> str:
    """Return a prompt without the open files and the selection that an editor put first."""
    if not words.lstrip().startswith("# "):
        return words
    for heading in _REQUESTS:
        if (request := words.partition(f"{heading}\n")[2]).strip():
            return request.removesuffix("\n")
    return words


def _with_call_outcome(record: Record, state: Record) -> Record:
    """Add the outcome to an event that ends a call, and remember it for the call's output.

    The event comes before the output, or for a long command after it.
    """
    event = member(member(record, "original"), "payload")
    item = member(event, "item") or event
    call_id = label(item.get("call_id") or item.get("id"))
    if call_id not in state.get("calls", ()) or label(item.get("status")) not in _STATUSES:
        return record
    changes = objects(list(member(item, "changes").values()))
    diff = changes[0].get("unified_diff") if len(changes) == 1 else ""
    started = item.get("receiver_thread_ids") if item.get("tool") == "spawn_agent" else None
    subagent = started[0] if isinstance(started, list) and started else ""
    status, code = _STATUSES[item["status"]], item.get("exit_code")
    state["calls"][call_id] = outcome_field(status, code, "", subagent)
    return record | {"tool_use_id": call_id} | outcome_field(status, code, diff, subagent)


def _outcome_of(result: Record, state: Record) -> Record:
    """Find how a tool call came out, from its output's first words or the event that ended it."""
    output = text(result.get("content"))[:200]
    output = output.partition("\n")[2] if output.startswith("Wall time: ") else output
    for words, status in _ENDINGS.items():
        if output.startswith(words):
            return outcome_field(status)
    return member(member(state, "calls"), label(result.get("tool_use_id")))

"""Codex's second pass: whose words each turn holds."""

from mempalace.agents import records
from mempalace.agents.reading.translator import (
    IN_SUBAGENT,
    enclosing_tag,
    retracted,
    with_blocks,
)
from mempalace.conversation.messages import Role
from mempalace.core.json_lines import Record, label, member, objects, text

_SILENT = (
    "codex:additional_tools",
    "codex:world_state",
    "codex:token_usage_record",
    "codex:tool_search_call",
    "codex:tool_search_output",
)
_HEADLESS = ("exec", "mcp")
_REQUESTS = ("\n## My request for Codex:", "\n## My request:")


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
    """Return a translated Codex record with its speaker and session corrected.

    A record that holds only text which Codex itself added loses its message.
    """
    if (header := header_of(record)) and not state.get("agent"):  # else it is a replayed one
        _note_header(header, state)
    if state.get("agent"):
        record = _move_to_subagent(record, state)
    if "message" not in record:
        return with_known_type(record)
    if member(member(record, "original"), "metadata").get("compaction_output"):
        return retracted(record)  # the summary has it
    blocks = [_correct_block(block, record, state) for block in records.message_blocks(record)]
    if not any(blocks):
        return retracted(record)
    return with_blocks(record, blocks) | ({"entrypoint": "sdk"} if state.get("is_headless") else {})


def with_known_type(record: Record) -> Record:
    """Return a record, no longer marked as of unknown type if we know that it holds no message."""
    return record | {"type": "system"} if record.get("type") in _SILENT else record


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
    """Return a content block without the context that Codex or an editor added, or {}."""
    if block.get("role") in (Role.USER, Role.SUBAGENT_PROMPT):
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

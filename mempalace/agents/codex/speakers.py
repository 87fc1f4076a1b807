"""Whose words each turn of a rollout holds, and how each call came out."""

from __future__ import annotations

from mempalace.agents import records
from mempalace.agents.reading.corrections import enclosing_tag, retracted, with_blocks
from mempalace.agents.reading.translator import IN_SUBAGENT, outcome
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
    original = member(record, "original")
    return member(original, "payload") if original.get("type") == "session_meta" else {}


def parent_of(header: Record) -> str:
    """For an agent that another started, the thread that it works for; its root, if it says."""
    source = member(header, "source")
    if not (
        source.get("subagent")
        or source.get("internal")
        or header.get("thread_source") == "subagent"
    ):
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
    if (header := header_of(record)) and not state.get("agent"):  # or it is a replayed one
        _open(header, state)
    if state.get("agent"):
        record = _in_subagent(record, state)
    if record.get("type") in _SILENT:
        return record | {"type": "system"}
    if "message" not in record:
        return _settling(record, state)
    if member(member(record, "original"), "metadata").get("compaction_output"):
        return retracted(record)  # the summary has it
    blocks = [_block(block, record, state) for block in records.message_blocks(record)]
    if not any(blocks):
        return retracted(record)
    return with_blocks(record, blocks) | ({"entrypoint": "sdk"} if state.get("is_headless") else {})


def _open(header: Record, state: Record) -> None:
    state["has_events"] = "cli_version" in header
    state.setdefault("is_headless", header.get("source") in _HEADLESS)
    if parent := parent_of(header):
        state.update(root=state.get("root") or parent, agent=label(header.get("id")))


def _in_subagent(record: Record, state: Record) -> Record:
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


def _block(block: Record, record: Record, state: Record) -> Record:
    """Empty if nobody said it."""
    if block.get("type") == "tool_use":
        calls = [*state.get("calls", {}).items()][-_REMEMBERED:]
        state["calls"] = dict(calls) | {label(block.get("id")): {}}
    elif block.get("type") == "tool_result":
        return block | _outcome_of(block, state)
    elif block.get("role") in (Role.USER, Role.SUBAGENT_PROMPT):
        words = text(block.get("text"))
        return {} if _is_context(words, record, state) else block | {"text": request_in(words)}
    return block


def _is_context(words: str, record: Record, state: Record) -> bool:
    """A prompt is known by its event. This decides for a text that came with none."""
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
    """An editor puts its open files and its selection first."""
    for heading in _REQUESTS if words.lstrip().startswith("# ") else ():
        if (request := words.partition(f"{heading}\n")[2]).strip():
            return request.removesuffix("\n")
    return words


def _settling(record: Record, state: Record) -> Record:
    """The event that ends a call comes before its output, or for a long command after it."""
    event = member(member(record, "original"), "payload")
    item = member(event, "item") or event
    call_id = label(item.get("call_id") or item.get("id"))
    if call_id not in state.get("calls", ()) or label(item.get("status")) not in _STATUSES:
        return record
    changes = objects([*member(item, "changes").values()])
    diff = changes[0].get("unified_diff") if len(changes) == 1 else ""
    started = item.get("receiver_thread_ids") if item.get("tool") == "spawn_agent" else None
    subagent = started[0] if isinstance(started, list) and started else ""
    status, code = _STATUSES[item["status"]], item.get("exit_code")
    state["calls"][call_id] = outcome(status, code, "", subagent)
    return record | {"tool_use_id": call_id} | outcome(status, code, diff, subagent)


def _outcome_of(result: Record, state: Record) -> Record:
    output = text(result.get("content"))[:200]
    output = output.partition("\n")[2] if output.startswith("Wall time: ") else output
    for words, status in _ENDINGS.items():
        if output.startswith(words):
            return outcome(status)
    return member(member(state, "calls"), label(result.get("tool_use_id")))

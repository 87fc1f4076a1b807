"""What is left of a record whose content is forgotten."""

from mempalace.agents import records
from mempalace.core.json_lines import Record, member

PLACEHOLDER = "[forgotten]"
# What keeps a transcript's chain whole, so that the rest of the session can still be resumed.
_STRUCTURE = ("parentUuid", "isSidechain", "type", "uuid", "timestamp", "sessionId", "cwd")
_BLOCK_STRUCTURE = ("type", "id", "name", "tool_use_id")


def emptied_record(record: Record, calls: list[str] | None = None) -> Record:
    """Copy a record with its ids and structure kept, and its content replaced by placeholders.

    If the record has results of the given tool `calls`, its other blocks keep their content.
    """
    emptied = {key: record[key] for key in _STRUCTURE if key in record}
    if "message" in record:
        blocks = records.message_blocks(record)
        ours = [block for block in blocks if calls and block.get("tool_use_id") in calls] or blocks
        content = [empty_block(block) if block in ours else block for block in blocks]
        message = member(record, "message")
        kept: Record = {key: message[key] for key in ("id", "role", "model") if key in message}
        if usage := member(message, "usage"):
            kept["usage"] = {key: n for key, n in usage.items() if isinstance(n, int)}
        emptied["message"] = {**kept, "content": content}
    elif "uuid" in record:
        subtype = "compact_boundary" if record.get("subtype") == "compact_boundary" else None
        emptied |= {"type": "system", "subtype": subtype or "informational", "content": PLACEHOLDER}
    return emptied


def empty_block(block: Record) -> Record:
    """Copy a content block with its ids, and a placeholder for its content."""
    kept = {key: block[key] for key in _BLOCK_STRUCTURE if key in block}
    if block.get("type") == "tool_use":
        return {**kept, "input": {}}
    if block.get("type") == "tool_result":
        return {**kept, "content": PLACEHOLDER}
    return {"type": "text", "text": PLACEHOLDER}

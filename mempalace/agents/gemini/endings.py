"""How Gemini's turns ended: in an error, a cancellation or a rewind.

This follows speakers.py, and changes nothing in a record that has been through it before.
"""

from mempalace.agents import records
from mempalace.agents.gemini.parts import parts_of, words_in
from mempalace.agents.reading import rewinds
from mempalace.agents.reading.translator import (
    derived_id,
    is_uuid,
    outcome_field,
    result_block,
    with_blocks,
)
from mempalace.conversation.messages import CallOutcome, Role
from mempalace.core.json_lines import Record, label, member

_CANCELLATIONS = ("Request cancelled.", "User cancelled the request.")


def marked(record: Record, state: Record) -> Record:
    """Return a record with a prompt's parent, a notice's message or a cancelled call's outcome."""
    original = member(record, "original")
    _follow_rewinds(record, original, state)
    if "message" not in record:
        return _notice(record, original, state) if "thread" in state else record
    state["thread"] = label(record.get("agentId"))
    blocks = records.message_blocks(record)
    if record.get("type") == "user":
        place = _place(record, label(record.get("uuid")))
        state.update(latest=place, unanswered=place)
        return record | {"parentUuid": rewinds.parent_of(state, place)}
    if any(block.get("role") == Role.ASSISTANT for block in blocks):
        state["unanswered"] = ""
    elif len(blocks) == 1 and blocks[0].get("type") == "tool_use":
        state["unanswered"] = state.get("latest", "")
        if original.get("status") == "cancelled":  # a result, if one follows, may say more
            ending = result_block("", blocks[0].get("id")) | outcome_field(CallOutcome.INTERRUPTED)
            return with_blocks(record, [*blocks, ending])
    return record


def _follow_rewinds(record: Record, original: Record, state: Record) -> None:
    """Note a rewind that the user made.

    The client writes the same record when it drops a turn that failed or was cancelled, whose edits
    still stand. Older releases do not, and write the whole history after the user's rewind.
    """
    doubtful = state.pop("doubtful", "")
    if doubtful and "messages" in member(original, "$set"):
        rewinds.note_rewind(state, doubtful)
    elif target := label(original.get("$rewindTo")):
        place = _place(record, target)
        if place == state.get("unanswered"):
            state["doubtful"] = place
        else:
            rewinds.note_rewind(state, place)


def _notice(record: Record, original: Record, state: Record) -> Record:
    """Give the record of an error or a cancellation its message. Any other is returned as it is."""
    kind, words = original.get("type"), words_in(parts_of(original.get("content")))
    is_cancellation = kind == "info" and words in _CANCELLATIONS
    if not words or not (kind == "error" or is_cancellation):
        return record
    role = Role.INTERRUPTION if is_cancellation else Role.ERROR
    time = label(original.get("timestamp"))
    uuid = derived_id(records.session_of(record), role, label(original.get("id")) or time)
    turn = record | {"type": "assistant", "uuid": uuid, "timestamp": time}
    if state["thread"]:
        turn |= {"isSidechain": True, "agentId": state["thread"]}
    return with_blocks(turn, [{"type": "text", "role": role, "text": words}])


def _place(record: Record, message_id: str) -> str:
    """Name the point before a message, given Gemini's id for it or the uuid made from that."""
    uuid = message_id if is_uuid(message_id) else derived_id(records.session_of(record), message_id)
    return derived_id("before", uuid)

"""Gemini's second pass: whose words each turn holds, and how each call came out."""

from mempalace.agents import records
from mempalace.agents.gemini import parts
from mempalace.agents.reading.translator import (
    enclosing_tag,
    exit_code_field,
    outcome_field,
    retracted,
    text_crc,
    with_blocks,
)
from mempalace.conversation.messages import CallOutcome, Role
from mempalace.core.json_lines import Record, member, text

REMEMBERED = 200  # messages or calls: a save must not cost more as the chat grows
_PROMPTS = (Role.USER, Role.SUBAGENT_PROMPT)
_SPEECH = (*_PROMPTS, Role.ASSISTANT, Role.SUBAGENT_REPLY)
_COMPACTION_TIME = 2000  # milliseconds, in which a compaction writes all that it keeps
_FOOTERS = ("Process Group PGID: ", "Background PIDs: ", "Signal: ")


def corrected(record: Record, state: Record) -> Record:
    """Return a translated Gemini record with a prompt cut to the typed words, or an outcome set.

    A turn that is only added context, or that a compaction wrote again, loses its message.
    """
    original = member(record, "original")
    if "$patch" in original or "$set" in original:
        state.pop("compacted", None)
        return record | {"type": "system"}
    if record.get("type") == "ai-title":
        return retracted(record) if state.get("is_subagent") else record
    if "message" not in record:
        state["is_subagent"] = state.get("is_subagent") or original.get("kind") == "subagent"
        return record
    state["is_subagent"] = bool(record.get("isSidechain"))
    block, *others = records.message_blocks(record) or [{}]
    if block.get("type") == "tool_result":
        return with_blocks(record, [_correct_result(block)])
    if block.get("role") == Role.SUMMARY:
        state["compacted"] = records.timestamp(record)
    if others or block.get("role") not in _SPEECH:
        return record
    words = text(block.get("text"))
    if block["role"] in _PROMPTS:
        words = parts.typed_text(original.get("displayContent") or original.get("content"))
    if not words or _is_replay(record, state):
        return retracted(record)
    return with_blocks(record, [block | {"text": words}])


def _is_replay(record: Record, state: Record) -> bool:
    """True if a turn is one that a compaction kept, and wrote again under a new id."""
    message = record["original"]
    said = text_crc(str(message.get("type")), parts.typed_text(message.get("content")))
    earlier = state.setdefault("said", [])
    if (compacted := state.get("compacted")) and (said in earlier or len(earlier) == REMEMBERED):
        if (records.timestamp(record) or 0) <= compacted + _COMPACTION_TIME:
            return True
        del state["compacted"]
    state["said"] = [*earlier, said][-REMEMBERED:]
    return False


def _correct_result(block: Record) -> Record:
    """Unwrap a result's output, and take its outcome from an exit code or a signal in it."""
    output = plain_output(text(block.get("content")))
    told = member(block, records.OUTCOME)
    lines = [line for line in output.rsplit("\n", 4)[1:] if not line.startswith(_FOOTERS)]
    label, _, code = lines[-1].partition(": ") if lines else ("", "", "")
    if told.get("state") in (CallOutcome.INTERRUPTED, CallOutcome.REFUSED):
        return block | {"content": output}
    if not told and (state := parts.outcome_of(None, output)) != CallOutcome.UNKNOWN:
        block = block | outcome_field(state)
    elif label == "Exit Code" and code.isdecimal() and len(code) < 10:
        block = block | exit_code_field(int(code))
    elif "\nSignal: " in output[-100:] and "\nSignal: (none)" not in output[-100:]:
        block = block | outcome_field(CallOutcome.FAILED)
    elif not told and output.startswith(("Successfully ", "Output: ")):  # archived with no status
        block = block | outcome_field(CallOutcome.PASSED)
    return block | {"content": output}


def plain_output(output: str) -> str:
    """Strip the `<untrusted_context>` tags from around a tool's output."""
    if enclosing_tag(output) == "untrusted_context":
        return output.partition("\n")[2].rpartition("\n")[0] or output
    return output

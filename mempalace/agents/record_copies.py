"""Where a transcript repeats a message in other records, and how such copies are taken out.

The client writes the same words again in forks, titles, queues and progress reports. Forgetting,
pausing and excluding must find each of those. A save that has none of them to do never loads this.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mempalace.agents import records
from mempalace.agents.emptying import emptied_record, empty_block
from mempalace.core.json_lines import Record, label, member, without

_NESTED_UUID = rb'"uuid": ?"([^"\\]+)"'
_SESSION_OR_LEAF = rb'"(?:sessionId|leafUuid)": ?"([^"\\]+)"'
_CODEX_CALL_EVENTS = ("CommandExecution", "FileChange", "exec_command_end", "patch_apply_end")
_STRUCTURAL_WORDS = (
    "assistant tool_result tool_use_id toolUseResult attachment queue-operation queued_command "
    "message content thinking parentUuid sessionId timestamp isSidechain gitBranch system summary "
    "mempalace [REDACTED:forgotten]"
)


class QueuedPrompt(NamedTuple):
    """A prompt that was typed during a turn. The client writes each one in two forms."""

    is_attachment: bool  # and not the note that it was taken from the queue
    text: str


def message_uuids(record: Record) -> list[str]:
    """List a record's own uuid and, for a queued prompt, that of the prompt. Either may be ""."""
    queued = member(record, "attachment").get("source_uuid") or record.get("commandUuid")
    return [records.uuid_of(record), label(queued)]


def forked_from(record: Record) -> str:
    """Return the id of the session from which a fork copied this record, or ""."""
    return records.session_of(member(record, "forkedFrom"))


def leaf_of(record: Record) -> str:
    """Return the uuid of the last message that a summary or a prompt's copy covers, or ""."""
    return label(record.get("leafUuid"))


def titled_message(record: Record) -> str:
    """Return the uuid of the message that an old-style `summary` title points to, or ""."""
    return leaf_of(record) if record.get("type") == "summary" else ""


def sessions_and_leaves_in(data: bytes) -> set[str]:
    """Find every session id and `leafUuid` (the message a summary ends at) in unparsed records."""
    return {key.decode(errors="replace") for key in set(re.findall(_SESSION_OR_LEAF, data))}


def fork_independent_json(record: Record) -> str:
    """Serialise a record so that its copy in a fork, under another session's id, is equal."""
    return json.dumps(without(record, "sessionId"), sort_keys=True)


def may_repeat_talk(record: Record) -> bool:
    """True if a record may repeat much earlier words, as a summary, title or prompt's copy can."""
    event = member(member(record, "original"), "payload")
    is_about_a_call = label((member(event, "item") or event).get("type")) in _CODEX_CALL_EVENTS
    if is_about_a_call or record.get("type") == "pr-link":
        return False
    return records.is_summary(record) or records.is_copy(record)


def queued_prompt(record: Record) -> QueuedPrompt | None:
    """Read the prompt in a record if it was typed while the agent worked, or return None."""
    attachment = member(record, "attachment")
    if attachment.get("type") == "queued_command":
        return QueuedPrompt(True, "\n".join(_texts_in(attachment.get("prompt"))))
    if record.get("reason") == "absorbed_mid_turn":
        return QueuedPrompt(False, "\n".join(_texts_in(record.get("content"))))
    return None


def is_progress(record: Record) -> bool:
    """True if a record repeats a call's output as it comes, or a subagent's messages."""
    return record.get("type") == "progress"


def call_in_progress(record: Record) -> str:
    """Return the id of the call that a progress record reports on."""
    return label(record.get("parentToolUseID"))


def uuids_in(line: bytes) -> Iterator[str]:
    """Yield the uuid of a raw record, and of each record that is nested in it."""
    return (found.decode(errors="replace") for found in re.findall(_NESTED_UUID, line))


def copied_calls(record: Record) -> tuple[Record, ...]:
    """Return the places where a non-message record may repeat a tool call: itself and `call`."""
    return record, member(record, "call")


def result_text(record: Record) -> str:
    """Join the text of all the tool results in a record."""
    contents = (block.get("content") for block in records.message_blocks(record))
    return "\n".join(text for content in contents for text in _texts_in(content))


def has_result_copy(record: Record) -> bool:
    """True if a record has the client's structured copy of a tool's result, beside its text."""
    return "toolUseResult" in record


def without_result_copy(record: Record) -> Record:
    """Copy a record without the client's structured copy of its tool's result."""
    return without(record, "toolUseResult")


def with_blocks_emptied(record: Record, should_empty: Callable[[Record], bool]) -> Record:
    """Copy a record, emptying the blocks of its message that `should_empty` picks."""
    blocks = records.message_blocks(record)
    content = [empty_block(block) if should_empty(block) else block for block in blocks]
    return record | {"message": member(record, "message") | {"content": content}}


def forgotten_record(record: Record) -> Record:
    """Copy a record with its content emptied and flagged as forgotten, keeping its ids."""
    return emptied_record(record) | {records.FORGOTTEN_FLAG: True}


def with_only_texts(record: Record, texts: list[str]) -> Record:
    """Copy a record, flagged as forgotten, with only these texts left. A summary stays one."""
    emptied = forgotten_record(record)
    if record.get("isCompactSummary"):
        emptied["isCompactSummary"] = True
    blocks = [block for block in records.message_blocks(emptied) if "text" in block]
    if texts and blocks:
        blocks[0]["text"] = "\n\n".join(texts)
    return emptied


def is_structural(text: str) -> bool:
    """True if a text is part of a field name or a type that transcripts need to be readable."""
    return text in _STRUCTURAL_WORDS


def _texts_in(content: object) -> Iterator[str]:
    """Yield the text of each block of some content."""
    return map(records.text_of, records.blocks(content))

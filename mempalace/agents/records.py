"""The shape of a record in the archive, and facts about single records.

The shape is that of Claude Code's transcripts, which are archived as they are. Other agents'
records are translated into it, so masking, pausing, forgetting and repair are the same for all.
"""

import json
import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import BinaryIO, NamedTuple

from mempalace.core import clock
from mempalace.core.json_lines import Record, decode, label, member, read_line, split_lines, text

# Types that we know to hold nothing for a drawer.
ARCHIVE_ONLY = frozenset(
    "agent-color agent-name agent-setting api-request api-request-blob api-request-resumed "  # noqa: SIM905
    "api-request-route api-request-shape atis-latch attribution-snapshot bridge-session "
    "call-started content-replacement cost-state declined-call file-history-delta "
    "file-history-snapshot fork-context-ref frame-link last-prompt mode permission-mode pr-link "
    "progress relocated tools-used worktree-state".split()
)
_PROMPT_COPIES = frozenset(
    (
        "last-prompt",
        "queue-operation",
        "ai-title",
        "custom-title",
        "agent-name",
        "summary",
        "system",
    )
)
_TITLES = ("ai-title", "custom-title", "agent-name", "summary")
_PLACING_FIELDS = ("id", "uuid", "cwd", "timestamp", "gitBranch")
_ID_ENDINGS = ("Id", "ID", "_id", "Uuid", "UUID", "_uuid")
_RECORD_START = r'\{\s*"'
_MAX_FALSE_STARTS = 200  # false starts of a record that are tried in one line
FORGOTTEN_FLAG = "mempalaceForgotten"  # on what is left of a record in the archive
TRANSLATED = "mempalace"  # on a record made from another client's, whose name it gives
UUID_PATTERN = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
OUTCOME = "outcome"  # on a translated result
WORKING_FOLDER = "workingFolder"  # on a translated record, if its session has left its `cwd`
RETRACTS = "retracts"  # on a system record: the uuid or title that it was once read as
REVISES = "revises"  # on a record that takes the place of any earlier one with its uuid
WRITTEN_BY = "writtenBy"  # on a record that inherits its time: the latest that it can be
PLACE = "place"  # on a text log's turn: an id of all the turns before it, and one within its file
PAUSED_TURNS = "paused_turns"  # in a log's state: turns taken for paused by the file's time alone


class LinePiece(NamedTuple):
    """One record of a line, or what lies between two records."""

    data: bytes
    value: object  # None if it is not JSON


def is_claude_code_record(value: object) -> bool:
    """True if a JSON value is a record that only Claude Code would write."""
    if not isinstance(value, dict) or not isinstance(kind := value.get("type"), str):
        return False
    if is_from_qwen(value) or is_logged_prompt(value):
        return False
    if kind in ("user", "assistant"):
        return "message" in value
    return kind in ARCHIVE_ONLY or any(key in value for key in ("sessionId", "leafUuid"))


def is_from_qwen(record: Record) -> bool:
    """True if a record is Qwen Code's, whose outer fields look like Claude Code's."""
    return "systemPayload" in record or "parts" in member(record, "message")


def is_logged_prompt(record: Record) -> bool:
    """True if a record is from the prompt log that Gemini CLI and Qwen keep for the arrow keys."""
    return isinstance(record.get("messageId"), int) and isinstance(record.get("message"), str)


def timestamp(record: Record) -> int | None:
    """Return a record's time in milliseconds, or None if it has none."""
    return clock.parse(record.get("timestamp"))


def folder(record: Record) -> str:
    """Return the folder that a record was written in; for a worktree, the one it was made from."""
    return label(member(record, "worktreeSession").get("originalCwd") or record.get("cwd"))


def working_folders(record: Record) -> set[str]:
    """Find the folders that a record was written in: both, for a worktree and its repository."""
    if moved_to := label(record.get(WORKING_FOLDER)):
        return {moved_to}
    return {folder(record), label(record.get("cwd"))} - {""}


def current_folder(record: Record) -> str:
    """Return the folder that the agent was in at a record, which a `cd` may have changed."""
    return label(record.get(WORKING_FOLDER) or record.get("cwd"))


def session_of(record: Record) -> str:
    """Return the id of the session that a record names, or ""."""
    return label(record.get("sessionId"))


def uuid_of(record: Record) -> str:
    """Return a record's own id, which a fork keeps, or ""."""
    return label(record.get("uuid"))


def has_uuid(record: Record) -> bool:
    """True if a record has a field for its own id, whatever that holds."""
    return "uuid" in record


def branch_of(record: Record) -> str:
    """Return the git branch that was checked out when a record was written, or ""."""
    return label(record.get("gitBranch"))


def first_branch(transcript: BinaryIO) -> str:
    """Read the git branch of the first record that says where it was written."""
    while line := read_line(transcript):
        if isinstance(record := decode(line), dict) and "cwd" in record:
            return branch_of(record)
    return ""


def is_from_subagent(record: Record) -> bool:
    """True if a record belongs to a subagent's conversation, and not to the main one."""
    return bool(record.get("isSidechain"))


def original_time(record: Record) -> int | None:
    """Return the time in the agent's original line that a translated record keeps, or None."""
    return timestamp(member(record, "original"))


def is_placing_field(name: str) -> bool:
    """True if a field of this name holds an id, a folder, a time or a branch, and never prose."""
    return name in _PLACING_FIELDS or name.endswith(_ID_ENDINGS)


def is_speech(record: Record) -> bool:
    """True if a record is a turn of the user or the agent, tool calls and results included."""
    return record.get("type") in ("user", "assistant")


def is_user_turn(record: Record) -> bool:
    """True if a record is on the user's side: a prompt, a tool's result or added context."""
    return record.get("type") == "user"


def is_prompt(record: Record) -> bool:
    """True if a record is a turn of the user that holds no tool's result."""
    return is_user_turn(record) and not has_tool_result(record)


def is_added_context(record: Record) -> bool:
    """True if a record is context that the client added in the user's role."""
    return bool(record.get("isMeta"))


def is_title(record: Record) -> bool:
    """True if a record gives its session a title or a name."""
    return record.get("type") in _TITLES


def is_chosen_title(record: Record) -> bool:
    """True if a record holds a title that the user typed."""
    return record.get("type") == "custom-title"


def has_tool_result(record: Record) -> bool:
    """True if a record's message holds the result of a tool call."""
    return any(block.get("type") == "tool_result" for block in message_blocks(record))


def blocks(content: object) -> list[Record]:
    """Turn content into a list of blocks, whether it was written as one or as a plain string."""
    items = content if isinstance(content, list) else [content]
    return [
        {"type": "text", "text": item} if isinstance(item, str) else item
        for item in items
        if isinstance(item, str | dict)
    ]


def message_blocks(record: Record) -> list[Record]:
    """List the content blocks of a record's message."""
    message = record.get("message")
    return blocks(message.get("content") if isinstance(message, dict) else message)


def text_of(block: Record) -> str:
    """Return the text of a text block, or of a document that was attached as plain text."""
    source = member(block, "source")
    text = source.get("data") if source.get("type") == "text" else block.get("text")
    return text if isinstance(text, str) else ""


def turn_text(record: Record) -> str:
    """Join all the text in a translated turn: what was said, or what its tool printed."""
    return "".join(text(each.get("text") or each.get("content")) for each in message_blocks(record))


def sole_text(record: Record) -> str:
    """Return a record's text if its message is exactly one text block, or else ""."""
    match record:
        case {"message": {"content": [{"text": str(found)}]}}:
            return found
    return ""


def text_runs(record: Record) -> Iterator[list[str]]:
    """Yield all the text in a record as lists: a lone string, or the texts of sibling blocks.

    Adjacent strings of a list are joined by newlines, as they are for masking.
    """
    pending: list[object] = [record]
    for item in pending:
        if isinstance(item, str):
            yield [item]
        elif isinstance(item, dict):
            pending += item.values()
        elif isinstance(item, list):
            texts = map(text_of, blocks(item))
            yield [each for each in texts if each and not each.startswith("<system-reminder>")]
            for is_text, run in groupby(item, lambda each: isinstance(each, str)):
                neighbours = list(run)
                pending += ["\n".join(neighbours)] if is_text else neighbours


def is_summary(record: Record) -> bool:
    """True if a record summarises the conversation, for a compaction or a returning user."""
    return bool(record.get("isCompactSummary")) or record.get("subtype") == "away_summary"


def is_copy(record: Record) -> bool:
    """True if a record is not a message itself but may repeat one, as a generated title does."""
    kind = record.get("type")
    is_only_record = kind in ("user", "assistant") or record.get("reason") == "absorbed_mid_turn"
    return not (is_only_record or "uuid" in record or kind == "custom-title")


class TypedStrings:
    """Answers `text in ...`: is this string of a record a prompt, or the client's copy of one?"""

    def __init__(self, record: Record) -> None:
        self._record = record

    def __contains__(self, text: object) -> bool:
        record = self._record
        if record.get("isSidechain") or is_summary(record):
            return False
        if member(record, "toolUseResult").get("persistedOutputPath"):
            return True  # no prompt, but clipped like the copy of one
        kind = label(record.get("type"))
        if kind in _PROMPT_COPIES or member(record, "attachment").get("type") == "queued_command":
            return True
        if kind == "user" and TRANSLATED in record:
            return True  # its original may word the prompt differently
        if kind != "user" and member(record, "message").get("role") not in ("user", "system"):
            return False
        is_output = str(text).startswith(("<bash-stdout>", "<task-notification>"))
        return not is_output and any(block.get("text") == text for block in message_blocks(record))


def split_records(line: bytes) -> list[LinePiece]:
    """Split a line into its records. The pieces join back to the line.

    Writers that collide or die leave several on one line, with NULs or a torn record among them.
    """
    value = decode(line)
    if value is not None or not line.strip():
        return [LinePiece(line, value)]
    text = line.decode("utf-8", "surrogateescape")
    cuts, position, attempts = [0], 0, _MAX_FALSE_STARTS
    while attempts and (start := re.compile(_RECORD_START).search(text, position)):
        try:
            value, position = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position, attempts = start.end(), attempts - 1
            continue
        if is_claude_code_record(value) and "sessionId" in value:
            cuts += (start.start(), position + 1 if text.startswith("\n", position) else position)
    found = (text[a:b].encode("utf-8", "surrogateescape") for a, b in pairwise([*cuts, len(text)]))
    return [LinePiece(piece, decode(piece)) for piece in found if piece]


def split_all_records(data: bytes) -> Iterator[LinePiece]:
    """Split JSON Lines data into its records, even where several share one line."""
    return (piece for line in split_lines(data) for piece in split_records(line))


def is_padding(piece: bytes) -> bool:
    """True if some bytes are only whitespace and NULs."""
    return not piece.strip(b"\0 \t\r\n")

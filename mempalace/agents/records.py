"""The outline of a record in the archive, and facts about single records.

It is that of Claude Code's transcripts, which are archived as they are. Other agents' records are
translated into it, so masking, pausing, forgetting and repair are the same for all.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import pairwise

from mempalace.core import clock
from mempalace.core.json_lines import Record, decode, label, member, split_lines, text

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
_RECORD_START = r'\{\s*"'
_MOST_TORN = 200  # starts in a line that lead to no record
FORGOTTEN_FLAG = "mempalaceForgotten"  # on what is left of a record in the archive
TRANSLATED = "mempalace"  # on a record made from another client's, whose name it gives
UUID_PATTERN = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
OUTCOME = "outcome"  # on a translated result, or on an aside that names a call's `tool_use_id`
WORKING_FOLDER = "workingFolder"  # on a translated record, if its session has left its `cwd`
RETRACTS = "retracts"  # on an aside: the uuid or title that it was taken for before
REVISES = "revises"  # on a record that takes the place of any earlier one with its uuid
WRITTEN_BY = "writtenBy"  # on a record whose time is that of an earlier one: its latest possible
PLACE = "place"  # on a text log's turn: an id of all the turns before it, and one within its file
PAUSED_TURNS = "paused_turns"  # in a log's state: those that only its time had put in a pause


def is_record(value: object) -> bool:
    """Whether a JSON value is something that only Claude Code would write."""
    if not isinstance(value, dict) or not isinstance(kind := value.get("type"), str):
        return False
    if is_qwens(value) or is_logged_prompt(value):
        return False
    if kind in ("user", "assistant"):
        return "message" in value
    return kind in ARCHIVE_ONLY or any(key in value for key in ("sessionId", "leafUuid"))


def is_qwens(record: Record) -> bool:
    return "systemPayload" in record or "parts" in member(record, "message")


def is_logged_prompt(record: Record) -> bool:
    """Gemini CLI and Qwen Code keep these for the arrow keys, beside the chat that has them."""
    return isinstance(record.get("messageId"), int) and isinstance(record.get("message"), str)


def timestamp(record: Record) -> int | None:
    return clock.parse(record.get("timestamp"))


def folder(record: Record) -> str:
    """The folder that a record was written in; for a worktree, the one it was made from."""
    return label(member(record, "worktreeSession").get("originalCwd") or record.get("cwd"))


def blocks(content: object) -> list[Record]:
    """Content as a list of blocks, whether it was written as one or as a plain string."""
    items = content if isinstance(content, list) else [content]
    return [
        {"type": "text", "text": item} if isinstance(item, str) else item
        for item in items
        if isinstance(item, str | dict)
    ]


def message_blocks(record: Record) -> list[Record]:
    message = record.get("message")
    return blocks(message.get("content") if isinstance(message, dict) else message)


def text_of(block: Record) -> str:
    """The text of a text block, or of a document that was attached as plain text."""
    source = member(block, "source")
    text = source.get("data") if source.get("type") == "text" else block.get("text")
    return text if isinstance(text, str) else ""


def turn_text(record: Record) -> str:
    """What a translated turn says, or what its tool printed."""
    return "".join(text(each.get("text") or each.get("content")) for each in message_blocks(record))


def is_summary(record: Record) -> bool:
    return bool(record.get("isCompactSummary")) or record.get("subtype") == "away_summary"


def is_copy(record: Record) -> bool:
    """Whether a record stands outside the chain, where the client repeats what was said."""
    kind = record.get("type")
    is_only_record = kind in ("user", "assistant") or record.get("reason") == "absorbed_mid_turn"
    return not (is_only_record or "uuid" in record or kind == "custom-title")


class TypedStrings:
    """The strings of a record that are a prompt, or the client's copy of one."""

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


def pieces(line: bytes) -> list[tuple[bytes, str, object]]:
    """A line's bytes, text and record. Writers that collide or die leave several on one line,
    with NULs or a torn record among them. The pieces join back to the line."""
    text, value = decode(line)
    if value is not None or not line.strip():
        return [(line, text, value)]
    cuts, position, attempts = [0], 0, _MOST_TORN
    while attempts and (start := re.compile(_RECORD_START).search(text, position)):
        try:
            value, position = json.JSONDecoder().raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position, attempts = start.end(), attempts - 1
            continue
        if is_record(value) and "sessionId" in value:
            cuts += (start.start(), position + text.startswith("\n", position))
    found = (text[a:b].encode("utf-8", "surrogateescape") for a, b in pairwise([*cuts, len(text)]))
    return [(piece, *decode(piece)) for piece in found if piece]


def pieces_in(data: bytes) -> Iterator[tuple[bytes, str, object]]:
    return (piece for line in split_lines(data) for piece in pieces(line))


def is_padding(piece: bytes) -> bool:
    return not piece.strip(b"\0 \t\r\n")

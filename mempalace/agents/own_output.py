"""Recognises mempalace's own commands and output where they appear in a transcript."""

from __future__ import annotations

import re
from collections.abc import Iterator

from mempalace.agents import records
from mempalace.core.json_lines import Record, label, member
from mempalace.core.tool_input import command_of

# Arguments, redirections and pipes, but no second command.
_ARGUMENTS = r"""(?:"[^"]*"|'[^']*'|>&|\|(?!\|)|[^"';&|\n])*+"""
_QUOTING = (
    "facts proposed|search|show|sessions|wake-up|export|diary|add|edit|forget|status"
    "|log|why|handoff|how|fix|rules|recall"
)
_OURS = rf"(?:\S*python\S* -m |uv run |\S*/)?mempalace(?: --palace[ =]\S+)? (?:{_QUOTING})\b"
_STEP = rf"\s*(?:{_OURS}|(?:cd|true|echo)\b){_ARGUMENTS}"
_ONLY_OURS = rf"(?=(?s:.*?[;&|\n])?? *{_OURS}){_STEP}(?:(?:&&|\|\||;|\n){_STEP})*"

_ANY_OURS = rf"(?:^|[;&|(`\n])\s*(?:\w+=\S* +)*{_OURS}"
REMEMBERED = 64  # calls
_PLACING = ("uuid", "parentUuid", "sessionId", "session_id", "sourceToolAssistantUUID", "promptId")

_WAKE_UP = (b"<mempalace-memory>", b"&lt;mempalace-memory&gt;")  # Gemini and Qwen escape it
# An export is known by its content, since any tool may read one. A line has it within a string.
_EXPORTED = (
    b"<!-- Exported by mempalace. -->",
    rb"{\"type\": \"mempalace-export\"",
    rb"{\"type\": \"message\", \"session_id\": ",
    rb"{\"type\": \"drawer\", \"id\": ",
    rb"{\"type\": \"note\", \"uuid\": ",
)
SIGNS = (b"mempalace", *_EXPORTED[2:])  # one of which is in each call of ours, and each export
# Keys are told from text by their quotes, which are escaped within a string.
_ABOUT_CALL = rb'"(?:tool_use_id|parentToolUseID)": ?"([^"\\]+)"'
_DRAWER_OR_MESSAGE = rf"\b(?:[0-9a-f]{{16}}|{records.UUID_PATTERN}|(?:drawer|diary)_(?!id\b)[\w-]+)"
_SESSION = (
    r"""(?m)(?:\(session |"session_id": ?"|Digest of |if resumed: |^- Session: )([\w-]+)"""
    r"|^([\w-]+) in /"
)
_LISTED_SESSION = r"(?m)^([\w-]{8,})  \d{4}-\d\d-\d\d \d\d:\d\d  (.*)"


def is_own_tool(name: str) -> bool:
    """Each client puts the server's name in front in its own way, or not at all."""
    return name.rpartition("__")[2].startswith(
        ("mempalace_", "mcp_mempalace_", "mempalace-mempalace_")
    )


def is_own_call(name: str, arguments: Record) -> bool:
    """Whether a call only uses the palace. Filing its result would make memories of memories."""
    command = command_of(arguments)
    if "mempalace" in command:
        return bool(re.fullmatch(_ONLY_OURS, command.strip()))
    return is_own_tool(name)


def note_texts(call: Record) -> Iterator[str]:
    """The strings that a call hands to mempalace."""
    arguments = member(call, "input")
    if is_own_tool(label(call.get("name"))):
        yield from (value for value in arguments.values() if isinstance(value, str))
    elif "mempalace" in (command := command_of(arguments)):
        yield from (match[2] for match in re.finditer(r"""(?s)(["'])(.+?)\1""", command))


def listed_sessions(text: str) -> Iterator[tuple[str, str]]:
    """For each line of `sessions`, the start of an id and the start of a title."""
    for start, rest in re.findall(_LISTED_SESSION, text):
        yield start, rest.rpartition("  ")[2].removesuffix("…")


class OwnOutput:
    """Follows a source's records in order. `state` keeps the calls that it has seen."""

    def __init__(self, state: Record, most: int = REMEMBERED) -> None:
        self._state = state
        self._most = most

    @property
    def calls(self) -> list[str]:
        return list(self._state.get("quoting_calls", ()))

    def note(self, line: bytes, record: Record) -> None:
        for block in records.message_blocks(record) if b"mempalace" in line else ():
            if block.get("type") == "tool_use" and _runs_ours(block):
                calls = [*self.calls, label(block.get("id"))]
                self._state["quoting_calls"] = calls[-self._most :]

    def is_in(self, line: bytes, record: Record) -> bool:
        """Whether a record holds something that mempalace printed. What is said never counts."""
        about = calls_in(line)
        if about and any(sign in line for sign in _EXPORTED):
            return True
        if not set(self.calls).isdisjoint(about):
            return True
        is_foreign = records.TRANSLATED in record and records.is_copy(record)  # of any layout
        if is_foreign and any(c and c.encode("utf-8", "replace") in line for c in self.calls):
            return True
        is_said = record.get("type") in ("user", "assistant") and not record.get("isMeta")
        return not is_said and any(tag in line for tag in _WAKE_UP)


def _runs_ours(call: Record) -> bool:
    """Every translated line has our name, and must not cost a hook the pattern's compiling."""
    command = command_of(call.get("input"))
    return is_own_tool(label(call.get("name"))) or (
        "mempalace" in command and bool(re.search(_ANY_OURS, command))
    )


def calls_in(line: bytes) -> list[str]:
    """Those whose result or progress a record has."""
    if b'"tool_use_id"' not in line and b'"parentToolUseID"' not in line:
        return []
    return [found.decode(errors="replace") for found in re.findall(_ABOUT_CALL, line)]


def printed(record: Record) -> str:
    """All the text in a record, without the fields that place it in its own session."""
    pending: list[object] = [record]
    texts = []
    for value in pending:
        if isinstance(value, dict):
            pending += (child for key, child in value.items() if key not in _PLACING)
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, str):
            texts.append(value.replace('\\"', '"').replace("\\n", "\n"))  # JSON within JSON
    return "\n".join(texts)


def quoted_ids(text: str) -> set[str]:
    """Of drawers and messages."""
    return set(re.findall(_DRAWER_OR_MESSAGE, text))


def quoted_sessions(text: str) -> set[str]:
    """Ids, or the starts of ids."""
    return {first or second for first, second in re.findall(_SESSION, text)}

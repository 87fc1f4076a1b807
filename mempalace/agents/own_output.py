"""Recognises mempalace's own commands and output where they appear in a transcript."""

import re
from collections.abc import Iterator
from itertools import dropwhile

from mempalace.agents import records
from mempalace.conversation.tool_input import command_of
from mempalace.core.json_lines import Record, decode, label, member

# One command with its redirections and pipes, and what joins it to the next.
_STEP = r"""((?:"[^"]*+"|'[^']*+'|>&|\|(?!\|)|[^"';&|\n])*+)(&&|\|\||;|\n|\Z)"""
_TEXT_COMMANDS = (
    "facts proposed|search|show|sessions|wake-up|export|diary|add|edit|forget|status"
    "|log|why|handoff|how|fix|rules|recall|learn"
)
_COMMAND = rf"mempalace(?:\.exe)?['\"]?(?: --palace[ =]\S+)? (?:{_TEXT_COMMANDS})\b"
_HARMLESS_COMMANDS = ("cd", "true", "echo")
# Codex calls tools from a script.
_SCRIPTED_TOOL = r"""\btools\s*+(?:\.|\[['"])\s*+([\w-]+)"""
_STRING = r""""((?:[^"\\]|\\.)*+)"?|'([^']*+)'?|`([^`]*+)`?"""
REMEMBERED = 64  # calls
_ID_FIELDS = (
    "uuid",
    "parentUuid",
    "sessionId",
    "session_id",
    "sourceToolAssistantUUID",
    "promptId",
)

_WAKE_UP = (b"<mempalace-memory>", b"&lt;mempalace-memory&gt;")  # Gemini and Qwen escape it
# An export is known by its content, since any tool may read one. A line has it within a string.
_EXPORTED = (
    b"<!-- Exported by mempalace. -->",
    rb"{\"type\": \"mempalace-export\"",
    rb"{\"type\": \"message\", \"session_id\": ",
    rb"{\"type\": \"drawer\", \"id\": ",
    rb"{\"type\": \"note\", \"uuid\": ",
)
OWN_OUTPUT_MARKERS = (
    b"mempalace",
    *_EXPORTED[2:],
)  # every call of ours and every export has one of these
# Keys are told from text by their quotes, which are escaped within a string.
_CALL_ID = rb'"(?:tool_use_id|parentToolUseID)": ?"([^"\\]+)"'
_DRAWER_OR_MESSAGE = rf"\b(?:[0-9a-f]{{16}}|{records.UUID_PATTERN}|(?:drawer|diary)_(?!id\b)[\w-]+)"
_SESSION = (
    r"""(?m)(?:\(session |"session_id": ?"|Digest of |if resumed: |^- Session: )([\w-]+)"""
    r"|^([\w-]+) in /"
)
_LISTED_SESSION = r"(?m)^([\w-]{8,})  \d{4}-\d\d-\d\d \d\d:\d\d  (.*)"


def is_own_tool(name: str) -> bool:
    """True if a tool's name is one of our MCP tools, with or without a client's prefix."""
    return name.rpartition("__")[2].startswith(
        ("mempalace_", "mcp_mempalace_", "mempalace-mempalace_")
    )


def is_own_call(name: str, arguments: object) -> bool:
    """True if a tool call only runs mempalace. Saving its result would store old text again."""
    if isinstance(arguments, str) and "mempalace" in arguments:
        called = re.findall(_SCRIPTED_TOOL, arguments)
        return bool(called) and all(map(is_own_tool, called))
    if "mempalace" not in (command := command_of(arguments)):
        return is_own_tool(name)
    steps, position = [], 0
    while position < len(command):
        if not (step := re.compile(_STEP).match(command, position)):
            return False
        if step[1].strip():
            steps.append(step[1])
        position = step.end()
    does_no_more = all(
        step.split(maxsplit=1)[0] in _HARMLESS_COMMANDS or _is_own_command(step) for step in steps
    )
    return does_no_more and any(_is_own_command(part) for step in steps for part in step.split("|"))


def _is_own_command(step: str) -> bool:
    """True if one shell command runs mempalace to print or file text."""
    words = list(dropwhile(lambda word: word.partition("=")[1], step.split()))  # past any variables
    if words[:2] == ["uv", "run"] or (words[1:2] == ["-m"] and "python" in words[0]):
        del words[:2]
    if words:
        words[0] = words[0].replace("\\", "/").rpartition("/")[2]
    return bool(re.match(_COMMAND, " ".join(words[:6])))


def note_texts(call: Record) -> Iterator[str]:
    """Yield the strings that a call, or a client's copy of one, hands to mempalace."""
    arguments = call.get("input")
    if is_own_tool(label(call.get("name"))) or _is_translated_copy(call):
        yield from _strings(call.get("original", arguments))
        return
    code = arguments if isinstance(arguments, str) else command_of(arguments)
    if "mempalace" in code:
        for quoted in re.findall(_STRING, code, re.DOTALL):
            yield "".join(quoted)
            if isinstance(unescaped := decode(f'"{quoted[0]}"'.encode(errors="replace")), str):
                yield unescaped


def listed_sessions(text: str) -> Iterator[tuple[str, str]]:
    """Yield the start of the id and of the title in each line that `sessions` printed."""
    for start, rest in re.findall(_LISTED_SESSION, text):
        yield start, rest.rpartition("  ")[2].removesuffix("…")


class OwnOutput:
    """Spots our output in a source's records, read in order. `state` keeps our calls' ids."""

    def __init__(self, state: Record, most: int = REMEMBERED) -> None:
        self._state = state
        self._most = most

    @property
    def calls(self) -> list[str]:
        """The ids of the latest tool calls that ran mempalace."""
        return list(self._state.get("quoting_calls", ()))

    def note(self, line: bytes, record: Record) -> None:
        """Remember the ids of any calls in a record that run mempalace."""
        if b"mempalace" not in line:
            return
        for block in records.message_blocks(record):
            if block.get("type") == "tool_use" and _runs_mempalace(block):
                calls = [*self.calls, label(block.get("id"))]
                self._state["quoting_calls"] = calls[-self._most :]

    def is_in(self, line: bytes, record: Record) -> bool:
        """True if a record holds mempalace's output. What the user or agent says never counts."""
        about = calls_in(line)
        if about and any(sign in line for sign in _EXPORTED):
            return True
        if not set(self.calls).isdisjoint(about):
            return True
        if _is_translated_copy(record):  # of any layout
            has_call = any(call and call.encode("utf-8", "replace") in line for call in self.calls)
            if has_call or _mentions_our_tool(line):
                return True
        is_said = record.get("type") in ("user", "assistant") and not record.get("isMeta")
        return not is_said and any(tag in line for tag in _WAKE_UP)


def _is_translated_copy(record: Record) -> bool:
    """True if a record is translated from another agent's, and is not itself a message."""
    return records.TRANSLATED in record and records.is_copy(record)


def _mentions_our_tool(line: bytes) -> bool:
    """True if a translated line names a tool or a command of ours."""
    if line.count(b"mempalace") < 2:  # every translated line has it once, as a key
        return False
    words = line.replace(b'","', b" ").decode(errors="replace")  # a command may be a list
    return "mempalace_" in words or bool(re.search(_COMMAND, words))


def _runs_mempalace(call: Record) -> bool:
    """True if a tool call runs a tool or a command of ours, perhaps among others."""
    # Our name is in every translated line, so look for it again before compiling a pattern.
    arguments = call.get("input")
    if isinstance(arguments, str) and "mempalace" in arguments:
        called = re.findall(_SCRIPTED_TOOL, arguments)
        return any(map(is_own_tool, called)) or bool(called and re.search(_COMMAND, arguments))
    if "mempalace" in (command := command_of(arguments)):
        steps = re.split(r"[;&|(`\n]", command)
        return any(_is_own_command(step) for step in steps if "mempalace" in step)
    return is_own_tool(label(call.get("name")))


def output_keys(line: bytes, record: Record) -> list[str]:
    """List the tombstone keys for a record that holds mempalace's output.

    They are the ids of its tool calls, or for a translated record with none, its session and time.
    """
    if (calls := calls_in(line)) or not _is_translated_copy(record):
        return calls
    time = records.timestamp(member(record, "original"))
    return [f"{label(record.get('sessionId'))} {time}"]


def calls_in(line: bytes) -> list[str]:
    """List the ids of the calls whose result or progress a raw record holds."""
    if b'"tool_use_id"' not in line and b'"parentToolUseID"' not in line:
        return []
    return [found.decode(errors="replace") for found in re.findall(_CALL_ID, line)]


def all_text(record: Record) -> str:
    """Join all the strings in a record, except its own uuid, session id and similar ids."""
    # JSON within JSON has its own escapes.
    return "\n".join(text.replace('\\"', '"').replace("\\n", "\n") for text in _strings(record))


def _strings(top: object) -> Iterator[str]:
    """Yield every string nested in a JSON value, except a record's uuid and similar ids."""
    pending = [top]
    for value in pending:
        if isinstance(value, dict):
            pending += (child for key, child in value.items() if key not in _ID_FIELDS)
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, str):
            yield value


def quoted_ids(text: str) -> set[str]:
    """Find the ids of drawers and messages in a text that we printed."""
    return set(re.findall(_DRAWER_OR_MESSAGE, text))


def quoted_sessions(text: str) -> set[str]:
    """Find the ids of sessions, whole or shortened, in a text that we printed."""
    return {first or second for first, second in re.findall(_SESSION, text)}

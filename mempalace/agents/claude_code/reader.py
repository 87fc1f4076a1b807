"""Reads Claude Code's records, in file order, into messages and titles."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterable, Iterator

from mempalace.agents import records
from mempalace.agents.claude_code import markup, tools
from mempalace.agents.own_output import is_own_call
from mempalace.core.json_lines import Record, label, member
from mempalace.core.model import Found, Message, Origin, Role, Title

UNREADABLE = "(unreadable)"
_OPENING_ROLES = (Role.USER, Role.COMMAND, Role.SHELL, Role.SUBAGENT_PROMPT)
_TITLES = {
    "custom-title": ("customTitle", Title.CHOSEN),
    "ai-title": ("aiTitle", Title.GENERATED),
    "summary": ("summary", Title.GENERATED),
}
_REMEMBERED = 64  # unanswered calls and unpaired queued prompts


class ClaudeCodeReader:
    """Reads one stretch of a file.

    All that it must know of earlier lines is in `state`, which is saved with the cursor, so the
    messages do not depend on where the stretches end. `read_spill` takes a session folder and a
    file name, and gives that output's text if it is still there.
    """

    def __init__(self, state: Record, read_spill: Callable[[str, str], str | None]) -> None:
        self.messages: list[Message] = []
        self.titles: list[Title] = []
        self.unknown: dict[str, int] = {}
        self.state = state
        self._read_spill = read_spill

    @property
    def found(self) -> Found:
        return self.messages, self.titles, self.unknown

    def read_lines(self, lines: Iterable[tuple[int, bytes, object]]) -> bytes:
        """Read each line's record at its offset, and give the lines joined."""
        kept = []
        for offset, line, record in lines:
            kept.append(line)
            if not line.isspace():
                self.read(record, offset)
        return b"".join(kept)

    def read(self, record: object, offset: int) -> None:
        if not isinstance(record, dict):
            return self._count(UNREADABLE)
        kind = label(record.get("type"))
        origin = self._origin(record, offset)
        if record.get(records.FORGOTTEN_FLAG):
            return None
        if kind in _TITLES:
            return self._title(record, *_TITLES[kind])
        found = self.messages_in(record, kind, origin)
        if found is None:
            return None if kind in records.ARCHIVE_ONLY else self._count(kind or "(no type)")
        messages = [message for message in found if message.text]
        opener = next((message for message in messages if message.role in _OPENING_ROLES), None)
        if opener:
            opener.opens = True
        self.messages += messages
        return None

    def messages_in(self, record: Record, kind: str, origin: Origin) -> Iterator[Message] | None:
        """None for a type of record that never has any."""
        if kind == "user":
            return self._user(record, origin)
        if kind == "assistant":
            return self._assistant(record, origin)
        if kind in ("attachment", "queue-operation"):
            return self._queued(record, origin)
        return self._system(record, origin) if kind == "system" else None

    def _count(self, kind: str) -> None:
        self.unknown[kind] = self.unknown.get(kind, 0) + 1

    def _origin(self, record: Record, offset: int) -> Origin:
        """What a record leaves out is taken from the records before it."""
        state = self.state
        session_id = label(record.get("sessionId")) or state["session"]
        folder = records.folder(record)
        if folder and state.get("folder_of") != session_id:
            state["folder"], state["folder_of"] = folder, session_id
        state["session"] = session_id
        state["time"] = records.timestamp(record) or state["time"]
        agent = (label(record.get("agentId")) or "inline") if record.get("isSidechain") else ""
        branch = label(record.get("gitBranch")) or state.get("branch", "")
        state["branch"] = branch
        return Origin(session_id, agent, state["folder"], branch, state["time"], offset)

    def _title(self, record: Record, field: str, rank: int) -> None:
        if text := label(record.get(field)):
            leaf_uuid = label(record.get("leafUuid")) if field == "summary" else ""
            self.titles.append(Title(text, rank, self.state["session"], leaf_uuid))

    def _user(self, record: Record, origin: Origin) -> Iterator[Message]:
        uuid, blocks = _uuid(record, origin), records.message_blocks(record)
        for part, block in enumerate(blocks):
            if block.get("type") == "tool_result":
                yield from self._tool_result(block, uuid, part, origin)
            elif said := _user_text(record, block, len(blocks), origin):
                yield Message(uuid, part, *said, origin)

    def _assistant(self, record: Record, origin: Origin) -> Iterator[Message]:
        if member(record, "message").get("model") == "<synthetic>":
            return
        uuid = _uuid(record, origin)
        for part, block in enumerate(records.message_blocks(record)):
            kind = label(block.get("type"))
            if kind == "text":
                role = Role.SUBAGENT_REPLY if origin.agent else Role.ASSISTANT
                yield Message(uuid, part, role, records.text_of(block), origin)
            elif kind.endswith("tool_use"):
                yield from self._tool_call(block, uuid, part, origin)
            elif kind.endswith("tool_result"):
                yield from self._tool_result(block, uuid, part, origin)

    def _tool_call(self, block: Record, uuid: str, part: int, origin: Origin) -> Iterator[Message]:
        name, arguments = label(block.get("name")), member(block, "input")
        call_id = label(block.get("id"))
        if is_own_call(name, arguments):
            self._remember("own_calls", call_id)
            return
        text = tools.render_call(name, block.get("input"))
        message = Message(uuid, part, Role.TOOL_CALL, text, origin)
        files, message.edits = tools.touched_files(name, block.get("input"))
        message.files, message.call_id = [*filter(None, map(label, files))], call_id or None
        yield message

    def _tool_result(
        self, block: Record, uuid: str, part: int, origin: Origin
    ) -> Iterator[Message]:
        call_id = label(block.get("tool_use_id"))
        if self._recall("own_calls", call_id):
            return
        texts = filter(None, map(records.text_of, records.blocks(block.get("content"))))
        text = "\n".join(map(self._whole_output, texts))
        message = Message(uuid, part, Role.TOOL_RESULT, text, origin)
        message.call_id = call_id or None
        yield message

    def _whole_output(self, text: str) -> str:
        if not (stub := markup.spill(text)):
            return text
        folder, name, preview = stub
        return self._read_spill(folder, name) or preview

    def _queued(self, record: Record, origin: Origin) -> Iterator[Message]:
        """A prompt typed mid-turn: an attachment, a queue record, or both in either order."""
        attachment = member(record, "attachment")
        if attachment.get("type") == "queued_command":
            content, uuid = attachment.get("prompt"), label(attachment.get("source_uuid"))
            form, twin = "attached", "absorbed"
        elif record.get("reason") == "absorbed_mid_turn":
            content, uuid = record.get("content"), label(record.get("commandUuid"))
            form, twin = "absorbed", "attached"
        else:
            return
        texts = [text for text in map(records.text_of, records.blocks(content)) if text]
        mark = str(zlib.crc32("\n".join(texts).encode("utf-8", "surrogatepass")))
        if not texts or self._recall(twin, mark):
            return
        self._remember(form, mark)
        is_human = attachment.get("commandMode", "prompt") == "prompt" and _is_human(attachment)
        for part, text in enumerate(texts):
            if said := _in_thread(_queued_text(text, len(texts)), is_human, origin):
                yield Message(uuid or _uuid(record, origin), part, *said, origin)

    def _system(self, record: Record, origin: Origin) -> Iterator[Message]:
        content = record.get("content")
        if not isinstance(content, str):
            return
        if records.is_summary(record):
            yield Message(_uuid(record, origin), 0, Role.SUMMARY, content, origin)
        elif content.startswith("<command-") and (said := markup.classify(content)):
            yield Message(_uuid(record, origin), 0, *said, origin)

    def _remember(self, key: str, value: str) -> None:
        self.state[key] = [*self.state.get(key, ()), value][-_REMEMBERED:]

    def _recall(self, key: str, value: str) -> bool:
        """Whether the value was remembered. It is forgotten by asking."""
        found = value in self.state.get(key, ())
        if found:
            self.state[key].remove(value)
        return found


def _uuid(record: Record, origin: Origin) -> str:
    return label(record.get("uuid")) or f"{origin.session_id}:{origin.offset}"


def _is_human(record: Record) -> bool:
    """False if a record says that a program wrote it."""
    by_program = record.get("promptSource") == "system" or record.get("isMeta")
    return not by_program and member(record, "origin").get("kind", "human") == "human"


def _queued_text(text: str, block_count: int) -> tuple[str, str] | None:
    """Only people and finished tasks write to the queue, so nothing in it is boilerplate."""
    if text.startswith("<task-notification>"):
        return markup.classify(text)
    is_context = block_count > 1 and not markup.without_context(text)
    return None if is_context else (Role.USER, markup.as_typed(text))


def _user_text(
    record: Record, block: Record, block_count: int, origin: Origin
) -> tuple[str, str] | None:
    text = records.text_of(block)
    if records.is_summary(record):
        return Role.SUMMARY, text
    if record.get("isMeta") or (block_count > 1 and not markup.without_context(text)):
        return None
    if block.get("type") == "document":
        return Role.TOOL_RESULT, text
    if record.get("promptSource") not in (None, "system"):
        # The client vouches for this one, so tags in it are the user's own words.
        return _in_thread((Role.USER, markup.as_typed(text)), True, origin)
    return _in_thread(markup.classify(text), _is_human(record), origin)


def _in_thread(
    said: tuple[str, str] | None, is_human: bool, origin: Origin
) -> tuple[str, str] | None:
    """Keep the role `user` for what a person typed in the main thread."""
    if not said or said[0] != Role.USER:
        return said
    if origin.agent:
        return None if said[1] == "Warmup" else (Role.SUBAGENT_PROMPT, said[1])
    return said if is_human else (Role.NOTIFICATION, said[1])

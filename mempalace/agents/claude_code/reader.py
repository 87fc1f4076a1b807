"""Reads Claude Code's records, in file order, into messages and titles."""

import zlib
from collections.abc import Callable, Iterable, Iterator

from mempalace.agents import records, tools
from mempalace.agents.claude_code import markup, speakers
from mempalace.agents.own_output import is_own_call
from mempalace.agents.session_files import folder_name
from mempalace.conversation import provenance, tool_input
from mempalace.conversation.messages import (
    SUBPARTS,
    CallOutcome,
    Client,
    Found,
    Message,
    Origin,
    Provenance,
    Quotation,
    Role,
    Title,
    TitleRank,
)
from mempalace.core import json_lines
from mempalace.core.json_lines import Record, label, member
from mempalace.core.skipping import SkippedOnError

UNREADABLE = "(unreadable)"
_OPENING_ROLES = (Role.USER, Role.COMMAND, Role.SHELL, Role.SUBAGENT_PROMPT, Role.PLAN)
_MAY_HAVE_PASTES = (Role.USER, Role.COMMAND, Role.SUBAGENT_PROMPT, Role.NOTIFICATION)
_TITLES = {
    "custom-title": ("customTitle", TitleRank.CHOSEN),
    "ai-title": ("aiTitle", TitleRank.GENERATED),
    "summary": ("summary", TitleRank.GENERATED),
}
_NOTICES = ("No response requested.", "(no content)", "API Error")
_REMEMBERED = 64  # unanswered calls, unpaired queued prompts, and the ends of inline subagents


class ClaudeCodeReader:
    """Reads one batch of a transcript's records into messages and titles.

    All that it must know of earlier lines is in `state`, which is saved with the cursor, so the
    messages do not depend on where the batches end. `read_spill` takes a session folder and a file
    name, and gives that output's text if it is still there.
    """

    def __init__(self, state: Record, read_spill: Callable[[str, str], str | None]) -> None:
        self.messages: list[Message] = []
        self.titles: list[Title] = []
        self.unknown: dict[str, int] = {}
        self.state = state
        self._read_spill = read_spill

    @property
    def found(self) -> Found:
        """The messages and titles read so far, and a count of each unknown record type."""
        return self.messages, self.titles, self.unknown

    def read_lines(self, lines: Iterable[tuple[int, bytes, object]]) -> bytes:
        """Collect the messages and titles in parsed lines, and return the lines' bytes joined."""
        kept = []
        for offset, line, record in lines:
            kept.append(line)
            if record is not None or not records.is_padding(line):
                self.read(record, offset)
        return b"".join(kept)

    def read(self, record: object, offset: int) -> None:
        """Collect a record's messages or title. One that cannot be read is only counted."""
        if isinstance(record, dict):
            with SkippedOnError(f"a record of session {self.state['session']}"):
                self._read(record, offset)
                return
        self._count_unknown(UNREADABLE)

    def _read(self, record: Record, offset: int) -> None:
        """Collect a record's messages or title, and mark a message that opens an exchange."""
        kind = label(record.get("type"))
        origin = self._origin(record, offset)
        if record.get(records.FORGOTTEN_FLAG):
            return
        if kind in _TITLES:
            self._add_title(record, *_TITLES[kind])
            return
        found = self.messages_in(record, kind, origin)
        if found is None:
            if kind not in records.ARCHIVE_ONLY:
                self._count_unknown(kind or "(no type)")
            return
        messages = list(map(_with_quotations, found))
        messages = [message for message in messages if message.text or message.result]
        parent = self._parent(record, bool(messages)) if kind == "user" else ""
        if opener := next((each for each in messages if each.role in _OPENING_ROLES), None):
            opener.opens = True
            opener.parent = "" if messages[0].result else parent
        self.messages += messages

    def messages_in(self, record: Record, kind: str, origin: Origin) -> Iterator[Message] | None:
        """Return a record's messages, or None for a type of record that never has any."""
        if kind == "user":
            return self._user_messages(record, origin)
        if kind == "assistant":
            return self._assistant_messages(record, origin)
        if kind in ("attachment", "queue-operation"):
            return self._queued_messages(record, origin)
        if kind == "pr-link":
            return self._pull_request(record, origin)
        return self._system_messages(record, origin) if kind == "system" else None

    def _count_unknown(self, kind: str) -> None:
        """Count one more record of a type that this reader does not know."""
        self.unknown[kind] = self.unknown.get(kind, 0) + 1

    def _origin(self, record: Record, offset: int) -> Origin:
        """Work out where and when a record was written, filling gaps from earlier records."""
        state = self.state
        session_id = label(record.get("sessionId")) or state["session"]
        folder = records.folder(record)
        if folder and state.get("folder_of") != session_id:
            state["folder"], state["folder_of"] = folder, session_id
        elif folder and folder != state["folder"] and self._has_project_moved_to(folder):
            state["folder"], state["has_moved"] = folder, True
        state["session"] = session_id
        state["time"] = records.timestamp(record) or state["time"]
        agent = self._subagent_id(record) if record.get("isSidechain") else ""
        branch = label(record.get("gitBranch")) or state.get("branch", "")
        state["branch"] = branch
        origin = Origin(session_id, agent, state["folder"], branch, state["time"], offset)
        origin.has_moved = "has_moved" in state
        if entrypoint := label(record.get("entrypoint")):
            state.setdefault("entrypoint", entrypoint)
        origin.is_headless = state.get("entrypoint", "").startswith("sdk")
        return origin

    def _has_project_moved_to(self, folder: str) -> bool:
        """True if the project has moved to this folder, going by where the transcript lies."""
        home: str | None = self.state.get("home")
        return folder_name(folder) == home and folder_name(self.state["folder"]) != home

    def _subagent_id(self, record: Record) -> str:
        """Return the id of a record's subagent, making one up for Claude Code before 2.0."""
        if agent := label(record.get("agentId")):
            return agent
        chains, uuid = self.state.setdefault("chains", {}), label(record.get("uuid"))
        agent = chains.get(parent := label(record.get("parentUuid")))
        if not agent and chains and (parent or record.get("type") != "user"):
            agent = next(reversed(chains.values()))  # its parent is lost
        chains[uuid] = agent = agent or f"inline-{uuid}"
        if len(chains) > 4 * _REMEMBERED:
            del chains[next(iter(chains))]
        return str(agent)

    def _parent(self, record: Record, says_anything: bool) -> str:
        """Return the uuid that a prompt follows, skipping the client's notes just before it."""
        note, before_note = self.state.pop("note", (None, ""))
        parent = label(record.get("parentUuid"))
        parent = before_note if parent == note else parent
        if not says_anything:
            self.state["note"] = label(record.get("uuid")), parent
        return parent

    def _add_title(self, record: Record, field: str, rank: int) -> None:
        """Collect the session title in a record's field, unless it is empty."""
        if text := label(record.get(field)):
            leaf_uuid = label(record.get("leafUuid")) if field == "summary" else ""
            self.titles.append(Title(text, rank, self.state["session"], leaf_uuid))

    def _user_messages(self, record: Record, origin: Origin) -> Iterator[Message]:
        """Yield the messages in a `user` record: text, tool results and image placeholders."""
        uuid, blocks = _uuid(record, origin), records.message_blocks(record)
        for part, block in enumerate(blocks):
            if block.get("type") == "tool_result":
                details = tools.result_details(record) if len(blocks) == 1 else {}
                yield from self._tool_result(block, uuid, part, origin, details)
            else:
                said = speakers.in_block(record, block, len(blocks))
                yield from self._spoken(record, records.text_of(block), said, uuid, part, origin)
        if not record.get("isMeta"):
            yield from _images(blocks, uuid, 0, origin)

    def _spoken(
        self,
        record: Record,
        whole: str,
        said: speakers.Speech,
        uuid: str,
        part: int,
        origin: Origin,
    ) -> Iterator[Message]:
        """Yield a message for each role and text in `said`. Only a person keeps the role `user`."""
        for number, (role, text) in enumerate(said):
            if role == Role.USER and text and not origin.agent and "is_program" not in self.state:
                is_vouched_for = member(record, "origin").get("kind") in ("human", "channel")
                self.state["is_program"] = not is_vouched_for and markup.is_programs_prompt(
                    text, label(record.get("entrypoint")), origin.folder
                )
            is_task = role in (Role.USER, Role.PEER) if origin.agent else role == Role.USER
            if is_task and self._is_delegated(origin):
                role = Role.SUBAGENT_PROMPT
            message = Message(uuid, part + number * SUBPARTS, role, text, origin)
            if role == Role.USER and speakers.is_from_channel(record, whole):
                message.quotations = [(0, len(text), Provenance.OTHER_PERSON)]
            if not (origin.agent and text == "Warmup"):
                yield message
            if role == Role.NOTIFICATION and (ended := markup.ended_command(whole)):
                ending = Message(uuid, message.part + SUBPARTS, Role.TOOL_RESULT, "", origin)
                ending.call_id, ending.result = label(ended[0]), tools.background_result(ended[1])
                yield ending

    def _is_delegated(self, origin: Origin) -> bool:
        """True if an agent or a program, and not a person, gives this thread its prompts."""
        return bool(origin.agent or self.state.get("is_program"))

    def _assistant_messages(self, record: Record, origin: Origin) -> Iterator[Message]:
        """Yield the messages in an `assistant` record: text, tool calls, results or an error."""
        uuid, blocks = _uuid(record, origin), records.message_blocks(record)
        if record.get("isApiErrorMessage"):
            yield Message(uuid, 0, Role.ERROR, "".join(map(records.text_of, blocks)), origin)
        elif not _is_clients_notice(record):
            for part, block in enumerate(blocks):
                kind = label(block.get("type"))
                if kind == "text":
                    role = Role.SUBAGENT_REPLY if self._is_delegated(origin) else Role.ASSISTANT
                    yield Message(uuid, part, role, records.text_of(block), origin)
                elif kind.endswith("tool_use"):
                    yield from self._tool_call(record, block, uuid, part, origin)
                elif kind.endswith("tool_result"):
                    yield from self._tool_result(block, uuid, part, origin, {})

    def _tool_call(
        self, record: Record, block: Record, uuid: str, part: int, origin: Origin
    ) -> Iterator[Message]:
        """Yield the message for a tool call, unless the call only runs mempalace itself."""
        name, call_id = label(block.get("name")), label(block.get("id"))
        if is_own_call(name, block.get("input")):
            self._remember("own_calls", call_id)
            return
        if name == "AskUserQuestion":
            self._remember("questions", call_id)
        text = tool_input.as_text(name, block.get("input"))
        message = Message(uuid, part, Role.TOOL_CALL, text, origin)
        message.call = tools.call_of(name, block.get("input"), records.current_folder(record))
        message.call_id = call_id or None
        yield message

    def _tool_result(
        self, block: Record, uuid: str, part: int, origin: Origin, details: Record | None
    ) -> Iterator[Message]:
        """Yield a tool result's message, its images, and any words that the user typed into it."""
        call_id, blocks = label(block.get("tool_use_id")), records.blocks(block.get("content"))
        message = Message(uuid, part, Role.TOOL_RESULT, "", origin)
        texts = filter(None, map(records.text_of, blocks))
        text = "\n".join(self._whole_output(each, message) for each in texts)
        text = tools.uncondensed_output(details or {}) or text
        # With no `details`, the record may not say whether the call failed.
        is_error = bool(block.get("is_error")) or (None if details is None else False)
        message.result = tools.result_of(text, is_error, details or {})
        message.text, message.call_id = text, call_id or None
        typed: list[str] = []
        is_question = self._pop_remembered("questions", call_id)
        if message.result.outcome == CallOutcome.REFUSED:
            message.text, typed = markup.split_refusal(text, details or {})
        elif is_question and not is_error:
            message.text, typed = markup.split_answers(text, details or {})
        if not self._pop_remembered("own_calls", call_id):
            yield message
            yield from _images(blocks, uuid, (part + 1) * SUBPARTS**2, origin)
        for number, words in enumerate(typed, 1):
            yield Message(uuid, part + number * SUBPARTS, Role.USER, words, origin)

    def _whole_output(self, text: str, message: Message) -> str:
        """Return a tool's output: if it went to a file, that file's text, or else its preview."""
        if not (stub := markup.parse_spill_stub(text)):
            return text
        whole = self._read_spill(stub.folder, stub.name)
        message.spill = label(stub.name), len(whole or "")
        return whole or stub.preview

    def _queued_messages(self, record: Record, origin: Origin) -> Iterator[Message]:
        """Yield a prompt typed while the agent worked, once, though it may be recorded twice."""
        attachment = member(record, "attachment")
        if attachment.get("type") == "queued_command":
            content, uuid = attachment.get("prompt"), label(attachment.get("source_uuid"))
            form, twin = "attached", "absorbed"
        elif record.get("reason") == "absorbed_mid_turn":
            content, uuid = record.get("content"), label(record.get("commandUuid"))
            form, twin = "absorbed", "attached"
        else:
            return
        blocks, uuid = records.blocks(content), uuid or _uuid(record, origin)
        texts = [text for text in map(records.text_of, blocks) if text]
        checksum = _checksum("\n".join(texts))
        if texts and not self._pop_remembered(twin, checksum):
            self._remember(form, checksum)
            for part, text in enumerate(texts):
                said = speakers.in_queue(attachment, text, len(texts))
                for message in self._spoken(attachment, text, said, uuid, part, origin):
                    message.is_queued = True
                    yield message
        yield from _images(blocks, uuid, SUBPARTS**2, origin)

    def _system_messages(self, record: Record, origin: Origin) -> Iterator[Message]:
        """Yield the summary, slash command or API error in a system record, if any."""
        uuid, content = _uuid(record, origin), json_lines.text(record.get("content"))
        if records.is_summary(record):
            yield Message(uuid, 0, Role.SUMMARY, content, origin)
        elif content.startswith("<command-") and (said := markup.classify(content)):
            yield Message(uuid, 0, *said, origin)
        elif record.get("subtype") == "api_error" and record.get("retryAttempt", 1) == 1:
            cause = tool_input.argument(record.get("error"), "formatted", "message")
            yield Message(uuid, 0, Role.ERROR, cause or "API error", origin)

    def _pull_request(self, record: Record, origin: Origin) -> Iterator[Message]:
        """Yield a linked pull request's URL as a message, with an id that its repeats share."""
        url = label(record.get("prUrl"))
        yield Message(f"{origin.session_id}:pr-{_checksum(url)}", 0, Role.PULL_REQUEST, url, origin)

    def _remember(self, key: str, value: str) -> None:
        """Append a value to the named list in the reader's state, keeping only the latest."""
        self.state[key] = [*self.state.get(key, ()), value][-_REMEMBERED:]

    def _pop_remembered(self, key: str, value: str) -> bool:
        """Remove a value from a list in the state. True if it was there."""
        found = value in self.state.get(key, ())
        if found:
            self.state[key].remove(value)
        return found


def _uuid(record: Record, origin: Origin) -> str:
    """Return a record's uuid, or else an id made of its session and offset."""
    return label(record.get("uuid")) or f"{origin.session_id}:{origin.offset}"


def _with_quotations(message: Message) -> Message:
    """Return a prompt with the ranges marked that were pasted, or printed by mempalace."""
    if message.role in _MAY_HAVE_PASTES and not message.quotations:
        pastes: list[Quotation] = []
        if message.origin.client == Client.CLAUDE_CODE:
            message.text, pastes = markup.without_paste_tags(message.text)
        message.quotations = pastes + provenance.our_frames(message.text)
    return message


def _is_clients_notice(record: Record) -> bool:
    """True if a reply is a stock notice from Claude Code, such as "No response requested."

    A reply that Esc cut short is marked `<synthetic>` too, so the text must also match.
    """
    if member(record, "message").get("model") != "<synthetic>":
        return False
    return "".join(map(records.text_of, records.message_blocks(record))).startswith(_NOTICES)


def _checksum(text: str) -> str:
    """Return a text's CRC-32 as a string."""
    return str(zlib.crc32(text.encode("utf-8", "surrogatepass")))


def _images(blocks: list[Record], uuid: str, first: int, origin: Origin) -> Iterator[Message]:
    """Yield a placeholder message for each image. The image itself is in the archive."""
    for part, block in enumerate(blocks, first):
        if block.get("type") == "image":
            kind = label(member(block, "source").get("media_type"))[:40]
            yield Message(uuid, part, Role.IMAGE, f"[{kind or 'image'}]", origin)

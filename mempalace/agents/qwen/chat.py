"""Qwen Code's chats: Claude Code's envelope around Gemini's messages."""

import os
from collections.abc import Iterable, Iterator
from hashlib import sha256

from mempalace.agents import records
from mempalace.agents.gemini import parts
from mempalace.agents.qwen import endings
from mempalace.agents.reading.translator import (
    TwoPassTranslator,
    call_block,
    outcome_field,
    result_block,
)
from mempalace.agents.session_files import find_transcripts
from mempalace.conversation.messages import CallOutcome, Client, Role
from mempalace.core import clock, platform
from mempalace.core.json_lines import Record, label, member, objects, text, without

_TYPED = (None, "mid_turn_user_message", "realtime_message")


class Qwen(TwoPassTranslator):
    client = Client.QWEN
    grows_by_lines = True
    second_pass = staticmethod(endings.marked)

    @classmethod
    def recognises(cls, record: Record) -> bool:
        """True if a record is a line of a Qwen Code chat."""
        return "sessionId" in record and "uuid" in record and records.is_from_qwen(record)

    @classmethod
    def subagent_files(cls, path: str) -> Iterable[str]:
        """List the transcripts of the subagents of the Qwen Code chat at a path."""
        chats, name = os.path.split(path.removesuffix(".jsonl"))
        project, folder = os.path.split(chats)
        own = platform.join(project, "subagents", name)
        return find_transcripts(own) if folder == "chats" else ()

    def read(self, record: Record) -> Iterator[Record]:
        """Translate one line of a Qwen Code chat into records for the archive."""
        self._note_context(record)
        kind, uuid = record.get("type"), self.message_id(record.get("uuid"))
        content = parts.parts_of(member(record, "message").get("parts"))
        if kind == "system":
            yield from self._translate_system(record, uuid)
        elif kind == "user":
            yield from self._translate_user(record, uuid, content)
        elif kind not in ("assistant", "tool_result"):
            yield self.unknown_record(kind, record)
        elif blocks := [*self._reply_blocks(content), *_result_blocks(content, record)]:
            yield self.turn(uuid, blocks, record)
        else:
            yield self.archive_only(record)

    def _note_context(self, record: Record) -> None:
        """Update the state with a record's session, time, folder, branch and subagent."""
        session, state = label(record.get("sessionId")), self.state
        if session and session != state["session"]:
            self.begin_session(session, label(record.get("cwd")) or self.client, None)
        self.set_time(clock.parse(record.get("timestamp")))
        self.move_to(record.get("cwd"))
        state["branch"] = label(record.get("gitBranch"))
        is_nested = record.get("isSidechain")
        state["agent"] = (label(record.get("agentId")) or "subagent") if is_nested else ""

    def _translate_user(self, record: Record, uuid: str, content: list[Record]) -> Iterator[Record]:
        """Translate a user record: a prompt or a notification, and any tool results."""
        words = text(member(record, "systemPayload").get("displayText")) or parts.typed_text(
            content
        )
        is_from_user = record.get("provenance") in (None, "real_user")
        is_typed = record.get("subtype") in _TYPED and is_from_user
        if not (is_typed or self.state["agent"]):
            role, words = Role.NOTIFICATION, parts.typed_text(content) or words
        else:
            role = Role.USER
            if "is_headless" not in self.state:
                self.state["is_headless"] = self._is_headless(words)
        blocks = [self.text_block(role, words)] if words else []
        blocks += _result_blocks(content, record)
        # A hook's context is archived in a record of its own, where forgetting finds it.
        if blocks:
            yield self.turn(uuid, blocks, without(record, "message", "systemPayload"))
        yield self.archive_only(record)

    def _is_headless(self, prompt: str) -> bool:
        """True if a program ran the session, as Qwen's log of typed prompts lacks it.

        For a chat outside Qwen Code's folder this cannot be told, and the answer is False.
        """
        root = self.surroundings.path.rpartition("/projects/")[0]
        if self.state["agent"] or not os.path.isdir(platform.join(root, "tmp")) or not root:
            return False
        project = sha256(self.state["folder"].encode()).hexdigest()
        log = platform.join(root, "tmp", project, "logs.json")
        return not parts.is_logged(log, self.state["session"], prompt)

    def _reply_blocks(self, content: list[Record]) -> Iterator[Record]:
        """Yield a block for the model's text, and one for each tool call."""
        if words := parts.words_in(content):
            yield self.text_block(Role.ASSISTANT, words)
        for part in content:
            if made := member(part, "functionCall"):
                yield call_block(made.get("name"), made.get("args"), made.get("id"))

    def _translate_system(self, record: Record, uuid: str) -> Iterator[Record]:
        """Translate a system record, which may hold a summary, a slash command or a title."""
        kind, told = record.get("subtype"), member(record, "systemPayload")
        if kind == "chat_compression":
            kept = objects(told.get("compressedHistory"))
            if summary := parts.words_in(parts.parts_of(kept[0].get("parts")) if kept else []):
                yield self.turn(uuid, [self.text_block(Role.SUMMARY, summary)])
        elif kind == "slash_command" and told.get("phase") == "invocation":
            if command := text(told.get("rawCommand")):
                yield self.turn(uuid, [self.text_block(Role.COMMAND, command)]) | {"type": "user"}
        elif kind == "custom_title" and not self.state["agent"]:
            yield from self.title_records(
                told.get("customTitle"), told.get("titleSource") != "auto"
            )
        yield self.archive_only(record)


def _result_blocks(content: list[Record], record: Record) -> Iterator[Record]:
    """Yield a block for each tool result, with its outcome if the record gives one."""
    told = member(record, "toolCallResult")
    shown = member(told, "resultDisplay")
    for part in content:
        if response := member(part, "functionResponse"):
            output = parts.output_of(part)
            block = result_block(output, response.get("id"))
            if told.get("callId", response.get("id")) == response.get("id") and "status" in told:
                state, code = parts.outcome_of(told["status"], output), shown.get("exitCode")
                state = CallOutcome.FAILED if code and state == CallOutcome.PASSED else state
                block |= outcome_field(state, code, shown.get("fileDiff"))
            yield block

"""Gemini CLI's chats: one JSON object, or a log of changes to it."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256

from mempalace.agents.gemini import endings, speakers
from mempalace.agents.gemini.parts import (
    is_logged,
    outcome_of,
    output_of,
    parts_of,
    typed_text,
    words_in,
)
from mempalace.agents.reading.translator import (
    CORRECTED,
    Translator,
    call_block,
    derived_id,
    is_uuid,
    outcome_field,
    remember,
    result_block,
    text_crc,
    with_blocks,
)
from mempalace.agents.records import REVISES, WRITTEN_BY
from mempalace.agents.session_files import find_transcripts
from mempalace.conversation.messages import Client, Role
from mempalace.core import clock, platform
from mempalace.core.json_lines import Record, label, member, objects, without

_ROLES = {"user": Role.USER, "gemini": Role.ASSISTANT}
_NOTICES = ("info", "error", "warning")
_CONTEXT = "<session_context>"
_WORKSPACE = r"\*\*Workspace Directories:\*\*\n +- (.+)|currently working in the directory: (.+)"
_SHELL = "I ran the following shell command:\n```sh\n"
_SHELL_RESULT = "\n```\n\nThis produced the following result:\n```\n"
_ANSWER_TO_SUMMARY = "Got it. Thanks for the additional context!"


class Gemini(Translator):
    client = Client.GEMINI
    grows_by_lines = True

    @classmethod
    def recognises(cls, record: Record) -> bool:
        """True if a record is a Gemini CLI chat, its header or a `$set` update of it."""
        if "sessionId" not in record or "type" in record:
            return "$set" in record and len(record) == 1
        return "projectHash" in record or "startTime" in record

    @classmethod
    def retranslate(cls, record: Record, reader_state: Record) -> Record:
        """Correct an archived record's words and call outcome, and mark how its turn ended."""
        again = record
        if CORRECTED not in record:
            again = speakers.corrected(record, reader_state.setdefault("speakers", {}))
        again = endings.marked(again, reader_state.setdefault("endings", {}))
        return again | {REVISES: False} if again.get("message") != record.get("message") else again

    @classmethod
    def subagent_files(cls, path: str) -> Iterator[str]:
        """Yield a chat's subagent transcripts, from the folder named after its session's id."""
        chats, name = os.path.split(path)
        start = name.removesuffix(".jsonl").rpartition("-")[2]
        if len(start) != 8:
            return
        for folder in os.listdir(chats):
            if folder.startswith(start) and is_uuid(folder):
                yield from find_transcripts(platform.join(chats, folder))

    def translate(self, values: Iterable[object]) -> Iterator[Record]:
        """Translate a Gemini CLI chat into records, keeping added context out of the prompts."""
        for record in _mark_summaries(super().translate(values)):
            record = speakers.corrected(record, self.state.setdefault("speakers", {}))
            record = endings.marked(record, self.state.setdefault("endings", {}))
            if "message" in record:
                record.setdefault("cwd", self.state["folder"])
            if record["type"] == "user" and not self.state.get("has_prompt"):
                self.state.update(has_prompt=True, is_headless=self._is_headless(record))
                if self.state["is_headless"]:
                    record["entrypoint"] = "sdk"
            if record["type"] == "user" and _has_hook_context(
                original := member(record, "original")
            ):
                # A hook's context is archived in a record of its own, where forgetting finds it.
                rest = without(original, "content", "displayContent")
                yield record | {CORRECTED: True, "original": rest}
                record = self.archive_only(original)
            yield record | {CORRECTED: True}

    def read(self, record: Record) -> Iterator[Record]:
        """Translate one Gemini CLI record (a header, a message or an update) for the archive."""
        if "$set" in record:
            changes = member(record, "$set")
            if messages := objects(changes.get("messages")):
                earlier = set(self.state.get("revisions", {}).values())
                for message in messages:
                    yield from self._translate_message(message, earlier)
            yield from self.title_records(changes.get("summary"))
            yield self.archive_only(record)
        elif self.recognises(record):
            self._read_header(record)
            yield from self.title_records(record.get("summary"))
            yield self.archive_only(without(record, "messages"))
            for message in objects(record.get("messages")):
                yield from self._translate_message(message)
        elif "$rewindTo" in record or "$patch" in record:
            yield self.archive_only(record)
        else:
            yield from self._translate_message(record)

    def _read_header(self, header: Record) -> None:
        """Begin the session that a header names, unless it is the current one."""
        session = label(header.get("sessionId"))
        if session and session not in (self.state["session"], self.state.get("agent")):
            above = os.path.basename(os.path.dirname(self.surroundings.path))
            is_subagent = header.get("kind") == "subagent"
            owner = above if is_subagent and is_uuid(above) else session
            self.begin_session(
                owner, self._project_folder(header), clock.parse(header.get("startTime"))
            )
            self.state["agent"] = session if is_subagent else ""

    def _project_folder(self, header: Record) -> str:
        """Find the folder of a chat's project, or return the client's name if it is unknown.

        It is read from `.project_root`, or is the known folder whose SHA-256 the header gives.
        """
        if os.path.isfile(marker := self._project_file(".project_root")):
            with suppress(OSError), open(marker, "rb") as file:
                return label(os.fsdecode(file.readline(4096)).strip()) or self.client
        for folder in self.surroundings.folders():
            if sha256(os.fsencode(folder)).hexdigest() == header.get("projectHash"):
                return folder
        return self.client

    def _project_file(self, name: str) -> str:
        """Return the path of a file beside the `chats` folder, or "" if the chat is elsewhere."""
        project = self.surroundings.path.rpartition("/chats/")[0]
        return project and platform.join(project, name)

    def _is_headless(self, prompt: Record) -> bool:
        """True if a program ran the session, as Gemini's log of typed prompts lacks it.

        For a chat outside Gemini CLI's folder this cannot be told, and the answer is False.
        """
        words = typed_text(member(prompt, "message").get("content"))
        return os.path.isfile(self._project_file(".project_root")) and not is_logged(
            self._project_file("logs.json"), self.state["session"], words
        )

    def _translate_message(
        self, message: Record, earlier: set[int] | None = None
    ) -> Iterator[Record]:
        """Translate one Gemini message, with its tool calls and results, into records.

        When Gemini rewrites its whole history, `earlier` has checksums of the texts already seen.
        """
        kind = label(message.get("type"))
        self.set_time(clock.parse(message.get("timestamp")))
        parts = parts_of(message.get("displayContent") or message.get("content"))
        words = words_in(parts)
        blocks = self._blocks(_ROLES[kind], words) if kind in _ROLES and words else []
        uuid = self.message_id(message.get("id"))
        if blocks and self._is_new_text(uuid, text_crc(kind, words), earlier or set()):
            yield self.turn(uuid, blocks, without(message, "toolCalls")) | {REVISES: True}
        elif earlier is None:
            rest = without(message, "toolCalls")
            yield (
                self.archive_only(rest)
                if kind in (*_ROLES, *_NOTICES)
                else self.unknown_record(kind, message)
            )
        for number, each in enumerate(objects(message.get("toolCalls"))):
            call_id = label(each.get("id")) or f"{uuid} {number}"
            results = self._result_turn(parts_of(each.get("result")), call_id, each)
            ended = clock.parse(each.get("timestamp"))
            for record in (*self._call_turn(each, call_id), *results):
                yield record | {WRITTEN_BY: ended} if ended else record
        for part in parts:
            if (each := member(part, "functionCall")) and each.get("id"):
                yield from self._call_turn(each, label(each["id"]))
            elif call_id := label(member(part, "functionResponse").get("id")):
                yield from self._result_turn([part], call_id, {})

    def _blocks(self, role: str, words: str) -> list[Record]:
        """Turn a message's text into blocks: speech, a summary, a shell command, or nothing."""
        if role == Role.ASSISTANT:
            return [] if words == _ANSWER_TO_SUMMARY else [self.text_block(role, words)]
        if words.startswith(_CONTEXT):
            if self.state["folder"] == self.client and (match := re.search(_WORKSPACE, words)):
                self.state["folder"] = label(match[1] or match[2]).strip()
            return []
        if words.startswith(("<scratchpad>", "<state_snapshot>")) and "</state_snapshot>" in words:
            return [self.text_block(Role.SUMMARY, words)]
        if words.startswith(_SHELL) and _SHELL_RESULT in words:
            command, _, output = words.removeprefix(_SHELL).partition(_SHELL_RESULT)
            return [
                self.text_block(Role.SHELL, command),
                result_block(output.removesuffix("\n```")),
            ]
        return [self.text_block(role, words)]

    def _is_new_text(self, uuid: str, said: int, earlier: set[int]) -> bool:
        """True if a message is new or has changed. Its checksum is remembered."""
        # After a compaction, a replay gives new ids to the turns that it keeps.
        revisions = self.state.setdefault("revisions", {})
        key = derived_id(uuid)[-12:] if uuid else f"{said} {self.state['time']}"
        is_news = revisions[key] != said if key in revisions else said not in earlier
        remember(revisions, key, said, speakers.REMEMBERED)
        return bool(is_news)

    def _call_turn(self, made: Record, call_id: str) -> Iterator[Record]:
        """Yield the record of a tool call, unless that call was already translated."""
        if self._is_first("call", call_id):
            uuid = derived_id(self.state["session"], "call", call_id)
            block = call_block(made.get("name"), made.get("args"), call_id)
            yield self.turn(uuid, [block], without(made, "args", "result", "resultDisplay"))

    def _result_turn(self, parts: list[Record], call_id: str, told: Record) -> Iterator[Record]:
        """Yield the record of a tool's result, unless it is empty or was already translated."""
        output = "\n".join(filter(None, map(output_of, parts)))
        if output and self._is_first("result", call_id):
            uuid = derived_id(self.state["session"], "result", call_id)
            block, diff = (
                result_block(output, call_id),
                member(told, "resultDisplay").get("fileDiff"),
            )
            if "status" in told:
                state = outcome_of(told["status"], speakers.plain_output(output))
                block |= outcome_field(state, None, diff, told.get("agentId"))
            yield self.turn(uuid, [block])

    def _is_first(self, *key: str) -> bool:
        """True the first time that this call or result is seen."""
        seen, name = self.state.setdefault("tools", {}), derived_id(*key)[-12:]
        is_first = name not in seen
        remember(seen, name, 1, speakers.REMEMBERED)
        return is_first


def _has_hook_context(message: Record) -> bool:
    """True if a message has a `<hook_context>` block, which a hook added to the prompt."""
    return "<hook_context>" in words_in(parts_of(message.get("content")))


def _mark_summaries(translated: Iterator[Record]) -> Iterator[Record]:
    """Yield records, relabelling a user turn as a summary if Gemini's stock thanks follow it."""
    held = None
    for record in translated:
        answer = words_in(parts_of(member(record, "original").get("content")))
        if held and held["type"] == "user" and answer == _ANSWER_TO_SUMMARY:
            blocks = [block | {"role": Role.SUMMARY} for block in held["message"]["content"]]
            held = with_blocks(held, blocks) | {"type": "assistant", "isCompactSummary": True}
        if held:
            yield held
        held = record
    if held:
        yield held

"""Gemini CLI's chats: one JSON object, or a log of changes to it.

A rewind takes nothing away here: what was said before it was still said.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from mempalace.agents.gemini import speakers
from mempalace.agents.gemini.parts import (
    is_logged,
    outcome_of,
    output_of,
    parts_of,
    typed_in,
    words_in,
)
from mempalace.agents.reading.corrections import CORRECTED, with_blocks
from mempalace.agents.reading.translator import (
    Translator,
    call,
    derived_id,
    is_uuid,
    mark,
    outcome,
    result,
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
        if "sessionId" not in record or "type" in record:
            return "$set" in record and len(record) == 1
        return "projectHash" in record or "startTime" in record

    @classmethod
    def retranslate(cls, record: Record, reader_state: Record) -> Record:
        if CORRECTED in record:
            return record
        again = speakers.corrected(record, reader_state.setdefault("speakers", {}))
        return again | {REVISES: False} if again.get("message") != record.get("message") else again

    @classmethod
    def subagent_files(cls, path: str) -> Iterator[str]:
        """Their folder is named for the session, and its file for the start of that name."""
        chats, name = os.path.split(path)
        start = name.removesuffix(".jsonl").rpartition("-")[2]
        for folder in os.listdir(chats) if len(start) == 8 else ():
            if folder.startswith(start) and is_uuid(folder):
                yield from find_transcripts(platform.join(chats, folder))

    def translate(self, values: Iterable[object]) -> Iterator[Record]:
        for record in _with_summaries(super().translate(values)):
            record = speakers.corrected(record, self.state.setdefault("speakers", {}))
            if record["type"] == "user" and not self.state.get("has_prompt"):
                self.state.update(has_prompt=True, is_headless=self._is_headless(record))
                record |= {"entrypoint": "sdk"} if self.state["is_headless"] else {}
            if record["type"] == "user" and _has_context(original := member(record, "original")):
                # What a hook gave goes apart, where forgetting finds it.
                yield record | {
                    CORRECTED: True,
                    "original": without(original, "content", "displayContent"),
                }
                record = self.aside(original)
            yield record | {CORRECTED: True}

    def read(self, record: Record) -> Iterator[Record]:
        if "$set" in record:
            changes = member(record, "$set")
            if messages := objects(changes.get("messages")):
                earlier = {*self.state.get("revisions", {}).values()}
                for message in messages:
                    yield from self._message(message, earlier)
            yield from self.title(changes.get("summary"))
            yield self.aside(record)
        elif self.recognises(record):
            self._open(record)
            yield from self.title(record.get("summary"))
            yield self.aside(without(record, "messages"))
            for message in objects(record.get("messages")):
                yield from self._message(message)
        elif "$rewindTo" in record or "$patch" in record:
            yield self.aside(record)
        else:
            yield from self._message(record)

    def _open(self, header: Record) -> None:
        session = label(header.get("sessionId"))
        if session and session not in (self.state["session"], self.state.get("agent")):
            above = os.path.basename(os.path.dirname(self.surroundings.path))
            is_subagent = header.get("kind") == "subagent"
            owner = above if is_subagent and is_uuid(above) else session
            self.begin(owner, self._folder(header), clock.parse(header.get("startTime")))
            self.state["agent"] = session if is_subagent else ""

    def _folder(self, header: Record) -> str:
        """The header has only a hash of it. Newer clients also leave it beside their chats."""
        if os.path.isfile(marker := self._beside(".project_root")):
            with suppress(OSError), open(marker, "rb") as file:
                return label(os.fsdecode(file.readline(4096)).strip()) or self.client
        from hashlib import sha256

        for folder in self.surroundings.folders():
            if sha256(os.fsencode(folder)).hexdigest() == header.get("projectHash"):
                return folder
        return self.client

    def _beside(self, name: str) -> str:
        project = self.surroundings.path.rpartition("/chats/")[0]
        return project and platform.join(project, name)

    def _is_headless(self, prompt: Record) -> bool:
        """Unknown, and so not, for a chat that has been taken out of the client's folder."""
        words = typed_in(member(prompt, "message").get("content"))
        return os.path.isfile(self._beside(".project_root")) and not is_logged(
            self._beside("logs.json"), self.state["session"], words
        )

    def _message(self, message: Record, earlier: set[int] | None = None) -> Iterator[Record]:
        """For a message in a replay of the whole chat, `earlier` marks what was said before."""
        kind = label(message.get("type"))
        self.at(clock.parse(message.get("timestamp")))
        parts = parts_of(message.get("displayContent") or message.get("content"))
        words = words_in(parts)
        blocks = self._blocks(_ROLES[kind], words) if kind in _ROLES and words else []
        uuid = self.own_id(message.get("id"))
        if blocks and self._is_news(uuid, mark(kind, words), earlier or set()):
            yield self.turn(uuid, blocks, without(message, "toolCalls")) | {REVISES: True}
        elif earlier is None:
            rest = without(message, "toolCalls")
            yield self.aside(rest) if kind in (*_ROLES, *_NOTICES) else self.unknown(kind, message)
        for number, each in enumerate(objects(message.get("toolCalls"))):
            call_id = label(each.get("id")) or f"{uuid} {number}"
            results = self._results(parts_of(each.get("result")), call_id, each)
            ended = clock.parse(each.get("timestamp"))
            for record in (*self._call(each, call_id), *results):
                yield record | {WRITTEN_BY: ended} if ended else record
        for part in parts:
            if (each := member(part, "functionCall")) and each.get("id"):
                yield from self._call(each, label(each["id"]))
            elif call_id := label(member(part, "functionResponse").get("id")):
                yield from self._results([part], call_id, {})

    def _blocks(self, role: str, words: str) -> list[Record]:
        if role == Role.ASSISTANT:
            return [] if words == _ANSWER_TO_SUMMARY else [self.said(role, words)]
        if words.startswith(_CONTEXT):
            if self.state["folder"] == self.client and (match := re.search(_WORKSPACE, words)):
                self.state["folder"] = label(match[1] or match[2]).strip()
            return []
        if words.startswith(("<scratchpad>", "<state_snapshot>")) and "</state_snapshot>" in words:
            return [self.said(Role.SUMMARY, words)]
        if words.startswith(_SHELL) and _SHELL_RESULT in words:
            command, _, output = words.removeprefix(_SHELL).partition(_SHELL_RESULT)
            return [self.said(Role.SHELL, command), result(output.removesuffix("\n```"))]
        return [self.said(role, words)]

    def _is_news(self, uuid: str, said: int, earlier: set[int]) -> bool:
        """After a compaction, a replay gives the turns that it keeps new ids."""
        revisions = self.state.setdefault("revisions", {})
        key = derived_id(uuid)[-12:] if uuid else f"{said} {self.state['time']}"
        is_news = revisions[key] != said if key in revisions else said not in earlier
        _remember(revisions, key, said)
        return bool(is_news)

    def _call(self, made: Record, call_id: str) -> Iterator[Record]:
        if self._is_first("call", call_id):
            uuid = derived_id(self.state["session"], "call", call_id)
            block = call(made.get("name"), made.get("args"), call_id)
            yield self.turn(uuid, [block], without(made, "args", "result", "resultDisplay"))

    def _results(self, parts: list[Record], call_id: str, told: Record) -> Iterator[Record]:
        output = "\n".join(filter(None, map(output_of, parts)))
        if output and self._is_first("result", call_id):
            uuid = derived_id(self.state["session"], "result", call_id)
            block, diff = result(output, call_id), member(told, "resultDisplay").get("fileDiff")
            if "status" in told:
                state = outcome_of(told["status"], speakers.plain_output(output))
                block |= outcome(state, None, diff, told.get("agentId"))
            yield self.turn(uuid, [block])

    def _is_first(self, *key: str) -> bool:
        seen, name = self.state.setdefault("tools", {}), derived_id(*key)[-12:]
        is_first = name not in seen
        _remember(seen, name, 1)
        return is_first


def _remember(known: Record, key: str, value: int) -> None:
    """What is older is known by its id, in the ledger."""
    known[key] = value
    while len(known) > speakers.REMEMBERED:
        del known[next(iter(known))]


def _has_context(message: Record) -> bool:
    return "<hook_context>" in words_in(parts_of(message.get("content")))


def _with_summaries(translated: Iterator[Record]) -> Iterator[Record]:
    """Whatever form the model gave a summary, the client's stock answer follows it."""
    held = None
    for record in translated:
        answer = words_in(parts_of(member(record, "original").get("content")))
        if held and held["type"] == "user" and answer == _ANSWER_TO_SUMMARY:
            blocks = [block | {"role": Role.SUMMARY} for block in held["message"]["content"]]
            held = with_blocks(held, blocks) | {"type": "assistant", "isCompactSummary": True}
        yield from [held] if held else ()
        held = record
    yield from [held] if held else ()

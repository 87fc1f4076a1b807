"""Gemini CLI's chats: one JSON object, or a log of changes to it.

A rewind takes nothing away here: what was said before it was still said.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress

from mempalace.agents.reading.translator import Translator, call, derived_id, mark, result
from mempalace.agents.records import REVISES, UUID_PATTERN
from mempalace.core import clock
from mempalace.core.json_lines import Record, label, member, objects, text, without
from mempalace.core.model import Client, Role

_ROLES = {"user": Role.USER, "gemini": Role.ASSISTANT}
_NOTICES = ("info", "error", "warning")
_CONTEXT = "<session_context>"
_WORKSPACE = re.compile(
    r"\*\*Workspace Directories:\*\*\n +- (.+)|currently working in the directory: (.+)"
)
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
        elif "$rewindTo" in record:
            yield self.aside(record)
        else:
            yield from self._message(record)

    def _open(self, header: Record) -> None:
        session = label(header.get("sessionId"))
        if session and session not in (self.state["session"], self.state.get("agent")):
            above = os.path.basename(os.path.dirname(self.surroundings.path))
            is_subagent = header.get("kind") == "subagent"
            owner = above if is_subagent and re.fullmatch(UUID_PATTERN, above) else session
            self.begin(owner, self._folder(header), clock.parse(header.get("startTime")))
            self.state["agent"] = session if is_subagent else ""

    def _folder(self, header: Record) -> str:
        """The header has only a hash of it. Newer clients also leave it beside their chats."""
        marker = os.path.join(self.surroundings.path.rpartition("/chats/")[0], ".project_root")
        if os.path.isabs(marker) and os.path.isfile(marker):
            with suppress(OSError), open(marker, "rb") as file:
                return label(os.fsdecode(file.readline(4096)).strip()) or self.client
        for folder in self.surroundings.folders():
            if hashlib.sha256(os.fsencode(folder)).hexdigest() == header.get("projectHash"):
                return folder
        return self.client

    def _message(self, message: Record, earlier: set[int] | None = None) -> Iterator[Record]:
        """For a message in a replay of the whole chat, `earlier` marks what was said before."""
        kind = label(message.get("type"))
        self.at(clock.parse(message.get("timestamp")))
        parts = _parts(message.get("displayContent") or message.get("content"))
        words = "".join(text(part.get("text")) for part in parts if not part.get("thought"))
        blocks = self._blocks(_ROLES[kind], words) if kind in _ROLES and words else []
        uuid = self.own_id(message.get("id"))
        if blocks and self._is_news(uuid, mark(kind, words), earlier or set()):
            yield self.turn(uuid, blocks, without(message, "toolCalls")) | {REVISES: True}
        elif earlier is None:
            rest = without(message, "toolCalls")
            yield self.aside(rest) if kind in (*_ROLES, *_NOTICES) else self.unknown(kind, message)
        for number, each in enumerate(objects(message.get("toolCalls"))):
            call_id = label(each.get("id")) or f"{uuid} {number}"
            yield from self._call(each, call_id)
            yield from self._results(_parts(each.get("result")), call_id)
        for part in parts:
            if (each := member(part, "functionCall")) and each.get("id"):
                yield from self._call(each, label(each["id"]))
            elif call_id := label(member(part, "functionResponse").get("id")):
                yield from self._results([part], call_id)

    def _blocks(self, role: str, words: str) -> list[Record]:
        if role == Role.ASSISTANT:
            return [] if words == _ANSWER_TO_SUMMARY else [self.said(role, words)]
        if words.startswith(_CONTEXT):
            if match := _WORKSPACE.search(words):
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
        key = derived_id(uuid)[-12:] if uuid else str(len(revisions))
        is_news = revisions[key] != said if key in revisions else said not in earlier
        revisions[key] = said
        return bool(is_news)

    def _call(self, made: Record, call_id: str) -> Iterator[Record]:
        if self._is_first("call", call_id):
            uuid = derived_id(self.state["session"], "call", call_id)
            block = call(made.get("name"), made.get("args"), call_id)
            yield self.turn(uuid, [block], without(made, "args", "result", "resultDisplay"))

    def _results(self, parts: list[Record], call_id: str) -> Iterator[Record]:
        output = "\n".join(filter(None, map(_output, parts)))
        if output and self._is_first("result", call_id):
            uuid = derived_id(self.state["session"], "result", call_id)
            yield self.turn(uuid, [result(output, call_id)])

    def _is_first(self, *key: str) -> bool:
        seen, name = self.state.setdefault("tools", {}), derived_id(*key)[-12:]
        is_first, seen[name] = name not in seen, 1
        return is_first


def _parts(content: object) -> list[Record]:
    items = content if isinstance(content, list) else [content]
    return objects([{"text": item} if isinstance(item, str) else item for item in items])


def _output(part: Record) -> str:
    response = member(member(part, "functionResponse"), "response")
    plain = text(part.get("text") or response.get("output") or response.get("error"))
    return plain or (json.dumps(response, ensure_ascii=False) if any(response.values()) else "")

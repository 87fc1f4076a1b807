"""pi's sessions: a header, and then a tree of entries.

A fork copies entries, and an upgrade may give them new ids, so one is identified by its time and
its outline.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from mempalace.agents.reading.translator import (
    Translator,
    call,
    derived_id,
    outcome,
    outline,
    result,
)
from mempalace.agents.records import blocks
from mempalace.conversation.messages import CallOutcome, Client, Role
from mempalace.core import clock
from mempalace.core.json_lines import Record, label, member, text, without

_SILENT = (
    "model_change thinking_level_change usage context_edit custom custom_message label "
    "session_info system hookMessage"
)
_SKILL = r'(?s)<skill name="([^"]+)" location="[^"]+">\n.*?\n</skill>(?:\n\n|\Z)'
_FILES = r'(?s)(?:<file name="[^"\n]+">.*?</file>\n)+'
_EXIT_CODE = r"(?:\A|\n)Command exited with code (-?\d{1,9})\Z"
_STOPPED = ("Command aborted", "Operation aborted")


class Pi(Translator):
    client = Client.PI
    grows_by_lines = True

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return record.get("type") == "session" and {"id", "cwd", "timestamp"} <= record.keys()

    def read(self, record: Record) -> Iterator[Record]:
        message, time = member(record, "message"), clock.parse(record.get("timestamp"))
        kind = label(message.get("role") if message else record.get("type"))
        if self.recognises(record) and (session := label(record["id"])):
            self.begin(session, label(record["cwd"]) or self.client, time)
        self.at(time)
        if kind == "user":
            yield from self._prompt(message, record)
        elif kind == "assistant":
            yield from self._reply(message, record)
        elif kind == "toolResult":
            yield self._turn([_result(message), *self._images(message)], _bare(record))
        elif kind == "bashExecution":
            command = self.said(Role.SHELL, text(message.get("command")))
            yield self._turn([command, result(text(message.get("output")))], _bare(record))
        elif kind in ("compaction", "branch_summary"):
            summary = self.said(Role.SUMMARY, text(record.get("summary")))
            yield self._turn([summary], without(record, "summary", "systemMessage"))
        elif kind == "session" or kind in _SILENT.split():
            if record.get("customType") == "mempalace" and member(record, "data").get("headless"):
                self.state["is_headless"] = True
            yield from self.title(kind == "session_info" and record.get("name"))
            yield self.aside(record)
        else:
            yield self.unknown(kind, record)

    def _turn(self, said: list[Record], original: Record) -> Record:
        uuid = derived_id(f"{self.client} {self.state['time']}", *map(outline, said))
        return self.turn(uuid, said, original)

    def _prompt(self, message: Record, record: Record) -> Iterator[Record]:
        """A second prompt with the same parent means that the user went back."""
        said = [self.said(*typed_in(each)) for each in _texts(message)]
        turn = self._turn([*said, *self._images(message)], record)
        yield turn | {"parentUuid": label(record.get("parentId"))}

    def _reply(self, message: Record, record: Record) -> Iterator[Record]:
        said, rest = [], []
        for block in blocks(message.get("content")):
            if block.get("type") == "text":
                said.append(self.said(Role.ASSISTANT, text(block.get("text"))))
            elif block.get("type") == "toolCall":
                said.append(call(block.get("name"), block.get("arguments"), block.get("id")))
            else:
                rest.append(block)
        if (reason := message.get("stopReason")) in ("aborted", "error"):
            role = Role.INTERRUPTION if reason == "aborted" else Role.ERROR
            said.append(self.said(role, text(message.get("errorMessage")) or str(reason)))
        original = record | {"message": message | {"content": rest}}
        yield self._turn(said, original) if said else self.aside(original)

    def _images(self, message: Record) -> list[Record]:
        images = (each for each in blocks(message.get("content")) if each.get("type") == "image")
        return [
            self.said(Role.IMAGE, f"[{label(i.get('mimeType'))[:40] or 'image'}]") for i in images
        ]


def typed_in(prompt: str) -> tuple[str, str]:
    """Its role and words, without the skill or the files that pi put in front of them."""
    if prompt.startswith("<skill ") and (skill := re.match(_SKILL, prompt)):
        return Role.COMMAND, f"/skill:{skill[1]} {prompt[skill.end() :]}".rstrip()
    if prompt.startswith("<file ") and (files := re.match(_FILES, prompt)):
        return Role.USER, prompt[files.end() :]
    return Role.USER, prompt


def _texts(message: Record) -> list[str]:
    found = blocks(message.get("content"))
    return [text(each.get("text")) for each in found if each.get("type") == "text"]


def _result(message: Record) -> Record:
    output, end, code = "\n".join(_texts(message)), CallOutcome.PASSED, None
    if message.get("isError"):
        end = CallOutcome.INTERRUPTED if output.endswith(_STOPPED) else CallOutcome.FAILED
        code = int(found[1]) if (found := re.search(_EXIT_CODE, output[-60:])) else None
    patch = text(member(message, "details").get("patch"))
    return result(output, message.get("toolCallId")) | outcome(end, code, patch)


def _bare(record: Record) -> Record:
    """Without the output, which its block has."""
    message = without(member(record, "message"), "output")
    rest = [each for each in blocks(message.get("content")) if each.get("type") != "text"]
    return record | {"message": message | {"content": rest}}

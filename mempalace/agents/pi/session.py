"""pi's sessions: a header, and then a tree of entries.

A fork copies entries, and an upgrade may give them new ids, so one is identified by its time and
its outline.
"""

import re
from collections.abc import Iterator

from mempalace.agents.reading.translator import (
    Translator,
    block_fingerprint,
    call_block,
    derived_id,
    outcome_field,
    result_block,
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
        """True if a record is the header of a pi session file."""
        return record.get("type") == "session" and {"id", "cwd", "timestamp"} <= record.keys()

    def read(self, record: Record) -> Iterator[Record]:
        """Translate one entry of a pi session file into records for the archive."""
        message, time = member(record, "message"), clock.parse(record.get("timestamp"))
        kind = label(message.get("role") if message else record.get("type"))
        if self.recognises(record) and (session := label(record["id"])):
            self.begin_session(session, label(record["cwd"]) or self.client, time)
        self.set_time(time)
        if kind == "user":
            yield from self._translate_prompt(message, record)
        elif kind == "assistant":
            yield from self._translate_reply(message, record)
        elif kind == "toolResult":
            yield self._turn(
                [_result_with_outcome(message), *self._images(message)], _without_output(record)
            )
        elif kind == "bashExecution":
            command = self.text_block(Role.SHELL, text(message.get("command")))
            yield self._turn(
                [command, result_block(text(message.get("output")))], _without_output(record)
            )
        elif kind in ("compaction", "branch_summary"):
            summary = self.text_block(Role.SUMMARY, text(record.get("summary")))
            yield self._turn([summary], without(record, "summary", "systemMessage"))
        elif kind == "session" or kind in _SILENT.split():
            if record.get("customType") == "mempalace" and member(record, "data").get("headless"):
                self.state["is_headless"] = True
            if kind == "session_info":
                yield from self.title_records(record.get("name"))
            yield self.archive_only(record)
        else:
            yield self.unknown_record(kind, record)

    def _turn(self, said: list[Record], original: Record) -> Record:
        """Build a message's record, with an id made from its time and its blocks' fingerprints."""
        uuid = derived_id(f"{self.client} {self.state['time']}", *map(block_fingerprint, said))
        return self.turn(uuid, said, original)

    def _translate_prompt(self, message: Record, record: Record) -> Iterator[Record]:
        """Translate a pi prompt into a record, with its parent's id so that a rewind shows."""
        said = [self.text_block(*parse_prompt(each)) for each in _texts(message)]
        turn = self._turn([*said, *self._images(message)], record)
        yield turn | {"parentUuid": label(record.get("parentId"))}

    def _translate_reply(self, message: Record, record: Record) -> Iterator[Record]:
        """Translate a pi reply into a record: its text, its tool calls and any error or abort."""
        said, rest = [], []
        for block in blocks(message.get("content")):
            if block.get("type") == "text":
                said.append(self.text_block(Role.ASSISTANT, text(block.get("text"))))
            elif block.get("type") == "toolCall":
                said.append(call_block(block.get("name"), block.get("arguments"), block.get("id")))
            else:
                rest.append(block)
        if (reason := message.get("stopReason")) in ("aborted", "error"):
            role = Role.INTERRUPTION if reason == "aborted" else Role.ERROR
            said.append(self.text_block(role, text(message.get("errorMessage")) or str(reason)))
        original = record | {"message": message | {"content": rest}}
        yield self._turn(said, original) if said else self.archive_only(original)

    def _images(self, message: Record) -> list[Record]:
        """List a placeholder block for each image in a message."""
        images = (each for each in blocks(message.get("content")) if each.get("type") == "image")
        return [
            self.text_block(Role.IMAGE, f"[{label(i.get('mimeType'))[:40] or 'image'}]")
            for i in images
        ]


def parse_prompt(prompt: str) -> tuple[str, str]:
    """Return a prompt's role and words, without the skill or the files that pi put before them."""
    if prompt.startswith("<skill ") and (skill := re.match(_SKILL, prompt)):
        return Role.COMMAND, f"/skill:{skill[1]} {prompt[skill.end() :]}".rstrip()
    if prompt.startswith("<file ") and (files := re.match(_FILES, prompt)):
        return Role.USER, prompt[files.end() :]
    return Role.USER, prompt


def _texts(message: Record) -> list[str]:
    """List the text of each text block in a pi message."""
    found = blocks(message.get("content"))
    return [text(each.get("text")) for each in found if each.get("type") == "text"]


def _result_with_outcome(message: Record) -> Record:
    """Build the block of a tool's result, with its outcome."""
    output = "\n".join(_texts(message))
    end, code = CallOutcome.PASSED, None
    if message.get("isError"):
        end = CallOutcome.INTERRUPTED if output.endswith(_STOPPED) else CallOutcome.FAILED
        code = int(found[1]) if (found := re.search(_EXIT_CODE, output[-60:])) else None
    patch = text(member(message, "details").get("patch"))
    return result_block(output, message.get("toolCallId")) | outcome_field(end, code, patch)


def _without_output(record: Record) -> Record:
    """Copy a record without its tool's output, which the result's block holds."""
    message = without(member(record, "message"), "output")
    rest = [each for each in blocks(message.get("content")) if each.get("type") != "text"]
    return record | {"message": message | {"content": rest}}

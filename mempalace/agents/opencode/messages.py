"""opencode's messages, as database.py gives them: each with its session's facts and its parts.

A fork, and the move from version 1 to 2, copy a message under a new id but keep its time. So a
message is identified by its time and its outline.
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
from mempalace.agents.records import WRITTEN_BY
from mempalace.conversation.messages import CallOutcome, Client, Role
from mempalace.core.json_lines import Record, label, member, objects, text, without

_SILENT_MESSAGES = "system synthetic skill idle agent-switched model-switched location-switched"
_SILENT_PARTS = "reasoning step-start step-finish snapshot patch agent retry compaction subtask"
_QUOTED = r'"((?:\\"|[^" ])* (?:\\"|[^"])*)"'
_FEEDBACK = " with the following feedback: "
_REFUSALS = (
    "The user rejected ",
    "The user declined ",
    "The user dismissed ",
    "The user has specified a rule",
    "Permission denied: ",
)
_ABORTS = ("MessageAbortedError", "aborted")


class Opencode(Translator):
    client = Client.OPENCODE

    _number = 0  # of the records that the current message has given

    def read(self, record: Record) -> Iterator[Record]:
        """Translate one message from opencode's database into records for the archive."""
        kind, data = label(record.get("kind")), member(record, "data")
        self.set_time(record["time"])
        self._number = 0
        if kind == "user":
            yield from self._translate_prompt(data, objects(record.get("parts")))
        elif kind == "assistant":
            yield from self._translate_reply(data, objects(record.get("parts")), record["is_open"])
        elif kind == "compaction" and data.get("status") == "completed":
            yield self._turn(self.text_block(Role.SUMMARY, text(data.get("summary"))))
        elif kind == "shell":
            output = text(member(data, "output").get("output"))
            yield self._turn(self.text_block(Role.SHELL, text(data.get("command"))))
            yield self._turn(result_block(output), without(data, "output"))
        elif kind == "compaction" or kind in _SILENT_MESSAGES.split():
            yield self.archive_only(data)
        else:
            yield self.unknown_record(kind, data)

    def _turn(self, block: Record, original: object = None) -> Record:
        """Build the message record for one block, with an id that a fork's copy gets too."""
        self._number += 1
        place = f"{self.client} {self.state['time']} {self._number}"
        return self.turn(derived_id(place, block_fingerprint(block)), [block], original)

    def _translate_prompt(self, data: Record, parts: list[Record]) -> Iterator[Record]:
        """Translate an opencode prompt into records: its text, and a placeholder for each image."""
        if "text" in data:  # version 2, whose sessions do not say whether `run` started them
            typed = text(data["text"])
            is_run = not self.state.get("agent") and unquoted(typed) != typed
            self.state.setdefault("is_headless", is_run)
            files = ({"type": "file"} | each for each in objects(data.get("files")))
            parts = [{"type": "text", "text": typed}, *files]
        for part in parts:
            kind, words = label(part.get("type")), text(part.get("text"))
            if kind == "text" and not (part.get("synthetic") or part.get("ignored")):
                words = unquoted(words) if self.state.get("is_headless") else words
                yield self._turn(self.text_block(Role.USER, words), part)
            elif kind == "file" and (mime := label(part.get("mime"))).startswith("image/"):
                yield self._turn(self.text_block(Role.IMAGE, f"[{mime[:40]}]"), part)
            else:
                yield self._archive_part(kind, part)

    def _translate_reply(
        self, data: Record, parts: list[Record], is_open: bool
    ) -> Iterator[Record]:
        """Translate an opencode reply's parts and error; if in progress, only finished parts."""
        role = Role.SUMMARY if data.get("summary") is True else Role.ASSISTANT
        for part in parts:
            kind = label(part.get("type"))
            if kind == "tool":
                turns = self._translate_tool(part, member(part, "state"), is_open)
                yield from (turn | _written_by_field(part) for turn in turns)
            elif is_open and part is parts[-1]:
                break  # it may still be streaming
            elif kind == "text" and not part.get("synthetic"):
                block = self.text_block(role, text(part.get("text")))
                yield self._turn(block, without(part, "text")) | _written_by_field(part)
            elif not is_open:
                yield self._archive_part(kind, part)
        if error := member(data, "error"):
            cause = text(error.get("message") or member(error, "data").get("message"))
            is_stop = (error.get("name") or error.get("type")) in _ABORTS
            yield self._turn(self.text_block(Role.INTERRUPTION if is_stop else Role.ERROR, cause))

    def _archive_part(self, kind: str, part: Record) -> Record:
        """Build the archive-only record for a part that holds no message."""
        is_known = kind in ("text", "file") or kind in _SILENT_PARTS.split()
        return self.archive_only(part) if is_known else self.unknown_record(kind, part)

    def _translate_tool(self, part: Record, state: Record, is_open: bool) -> Iterator[Record]:
        """Yield the records of one tool use so far: the call, its result and any typed answer."""
        name, status = label(part.get("tool") or part.get("name")), state.get("status")
        call_id = part.get("callID") or part.get("id")
        last = self._number + 3  # room for turns yet to come, so that later parts keep their ids
        if not (is_open and status in ("pending", "streaming")):
            yield self._turn(call_block(_tool_name(name, state), state.get("input"), call_id))
        if status in ("completed", "error"):
            details = member(state, "metadata")
            block, typed = _read_result(name, state, details, call_id)
            yield self._turn(block, without(details, "output", "answers", "filediff"))
            if typed:
                yield self._turn(self.text_block(Role.USER, typed))
        self._number = last


def unquoted(prompt: str) -> str:
    """Remove the quotation marks that `opencode run` puts around a prompt, before piped input."""
    match = prompt.startswith('"') and re.match(rf"{_QUOTED}(?=\n|\Z)", prompt)
    return match[1].replace('\\"', '"') + prompt[match.end() :] if match else prompt


def _written_by_field(part: Record) -> Record:
    """Return the record field that says when a part of a reply was finished, or {} if unknown.

    That may be much later than the time of the reply itself.
    """
    times = member(part, "time") | member(member(part, "state"), "time")
    ended = times.get("end") or times.get("completed")
    return {WRITTEN_BY: ended} if isinstance(ended, int) else {}


def _tool_name(name: str, state: Record) -> str:
    """Return a tool's name, or `mempalace_execute` for a script that calls only our tools."""
    code = text(member(state, "input").get("code")) if name == "execute" else ""
    is_ours = code and set(re.findall(r"\btools\W+(\w+)", code)) == {"mempalace"}
    return "mempalace_execute" if is_ours else name


def _read_result(name: str, state: Record, details: Record, call_id: object) -> tuple[Record, str]:
    """Return the block for a tool's result, and any answer or refusal that the user typed."""
    error = text(state.get("error")) or text(member(state, "error").get("message"))
    texts = [text(each.get("text")) for each in objects(state.get("content"))]
    output = "\n".join(filter(None, [text(state.get("output")), *texts, error]))
    typed = ""
    code = details.get("exit")
    if error.startswith(_REFUSALS) or member(state, "error").get("type") == "permission.rejected":
        end = CallOutcome.REFUSED
        output, _, typed = output.partition(_FEEDBACK)
    elif details.get("interrupted") or member(state, "error").get("type") in _ABORTS:
        end = CallOutcome.INTERRUPTED
    elif error or code:
        end = CallOutcome.FAILED
    elif name in ("bash", "shell") and code is None:
        end = CallOutcome.UNKNOWN  # it timed out, or runs on in the background
    else:
        end = CallOutcome.PASSED
    if name == "question" and isinstance(answers := details.get("answers"), list):
        chosen = (each for each in answers if isinstance(each, list))
        typed = "\n".join(", ".join(map(text, each)) for each in chosen if each)
    files = objects(details.get("files")) or [{"patch": details.get("diff")}]
    patch = text(files[0].get("patch")) if len(files) == 1 else ""
    subagent = details.get("sessionId") or details.get("sessionID")
    return result_block(output, call_id) | outcome_field(end, code, patch, subagent), typed

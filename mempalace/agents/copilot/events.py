"""Copilot CLI's log of events."""

import os
from collections.abc import Iterator

from mempalace.agents.copilot import shells
from mempalace.agents.reading.tailing import records_from_end
from mempalace.agents.reading.translator import (
    TwoPassTranslator,
    call_block,
    outcome_field,
    result_block,
)
from mempalace.conversation.messages import CallOutcome, Client, Role
from mempalace.core import clock
from mempalace.core.json_lines import Record, label, member, objects, text, without

# The events whose text is a message, with its role and the field that has it.
_MESSAGE_EVENTS = {
    "assistant.message": (Role.ASSISTANT, "content"),
    "session.task_complete": (Role.ASSISTANT, "summary"),
    "session.compaction_complete": (Role.SUMMARY, "summaryContent"),
    "session.error": (Role.ERROR, "message"),
    "system.notification": (Role.NOTIFICATION, "content"),
    "abort": (Role.INTERRUPTION, "reason"),
}
_SILENT_FAMILIES = (
    "assistant session system hook permission skill subagent tool tool_search external_tool mcp "
    "human_response model"
)
_AWAITS_A_REPLY = (
    "session.start",
    "session.resume",
    "session.shutdown",  # of the run before: a resumed one may have written nothing yet
    "user.message",
    "system.message",
    "assistant.turn_start",
    "tool.",
)
_OPENING_HOOKS = ("sessionStart", "userPromptSubmitted")
_HEADLESS = "You are running in non-interactive mode"
_ANSWERS = ("User responded: ", "User selected: ")
_REMEMBERED = 64  # calls that were refused, or that asked the user


class Copilot(TwoPassTranslator):
    client = Client.COPILOT
    grows_by_lines = True
    second_pass = staticmethod(shells.followed)

    @classmethod
    def recognises(cls, record: Record) -> bool:
        """True if a record is the `session.start` event of a Copilot CLI log."""
        return record.get("type") == "session.start" and "sessionId" in member(record, "data")

    @classmethod
    def is_turn_unwritten(cls, path: str) -> bool:
        """True if Copilot's log is missing or ends mid-turn, as Copilot writes it with a delay."""
        if not os.path.isfile(path):
            return True
        last: Record = next(records_from_end(path), {})
        hook = member(last, "data").get("hookType")
        return label(last.get("type")).startswith(_AWAITS_A_REPLY) or hook in _OPENING_HOOKS

    def read(self, record: Record) -> Iterator[Record]:
        """Translate one Copilot CLI event into records for the archive."""
        kind, data = label(record.get("type")), member(record, "data")
        self._update_state(kind, data, clock.parse(record.get("timestamp")))
        self.state["agent"] = label(record.get("agentId") or data.get("parentToolCallId"))
        if kind == "user.message":
            yield from self._translate_prompt(record, data)
        elif kind in _MESSAGE_EVENTS and (words := text(data.get(_MESSAGE_EVENTS[kind][1]))):
            role, field = _MESSAGE_EVENTS[kind]
            yield self._turn(record, [self.text_block(role, words)], field, "toolRequests")
        elif kind == "tool.execution_start":
            block = call_block(data.get("toolName"), data.get("arguments"), data.get("toolCallId"))
            yield self._turn(record, [block], "arguments")
        elif kind == "tool.execution_complete":
            yield self._turn(record, self._result_blocks(data), "result", "toolTelemetry")
        elif kind == "permission.completed" and (said := member(data, "result").get("feedback")):
            yield self._turn(record, [self.text_block(Role.USER, text(said))])
        elif kind == "session.title_changed":
            yield from self.title_records(data.get("title"))
        elif kind in _MESSAGE_EVENTS or kind.partition(".")[0] in _SILENT_FAMILIES.split():
            yield self.archive_only(record)
        else:
            yield self.unknown_record(kind, record)

    def _update_state(self, kind: str, data: Record, time: int | None) -> None:
        """Note an event's session, time and folder, and any call refused or asking the user."""
        state, context = self.state, member(data, "context")
        if kind == "session.start" and (session := label(data.get("sessionId"))):
            self.begin_session(session, label(context.get("cwd")) or self.client, time)
        self.set_time(time)
        if kind in ("session.start", "session.resume", "session.context_changed"):
            self.move_to((context or data).get("cwd"))
            state["branch"] = label((context or data).get("branch"))
        elif kind == "system.message":
            state.setdefault("is_headless", _HEADLESS in text(data.get("content")))
        elif label(member(data, "result").get("kind")).startswith("denied"):
            self._remember_call("refused", data)
        elif kind == "tool.execution_start" and data.get("toolName") == "ask_user":
            self._remember_call("questions", data)

    def _remember_call(self, key: str, data: Record) -> None:
        """Append an event's tool call id to the named list in the state, keeping the latest."""
        self.state[key] = [*self.state.get(key, ()), label(data.get("toolCallId"))][-_REMEMBERED:]

    def _turn(self, record: Record, said: list[Record], *fields: str) -> Record:
        """Build the message record for an event, with a copy of the event less these `fields`."""
        original = record | {"data": without(member(record, "data"), *fields)}
        return self.turn(self.message_id(record.get("id")), said, original)

    def _translate_prompt(self, record: Record, data: Record) -> Iterator[Record]:
        """Translate a message from the user, a skill, an agent or autopilot."""
        source = label(data.get("source"))
        if source.startswith("agent-"):
            role = Role.USER if self.state["agent"] else Role.PEER
        elif data.get("isAutopilotContinuation") or source not in ("", "user"):
            role = Role.NOTIFICATION
        else:
            role = Role.USER
        kinds = (label(each.get("mimeType"))[:40] for each in objects(data.get("attachments")))
        said = [self.text_block(role, text(data.get("content")))]
        said += (
            self.text_block(Role.IMAGE, f"[{kind}]") for kind in kinds if kind.startswith("image/")
        )
        yield self._turn(record, said, "content", "transformedContent")
        if "transformedContent" in data:  # what hooks added is only archived
            yield self.archive_only({"transformedContent": data["transformedContent"]})

    def _result_blocks(self, data: Record) -> list[Record]:
        """List the blocks of a finished call: its result, and any answer that the user typed."""
        given, error = member(data, "result"), member(data, "error")
        output = text(given.get("content")) or text(error.get("message"))
        call_id = label(data.get("toolCallId"))
        code = member(data, "shellExecution").get("exitCode")
        if call_id in self.state.get("refused", ()) or error.get("code") in ("rejected", "denied"):
            end = CallOutcome.REFUSED
        elif code or not data.get("success"):  # `success` is true for a command that failed
            end = CallOutcome.FAILED
        else:
            end = CallOutcome.PASSED
        edits_one_file = len(objects(data.get("fileEdits"))) == 1
        patch = text(given.get("detailedContent")) if edits_one_file else ""
        if call_id in self.state.get("questions", ()) and output.startswith(_ANSWERS):
            lead, _, typed = output.partition(": ")
            return [
                result_block(f"{lead}:", call_id) | outcome_field(end),
                self.text_block(Role.USER, typed),
            ]
        return [result_block(output, call_id) | outcome_field(end, code, patch)]

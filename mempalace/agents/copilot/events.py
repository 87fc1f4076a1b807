"""Copilot CLI's log of events."""

from __future__ import annotations

import os
from collections.abc import Iterator

from mempalace.agents.reading.tailing import records_from_end
from mempalace.agents.reading.translator import Translator, call, outcome, result
from mempalace.conversation.messages import CallOutcome, Client, Role
from mempalace.core import clock
from mempalace.core.json_lines import Record, label, member, objects, text, without

# The events whose text is a message, with its role and the field that has it.
_SAID = {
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
_AWAITS_A_REPLY = ("user.message", "system.message", "assistant.turn_start", "tool.")
_OPENING_HOOKS = ("sessionStart", "userPromptSubmitted")
_HEADLESS = "You are running in non-interactive mode"
_ANSWERS = ("User responded: ", "User selected: ")
_REMEMBERED = 64  # calls that were refused, or that asked the user


class Copilot(Translator):
    client = Client.COPILOT
    grows_by_lines = True

    @classmethod
    def recognises(cls, record: Record) -> bool:
        return record.get("type") == "session.start" and "sessionId" in member(record, "data")

    @classmethod
    def is_behind(cls, path: str) -> bool:
        """It writes its events only after a pause in them, and makes the file no sooner."""
        if not os.path.isfile(path):
            return True
        last: Record = next(records_from_end(path), {})
        hook = member(last, "data").get("hookType")
        return label(last.get("type")).startswith(_AWAITS_A_REPLY) or hook in _OPENING_HOOKS

    def read(self, record: Record) -> Iterator[Record]:
        kind, data = label(record.get("type")), member(record, "data")
        self._note(kind, data, clock.parse(record.get("timestamp")))
        self.state["agent"] = label(record.get("agentId") or data.get("parentToolCallId"))
        if kind == "user.message":
            yield from self._prompt(record, data)
        elif kind in _SAID and (words := text(data.get(field := _SAID[kind][1]))):
            yield self._turn(record, [self.said(_SAID[kind][0], words)], field, "toolRequests")
        elif kind == "tool.execution_start":
            block = call(data.get("toolName"), data.get("arguments"), data.get("toolCallId"))
            yield self._turn(record, [block], "arguments")
        elif kind == "tool.execution_complete":
            yield self._turn(record, self._result(data), "result", "toolTelemetry")
        elif kind == "permission.completed" and (said := member(data, "result").get("feedback")):
            yield self._turn(record, [self.said(Role.USER, text(said))])
        elif kind == "session.title_changed":
            yield from self.title(data.get("title"))
        elif kind in _SAID or kind.partition(".")[0] in _SILENT_FAMILIES.split():
            yield self.aside(record)
        else:
            yield self.unknown(kind, record)

    def _note(self, kind: str, data: Record, time: int | None) -> None:
        state, context = self.state, member(data, "context")
        if kind == "session.start" and (session := label(data.get("sessionId"))):
            self.begin(session, label(context.get("cwd")) or self.client, time)
        self.at(time)
        if kind in ("session.start", "session.resume", "session.context_changed"):
            self.move_to((context or data).get("cwd"))
            state["branch"] = label((context or data).get("branch"))
        elif kind == "system.message":
            state.setdefault("is_headless", _HEADLESS in text(data.get("content")))
        elif label(member(data, "result").get("kind")).startswith("denied"):
            self._remember("refused", data)
        elif kind == "tool.execution_start" and data.get("toolName") == "ask_user":
            self._remember("questions", data)

    def _remember(self, key: str, data: Record) -> None:
        self.state[key] = [*self.state.get(key, ()), label(data.get("toolCallId"))][-_REMEMBERED:]

    def _turn(self, record: Record, said: list[Record], *fields: str) -> Record:
        """The `fields` of its data are left out of the original."""
        original = record | {"data": without(member(record, "data"), *fields)}
        return self.turn(self.own_id(record.get("id")), said, original)

    def _prompt(self, record: Record, data: Record) -> Iterator[Record]:
        """Skills, other agents and autopilot send these too. What hooks added is only archived."""
        source = label(data.get("source"))
        if source.startswith("agent-"):
            role = Role.USER if self.state["agent"] else Role.PEER
        elif data.get("isAutopilotContinuation") or source not in ("", "user"):
            role = Role.NOTIFICATION
        else:
            role = Role.USER
        kinds = (label(each.get("mimeType"))[:40] for each in objects(data.get("attachments")))
        said = [self.said(role, text(data.get("content")))]
        said += (self.said(Role.IMAGE, f"[{kind}]") for kind in kinds if kind.startswith("image/"))
        yield self._turn(record, said, "content", "transformedContent")
        if "transformedContent" in data:
            yield self.aside({"transformedContent": data["transformedContent"]})

    def _result(self, data: Record) -> list[Record]:
        """`success` is true for a command that failed."""
        given, error = member(data, "result"), member(data, "error")
        output = text(given.get("content")) or text(error.get("message"))
        call_id, code = (
            label(data.get("toolCallId")),
            member(data, "shellExecution").get("exitCode"),
        )
        if call_id in self.state.get("refused", ()) or error.get("code") in ("rejected", "denied"):
            end = CallOutcome.REFUSED
        elif code or not data.get("success"):
            end = CallOutcome.FAILED
        elif code is None and output.endswith(">") and "<command with shellId" in output[-400:]:
            end = CallOutcome.UNKNOWN  # it is still running
        else:
            end = CallOutcome.PASSED
        patch = (
            text(given.get("detailedContent")) if len(objects(data.get("fileEdits"))) == 1 else ""
        )
        if call_id in self.state.get("questions", ()) and output.startswith(_ANSWERS):
            lead, _, typed = output.partition(": ")
            return [result(f"{lead}:", call_id) | outcome(end), self.said(Role.USER, typed)]
        return [result(output, call_id) | outcome(end, code, patch)]

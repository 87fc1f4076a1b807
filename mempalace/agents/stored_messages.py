"""Gives a stored message its structure back, where there is no archive to read it from.

An export or a server carries what the text does not say. Format 1 kept only the text, so for that
the structure is read off the text, and an outcome that it does not show stays unknown.
"""

import re
from collections.abc import Iterator

from mempalace.agents import tools
from mempalace.agents.claude_code import markup
from mempalace.conversation import tool_input
from mempalace.conversation.messages import (
    SUBPARTS,
    Action,
    CallOutcome,
    Client,
    Message,
    Role,
    ToolResult,
)
from mempalace.core.json_lines import Record, label

_KEYS = (
    "command|cmd|description|timeout|run_in_background|dangerouslyDisableSandbox|workdir|input"
    "|file_path|notebook_path|absolute_path|old_string|new_string|replace_all|content|new_source"
    "|offset|limit|prompt|subagent_type|model|subject|activeForm|taskId|status|step"
)
_OUTCOMES = (CallOutcome.PASSED, CallOutcome.FAILED, CallOutcome.REFUSED, CallOutcome.INTERRUPTED)


class ToolCallRebuilder:
    """Restores the tool calls and results of a session's stored messages, taken in order."""

    def __init__(self) -> None:
        self._questions: set[str | None] = set()

    def rebuild(self, message: Message, work: Record, reader: int) -> list[Message]:
        """Restore a stored message's tool call or result, and list it with any split off it.

        `work` has the call's details as exported, and `reader` is the version that made the
        message.
        """
        if work:
            return list(_restore_from_work(message, work))
        if message.role == Role.TOOL_RESULT and reader > 1:
            message.result = ToolResult(CallOutcome.UNKNOWN)  # an earlier part of an output
        if message.role == Role.TOOL_CALL:
            message.call = tools.call_of(*_parse_call(message.text))
            if message.call.name == "AskUserQuestion":
                self._questions.add(message.call_id)
        if reader > 1:
            return [message]
        typed = self._split_off_typed(message)
        found = [
            Message(
                message.uuid, message.part + number * SUBPARTS, Role.USER, words, message.origin
            )
            for number, words in enumerate(typed, 1)
        ]
        if found and not message.opens:
            found[0].opens = True
        return [message, *(each for each in found if each.text)]

    def _split_off_typed(self, message: Message) -> list[str]:
        """Fix the role and text of a message from export format 1, and return the user's words.

        That format left them inside refusals, answers to questions and approved plans.
        """
        typed: list[str] = []
        if message.role == Role.TOOL_RESULT:
            message.result = tools.result_of(message.text, None, {})
            if message.result.outcome == CallOutcome.REFUSED:
                message.text, typed = markup.split_refusal(message.text, {})
            elif message.call_id in self._questions:
                message.text, typed = markup.split_answers(message.text, {})
        elif message.role == Role.USER and message.origin.client == Client.CLAUDE_CODE:
            if markup.is_from_peer(message.text):
                message.role, message.opens = Role.PEER, False
            elif plan := markup.split_plan(message.text, is_marked=False):
                message.role = Role.PLAN
                message.text, feedback = plan
                typed = [feedback]
        return typed


def _restore_from_work(message: Message, work: Record) -> Iterator[Message]:
    """Yield a message with its tool call or result restored from the exported details in `work`.

    A call that ended with no result message is followed by an empty one that has its outcome.
    """
    yield message
    settling = message  # the message that says how the call came out
    if message.role == Role.TOOL_CALL:
        arguments = tool_input.from_text(message.text, work.get("shape"))
        message.call = tools.call_of(label(work.get("tool")), arguments)
        message.call.folder = label(work.get("folder"))
        has_ended = work.get("outcome") in _OUTCOMES or work.get("subagent") or work.get("edits")
        if work.get("has_result") or not has_ended:
            return
        settling = Message(message.uuid, message.part, Role.TOOL_RESULT, "", message.origin)
        settling.call_id = message.call_id
    elif message.role != Role.TOOL_RESULT:
        return
    told = work | {"state": work.get("outcome")}
    settling.result = tools.reported_result(told, ToolResult(CallOutcome.UNKNOWN))
    if settling is not message:
        yield settling


def _parse_call(whole: str) -> tuple[str, object]:
    """Parse a call's stored text back into the tool's name and its arguments."""
    name = label(whole.partition("\n")[0])
    # A line of a value may look like an argument, so a known tool gets only known keys.
    is_known = tools.call_of(name, None).action != Action.OTHER
    key = rf"(?:\w+\.\d+\.)?(?:{_KEYS})" if is_known else r"[\w.-]+"
    found: dict[str, re.Match[str]] = {}
    for match in re.finditer(rf"\A[^\n]*\n([^\n:]+): |\n({key}): ", whole):
        found.setdefault(match[1] or match[2], match)
    ends = [*(match.start() for match in found.values()), len(whole)][1:]
    flat = {
        key: whole[match.end() : end] for (key, match), end in zip(found.items(), ends, strict=True)
    }
    arguments: dict[str, object] = {}
    for path, value in flat.items():
        item = re.fullmatch(r"(\w+)\.(\d{1,4})\.(\w+)", path)  # such as todos.0.status
        if item and isinstance(items := arguments.setdefault(item[1], []), list):
            items += [{} for _ in range(len(items), int(item[2]) + 1)]
            items[int(item[2])][item[3]] = value
        else:
            arguments[path] = value
    return name, arguments if tool_input.as_text(name, arguments) == whole else flat

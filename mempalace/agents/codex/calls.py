"""Makes plain tool calls, each with its outcome, of what Codex recorded.

Codex spreads a call over several records. In code mode the call stands in a script. A slow one's
output comes with later calls that wait for it, and an event may report how it ended. This works on
archived records, so that sessions which were saved earlier are read in the same way.
"""

import re
from collections.abc import Iterable
from typing import Any, TypedDict

from mempalace.agents import records, tools
from mempalace.agents.codex import call_events, outputs, scripts
from mempalace.agents.codex.call_events import CallEvent
from mempalace.agents.codex.outputs import CommandOutput, ScriptOutput
from mempalace.agents.own_output import is_own_call
from mempalace.agents.reading.translator import (
    call_block,
    derived_id,
    outcome_field,
    remember,
    result_block,
    text_crc,
    with_blocks,
)
from mempalace.conversation.messages import Action, CallOutcome, ToolCall
from mempalace.conversation.tool_input import argument, command_of
from mempalace.core import recorded_paths
from mempalace.core.json_lines import Record, label, member, text

_SCRIPT, _WAIT, _POLL, _PATCH = "exec", "wait", "write_stdin", "apply_patch"
_REMEMBERED = 32  # of each kind of thing in the state
_CONTROL_C = "\x03"
_PRINTS_OUTPUT = r"\.output\)|text\((?:JSON\.stringify\()?(?:await |\w+\))"


class _Call(TypedDict, total=False):
    """What is remembered of a call until it ends."""

    key: int  # by which its event is recognised
    place: int  # a checksum of its folder or files, which tells calls with one key apart
    is_output_shown: bool  # whether the model is given all of it, so that the event only repeats it
    is_own: bool  # whether it runs mempalace
    patches: bool  # whether it is a command that runs `apply_patch`
    polls: str  # of a poll, the id of the command's call
    stops: bool  # whether the poll sends Ctrl-C


class _Script(TypedDict):
    """What is remembered of a script until its output has come."""

    id: str
    is_wrapper: bool  # if so, its one call has its id
    runs: list[str]  # the ids of its commands and polls
    is_divisible: bool  # whether its output may be divided among those
    others: list[str]  # the ids of its other calls
    prints_members: bool  # whether it may print an exit code or a process by itself


class CodexCalls:
    """Rewrites a session's records, taken in order. Its state holds ids and no words.

    Calls and scripts are known by their ids, and a script also by that of a `wait` for it. Codex
    numbers a script that is still running as a cell, and such a command as a process.
    """

    def __init__(self, state: Record) -> None:
        self._state = state
        self._calls: dict[str, _Call] = state.setdefault("calls", {})
        self._scripts: dict[str, _Script] = state.setdefault("scripts", {})
        self._cells: dict[str, _Script] = state.setdefault("cells", {})
        self._processes: dict[str, str] = state.setdefault("processes", {})
        self._folder = ""  # that the record at hand was written in

    def rewritten(self, record: Record) -> Record:
        """Return a record with scripts taken apart and results assigned to their calls.

        An event that ends a call becomes a result of it.
        """
        if "message" not in record:
            event = call_events.read(member(member(record, "original"), "payload"))
            return self._event_record(event, record) if event else record
        self._state["thread"] = label(record.get("agentId"))
        self._folder = records.current_folder(record)
        blocks = []
        for block in records.message_blocks(record):
            if block.get("type") == "tool_use":
                self._state["uuid"] = records.uuid_of(record)
                blocks += self._call_blocks(block)
            elif block.get("type") == "tool_result" and block.get("tool_use_id"):
                blocks += self._result_blocks(block)
            else:
                blocks.append(block)
        if records.is_prompt(record):
            self._state.pop("open_script", None)
        return with_blocks(record, blocks)

    def _call_blocks(self, block: Record) -> list[Record]:
        """Note a call, and list the calls that it stands for."""
        name, call_id, given = label(block.get("name")), label(block.get("id")), block.get("input")
        if name == _WAIT and isinstance(given, dict):
            if script := self._cells.pop(str(given.get("cell_id")), None):
                _remember(self._scripts, call_id, script)
            return [block]
        if name != _SCRIPT or not isinstance(given, str) or is_own_call(name, given):
            self._note_call(call_id, name, given, is_output_shown=True)
            return [block]
        return self._script_blocks(block, call_id, given)

    def _script_blocks(self, block: Record, call_id: str, code: str) -> list[Record]:
        """Note a script and its calls, and list them. One that only wraps a call is left out."""
        calls, is_wrapper, prints_in_order = scripts.parse(code)
        if is_wrapper:
            blocks = inner = [call_block(calls[0].name, calls[0].arguments, call_id)]
        else:
            self._state["open_script"] = call_id
            inner = [
                call_block(call.name, call.arguments, f"{call_id}.{number}")
                for number, call in enumerate(calls, 1)
                if call.is_whole or command_of(call.arguments)
            ]
            blocks = [block, *inner]
        is_shown = is_wrapper and bool(re.search(_PRINTS_OUTPUT, code))
        for each in inner:
            self._note_call(each["id"], each["name"], each["input"], is_shown)
        runs = [each["id"] for each in inner if _is_command(each["name"])]
        has_hidden_runs = len(runs) < sum(_is_command(call.name) for call in calls)
        is_in_order = len(runs) == 1 or prints_in_order
        # Forgetting finds our own output by the id of the call that the archive has.
        is_divisible = is_wrapper or (
            is_in_order and not has_hidden_runs and "mempalace" not in code
        )
        script = _Script(
            id=call_id,
            is_wrapper=is_wrapper,
            runs=runs,
            is_divisible=is_divisible,
            others=[each["id"] for each in inner if each["id"] not in runs],
            prints_members="exit_code" in code or ".session_id" in code,
        )
        _remember(self._scripts, call_id, script)
        return blocks

    def _note_call(self, call_id: str, name: str, given: object, is_output_shown: bool) -> None:
        """Remember a call until it ends. A poll is remembered with the command that it polls."""
        described = tools.call_of(name, given, self._folder)
        place = _place(described, described.paths)
        call = _Call(key=_key(name, given), place=place, is_output_shown=is_output_shown)
        if name == _POLL and isinstance(given, dict):
            call["polls"] = self._processes.get(str(given.get("session_id")), "")
            call["stops"] = _CONTROL_C in argument(given, "chars")
        elif is_own_call(name, given):
            call["is_own"] = True
        elif _PATCH in command_of(given):
            call["patches"] = True
        _remember(self._calls, call_id, call)

    def _result_blocks(self, block: Record) -> list[Record]:
        """Assign the output of a call or a script to the calls that it tells of."""
        call_id, output = label(block.get("tool_use_id")), text(block.get("content"))
        if script := self._scripts.pop(call_id, None):
            is_wait = call_id != script["id"]
            waited = [_result(call_id, "", CallOutcome.PASSED)] if is_wait else []
            told = outputs.of_script(output)
            results = self._script_results(script, told, header=output.partition("\n")[0])
            return [*results, *self._unreached(script, told), *waited]
        if (outcome := outputs.ending(output)) != CallOutcome.UNKNOWN:
            self._calls.pop(call_id, None)
            return [block | outcome_field(outcome)]
        command = outputs.of_command(output)
        if command.process or command.exit_code is not None:
            return self._command_results(call_id, command)
        return [block]

    def _script_results(self, script: _Script, told: ScriptOutput, header: str) -> list[Record]:
        """Divide a script's output among its commands, or else leave it with the script.

        `header` stands in for an output that is empty.
        """
        printed, outcome = told.text, told.outcome
        if script["is_wrapper"]:
            # How a script ends says nothing of a command, and less than an event did.
            is_exit = bool(script["runs"]) and outcome in (CallOutcome.PASSED, CallOutcome.FAILED)
            if is_exit or script["id"] not in self._calls:
                outcome = CallOutcome.UNKNOWN
        if told.cell:
            _remember(self._cells, told.cell, script)
        else:  # a patch that failed has no event, and must not take the next one's
            for call_id in script["others"]:
                self._calls.pop(call_id, None)
        parts = outputs.of_scripted_commands(printed, script["prints_members"])
        if len(parts) != len(script["runs"]) or not script["is_divisible"]:
            return [_result(script["id"], printed or header, outcome)]
        parts[0] = parts[0]._replace(text=parts[0].text or header)
        found = []
        for run, part in zip(script["runs"], parts, strict=True):
            is_settled = self._state.get("has_command_events") and run not in self._calls
            found += self._command_results(run, CommandOutput(part.text) if is_settled else part)
        return [*found, _result(script["id"], "", outcome)]

    def _unreached(self, script: _Script, told: ScriptOutput) -> list[Record]:
        """Make a result for each command that a failed script never came to.

        Those have no event. They stay remembered, since one that is only slow has its event later.
        """
        has_thrown = told.outcome in (CallOutcome.FAILED, CallOutcome.REFUSED)
        may_be_running = script["is_wrapper"] or "session_id" in told.text
        is_told_by_events = has_thrown and self._state.get("has_command_events")
        if not told.has_syntax_error and (may_be_running or not is_told_by_events):
            return []
        waiting = (each for each in script["runs"] if each in self._calls)
        commands = [each for each in waiting if "polls" not in self._calls[each]]
        return [_result(each, "", CallOutcome.REFUSED) for each in commands]

    def _command_results(self, call_id: str, output: CommandOutput) -> list[Record]:
        """Make the result of a command. That of a poll goes to the command which it polled."""
        call = self._calls.get(call_id, _Call())
        command_id = call.get("polls") or call_id
        command = self._calls.get(command_id, _Call())
        if output.process:
            _remember(self._processes, output.process, command_id)
            command["is_output_shown"] = False  # the rest may never be polled
        code, outcome = output.exit_code, CallOutcome.UNKNOWN
        if call.get("stops") and code != 0:
            code, outcome = None, CallOutcome.INTERRUPTED
        elif code is not None:
            outcome = CallOutcome.FAILED if code else CallOutcome.PASSED
        result = _result(command_id, output.text, outcome, code)
        if command.get("patches"):
            paths = (
                recorded_paths.joined(self._folder, p) for p in outputs.patched_paths(output.text)
            )
            result[records.OUTCOME]["edits"] = dict.fromkeys(paths, "")
        if command_id == call_id:
            if code is not None:
                self._calls.pop(call_id, None)
            return [result]
        if command_id in self._calls:  # many polls must not push their command out
            _remember(self._calls, command_id, command)
        return [result, _result(call_id, "", CallOutcome.PASSED)]

    def _event_record(self, event: CallEvent, record: Record) -> Record:
        """Turn an event into a call's result, and into the call too if its script hid that."""
        if event.process:
            self._state["has_command_events"] = True
        blocks = []
        if call_id := self._call_ended_by(event):
            call = self._calls.pop(call_id)
            if call.get("is_own"):
                return record
            is_shown = call["is_output_shown"]
            if event.tool.startswith("mcp__") and event.id != call_id:
                is_shown = False  # a script often prints only a part of the answer
        elif (script := self._state.get("open_script")) and event.tool:
            call_id, is_shown = f"{script}.{event.id}", False
            blocks.append(call_block(event.tool, event.arguments, call_id))
        else:
            return record
        output = "" if is_shown else event.output
        blocks.append(result_block(output, call_id) | event.outcome)
        return with_blocks(record, blocks) | {
            "type": "tool",
            "uuid": derived_id(self._state["uuid"], event.id),
            "timestamp": member(record, "original").get("timestamp"),
            "isSidechain": bool(self._state["thread"]),
            "agentId": self._state["thread"],
        }

    def _call_ended_by(self, event: CallEvent) -> str:
        """Find the call that an event ends: by id, by process, or by what it does. Or return ""."""
        for call_id in (event.id, self._processes.get(event.process)):
            if call_id in self._calls:
                return str(call_id)
        key = _key(event.tool, event.arguments)
        alike = [
            call_id
            for call_id, call in self._calls.items()
            if call["key"] == key or (event.tool == _PATCH and call.get("patches"))
        ]
        # The latest script is meant, and within it the first such call in the same place.
        latest = alike[-1].partition(".")[0] if alike and event.tool else None
        alike = [each for each in alike if each.partition(".")[0] == latest]
        place = _place(tools.call_of(event.tool, event.arguments), event.paths)
        return min(alike, key=lambda each: self._calls[each]["place"] != place, default="")


def _is_command(name: str) -> bool:
    """True if a tool's result is a shell command's output."""
    return name == _POLL or tools.call_of(name, None).action == Action.RUN


def _key(name: str, arguments: object) -> int:
    """Compute the checksum by which a call in a script is matched with its event."""
    return text_crc(command_of(arguments) if _is_command(name) else name)


def _place(call: ToolCall, paths: Iterable[str]) -> int:
    """Compute a checksum of a command's folder, or of the names of a patch's files."""
    if call.name != _PATCH:
        return text_crc(recorded_paths.normalised(call.folder))
    return text_crc(*sorted(recorded_paths.normalised(path).rpartition("/")[2] for path in paths))


def _result(call_id: str, output: str, outcome: str, exit_code: int | None = None) -> Record:
    """Build the block of a result with its outcome."""
    return result_block(output, call_id) | outcome_field(outcome, exit_code)


def _remember(known: dict[str, Any], key: str, value: object) -> None:
    """Store a value as the latest in a dict of the state, even if its key is there already."""
    known.pop(key, None)
    remember(known, key, value, _REMEMBERED)

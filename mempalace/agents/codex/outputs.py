"""Reads what Codex gave its model as the output of a call or a script."""

import re
from itertools import takewhile
from typing import NamedTuple

from mempalace.conversation.messages import CallOutcome
from mempalace.core.json_lines import decode, text

_SCRIPT_STATES = {
    "Script completed": CallOutcome.PASSED,
    "Script failed": CallOutcome.FAILED,
    "Script terminated": CallOutcome.INTERRUPTED,
}
_RUNNING_CELL = "Script running with cell ID "
_ENDINGS = {
    "aborted by user": CallOutcome.INTERRUPTED,
    "exec command rejected by user": CallOutcome.REFUSED,
    "patch rejected by user": CallOutcome.REFUSED,
    "apply_patch verification failed": CallOutcome.FAILED,
}
_EXIT_CODE_LINES = ("Process exited with code ", "Exit code: ")
_PROCESS_LINE = "Process running with session ID "
_RESULT_KEYS = {"output", "exit_code", "session_id"}
# A line in which a script prints one member of a command's result, as in `EXIT=0`.
_PRINTED_MEMBER = r"(?i)\W*(exit|session)(?:[ _]?(?:code|id))?\W{1,3}?(-?\d{1,9}|undefined)\W*"
_REJECTED = 'CreateProcess { message: "Rejected('  # by a policy, or for want of an approval
_APPLIED = "Success. Updated the following files:\n"


class CommandOutput(NamedTuple):
    """What a command printed, with its exit code, or its process if it is still running."""

    text: str
    exit_code: int | None = None
    process: str = ""


class ScriptOutput(NamedTuple):
    """What a script printed, with how the script ended, or its cell if it is still running."""

    text: str
    outcome: str
    cell: str
    has_syntax_error: bool  # so that none of it ran


def of_script(output: str) -> ScriptOutput:
    """Take the header off a script's output."""
    first, _, rest = output.partition("\n")
    cell = first.removeprefix(_RUNNING_CELL) if first.startswith(_RUNNING_CELL) else ""
    if not cell and first not in _SCRIPT_STATES:
        return ScriptOutput(output, ending(output), "", False)
    printed = rest.partition("Output:\n")[2].removeprefix("\n")
    outcome = _SCRIPT_STATES.get(first, CallOutcome.UNKNOWN)
    error = printed.rpartition("Script error:\n")[2] if outcome == CallOutcome.FAILED else ""
    if "rejected by user" in error[-200:] or _REJECTED in error:
        outcome = CallOutcome.REFUSED
    # Running code can throw a SyntaxError too, as `JSON.parse` does, but then with a stack.
    has_stack = "\n" in error.strip()
    has_syntax_error = printed.startswith("Script error:\nSyntaxError: ") and not has_stack
    return ScriptOutput(printed, outcome, cell[:20], has_syntax_error)


def ending(output: str) -> str:
    """Tell from its first words if a call was stopped, refused or malformed. Else it is unknown."""
    start = output[:200].partition("\n")[2] if output.startswith("Wall time: ") else output
    found = (outcome for words, outcome in _ENDINGS.items() if start.startswith(words))
    return next(found, CallOutcome.UNKNOWN)


def of_command(output: str) -> CommandOutput:
    """Read the exit code or the process in the header of a direct command's output."""
    for line in output[:300].partition("\nOutput:")[0].split("\n")[:3]:
        number = line.rpartition(" ")[2]
        if line.startswith(_PROCESS_LINE):
            return CommandOutput(output, None, number)
        if line.startswith(_EXIT_CODE_LINES) and number.removeprefix("-").isdecimal():
            return CommandOutput(output, int(number))
    return CommandOutput(output)


def of_scripted_commands(printed: str, prints_members: bool) -> list[CommandOutput]:
    """Divide what a script printed into its commands' outputs, or give it as one if nothing tells.

    A result that was printed whole is a line of JSON. If the script `prints_members` such as
    `exit_code` by themselves, a line that looks like one is taken for that too.
    """
    results: list[CommandOutput] = []
    lines: list[list[str]] = [[]]  # of each result; any before the first count as its own
    for line in printed.split("\n"):
        if result := _whole_result(line, prints_members):
            if results:
                lines.append([])
            results.append(result)
            lines[-1] += filter(None, [result.text])
        else:
            lines[-1].append(line)
    found = [
        result._replace(text="\n".join(own))
        for result, own in zip(results or [CommandOutput("")], lines, strict=True)
    ]
    return [_with_members(found[0])] if prints_members and not results else found


def _whole_result(line: str, prints_members: bool) -> CommandOutput | None:
    """Read a line that is a command's result as JSON, or return None."""
    if not line.startswith('{"') or not ("wall_time_seconds" in line[:80] or prints_members):
        return None
    value = decode(line.encode(errors="replace"))
    if not isinstance(value, dict):
        return None
    if "wall_time_seconds" not in value and not value.keys() <= _RESULT_KEYS:
        return None
    code, process = value.get("exit_code"), value.get("session_id")
    return CommandOutput(
        text(value.get("output")),
        code if type(code) is int else None,
        str(process) if type(process) is int else "",
    )


def _with_members(output: CommandOutput) -> CommandOutput:
    """Add the exit code or the process that a script printed before or after an output."""
    lines = output.text.strip().split("\n")
    for line in (lines[0], *lines[-2:]):
        found = re.fullmatch(_PRINTED_MEMBER, line) if len(line) < 60 else None
        if not found or found[2] == "undefined":
            continue
        if found[1].lower() == "exit":
            output = output._replace(exit_code=int(found[2]))
        else:
            output = output._replace(process=found[2])
    return output


def patched_paths(output: str) -> list[str]:
    """List the files that `apply_patch` says it has changed, in a shell command's output."""
    return [
        line[2:]
        for report in output.split(_APPLIED)[1:]
        for line in takewhile(lambda line: line[:2] in ("A ", "M ", "D "), report.split("\n"))
    ]

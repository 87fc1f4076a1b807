"""What agents' tools do, and how a call of one came out. The same names serve every agent."""

from __future__ import annotations

import re

from mempalace.conversation.messages import Action, CallOutcome, ToolCall, ToolResult
from mempalace.conversation.tool_input import PATHS, argument, patched_files
from mempalace.core import recorded_paths
from mempalace.core.json_lines import Record, label, member, objects, text

# Claude Code's names come first.
_TOOLS = {
    Action.RUN: "Bash PowerShell Shell bash powershell shell shell_command local_shell "
    "exec_command run_shell_command",
    Action.READ: "Read NotebookRead read read_file view",
    Action.EDIT: "Edit MultiEdit Write NotebookEdit StrReplace ApplyPatch edit multiedit replace "
    "write write_file create patch apply_patch",
    Action.DELEGATE: "Agent Task agent task subagent spawn_agent invoke_agent",
    Action.TRACK: "TodoWrite TaskCreate TaskUpdate update_plan write_todos todo_write todowrite",
    Action.COMMIT: "commit",
    # Known to leave nothing for the work record. A name that is not here may be a new way to work.
    Action.OTHER: """Grep Glob LS LSP WebFetch WebSearch ToolSearch Skill AskUserQuestion Monitor
        EnterPlanMode ExitPlanMode TaskOutput TaskList TaskGet TaskStop BashOutput KillShell
        SendMessage write_stdin wait wait_agent web_search web__run view_image request_user_input
        glob grep rg ls list find grep_search search_file_content list_directory read_many_files
        web_fetch webfetch websearch google_web_search update_topic ask_user question skill
        report_intent tool_search read_bash write_bash stop_bash""",
}
_KILLED_BY_SIGNAL = 128  # a shell adds the signal's number to this
_FOLDERS = ("workdir", "dir_path", "directory", "working_directory", "cwd")
_OUTCOMES = (CallOutcome.PASSED, CallOutcome.FAILED, CallOutcome.REFUSED, CallOutcome.INTERRUPTED)
_ACTIONS = {name: action for action, names in _TOOLS.items() for name in names.split()}
# Claude Code's words for a call that did not run, or did not finish.
REFUSALS = ("The user doesn't want to ", "Permission for this ", "Permission to use ")
_OTHER_REFUSALS = ("User rejected ", "Claude requested permissions to ", "This command requires ")
_DENIALS = ("user-rejected", "permission-rule")
_INTERRUPTIONS = (
    "[Request interrupted",
    "[Tool call skipped",
    "Interrupted by user",
    "<tool_use_error>Sibling tool call errored",
    "<tool_use_error>Cancelled: ",
)
_ERRORS = ("<tool_use_error>", "Exit code ", *REFUSALS, *_OTHER_REFUSALS, *_INTERRUPTIONS)
# Codex has the exit code in a header, and Gemini after the output.
_EXIT_SIGNS = ("Process exited with code", "Exit code:", "Exit Code:")
_EXIT_LINE = (
    r"\A(?:(?:Chunk ID|Wall time): .*\n)*(?:Process exited with code|Exit code:) (-?\d{1,9})\n"
    r"|\nExit Code: (-?\d{1,9})(?:\n(?:Signal|Background PIDs|Process Group PGID): .*+)*\s*\Z"
)


def call_of(name: str, arguments: object, folder: str = "") -> ToolCall:
    """Describe a tool call: its kind of action, the files that it names, and where it begins.

    `folder` is where the agent was, from which a command may name another.
    """
    call = ToolCall(name, arguments, _ACTIONS.get(name, Action.OTHER))
    if name in ("apply_patch", "patch", "ApplyPatch"):
        call.paths = patched_files(arguments)
    elif path := argument(arguments, *PATHS):
        call.paths = [path]
    elif call.action in (Action.READ, Action.EDIT):
        call.paths = [argument(arguments, "path")]
    call.paths = list(dict.fromkeys(filter(None, map(label, call.paths))))
    named = argument(arguments, *_FOLDERS) if call.action == Action.RUN else ""
    call.folder = label(recorded_paths.joined(folder, named)) if named else folder
    return call


def is_known(name: str) -> bool:
    """True if we know what a tool of this name does, or that it is an MCP server's."""
    return name in _ACTIONS or name.startswith("mcp_") or "-" in name  # Copilot's `server-tool`


def result_details(record: Record) -> Record:
    """Collect what a Claude Code record says of its one tool result, beside the output."""
    decision, denial = member(record, "permissionDecision"), record.get("toolDenialKind")
    was_denied = decision.get("decision") == "reject" or denial in _DENIALS
    is_typed = decision.get("source") == "user_reject" and record.get("holdsPersonsWords")
    return member(record, "toolUseResult") | {"was_denied": was_denied, "is_typed": is_typed}


def uncondensed_output(details: Record) -> str:
    """Return what a command printed, if Claude Code showed its model only a digest of that."""
    printed = (text(details.get("stdout")), text(details.get("stderr")))
    return "\n".join(filter(None, printed)) if details.get("tokenSaverOutput") else ""


def without_labels(tool: str, output: str) -> str:
    """Take off the labels that Gemini CLI and Qwen Code put on a command's output."""
    if tool != "run_shell_command":
        return output
    labelled = output
    if output.startswith("Command: "):
        labelled = output.partition("\nDirectory: ")[2].partition("\n")[2]
    if not labelled.startswith("Output: "):
        return output
    printed = labelled.removeprefix("Output: ").removeprefix("(empty)")
    return printed.replace("\nError: (none)\nExit Code: ", "\nExit Code: ")


def result_of(output: str, is_error: bool | None, details: Record) -> ToolResult:
    """Work out how a tool call came out.

    `is_error` is None if the agent does not say. Only Claude Code has `details`.
    """
    if is_error or (is_error is None and output.startswith(_ERRORS)):
        result = _classify_failure(output)
        if result.outcome == CallOutcome.FAILED and details.get("was_denied"):
            result = ToolResult(CallOutcome.REFUSED)
    elif details.get("interrupted") is True:
        result = ToolResult(CallOutcome.INTERRUPTED)
    elif details.get("success") is False:
        result = ToolResult(CallOutcome.FAILED)
    elif details.get("backgroundTaskId") or details.get("isAsync"):
        result = ToolResult(CallOutcome.UNKNOWN)  # it has only been started
    elif is_error is not None:
        result = ToolResult(CallOutcome.PASSED)
    elif any(sign in output for sign in _EXIT_SIGNS) and (found := re.search(_EXIT_LINE, output)):
        code = int(found[1] or found[2])
        result = ToolResult(CallOutcome.FAILED if code else CallOutcome.PASSED, code)
    else:
        result = ToolResult(CallOutcome.UNKNOWN)
    result.patch = "".join(map(_format_hunk, objects(details.get("structuredPatch"))))
    result.edits = _shell_edits(member(details, "bashEditDiff"))
    result.subagent = label(details.get("agentId"))
    return result


def reported_result(told: Record, guess: ToolResult) -> ToolResult:
    """Build a tool's result from the outcome its agent reported. `guess` may add the exit code."""
    state, code = label(told.get("state")), told.get("exit_code", guess.exit_code)
    code = code if type(code) is int and abs(code) < 2**32 else None
    result = ToolResult(state if state in _OUTCOMES else CallOutcome.UNKNOWN, code)
    result.patch, result.subagent = text(told.get("patch")), label(told.get("subagent"))
    result.edits = {label(path): text(patch) for path, patch in member(told, "edits").items()}
    return result


def background_result(exit_code: int) -> ToolResult:
    """Tell how a background command came out. A server is usually ended by a signal."""
    if exit_code > _KILLED_BY_SIGNAL:
        return ToolResult(CallOutcome.INTERRUPTED)
    return ToolResult(CallOutcome.FAILED if exit_code else CallOutcome.PASSED, exit_code)


def _shell_edits(seen: Record) -> dict[str, str]:
    """Read the patch of each file that Claude Code saw a command change. Some have no patch."""
    changed = seen.get("changedFiles")
    edits = dict.fromkeys(map(label, changed if isinstance(changed, list) else ()), "")
    for file in objects(seen.get("files")):
        edits[label(file.get("filePath"))] = "".join(map(_format_hunk, objects(file.get("hunks"))))
    return {path: patch for path, patch in edits.items() if path}


def _classify_failure(output: str) -> ToolResult:
    """Tell from an error's text whether the call was interrupted, was refused or failed."""
    if output.startswith(_INTERRUPTIONS):
        return ToolResult(CallOutcome.INTERRUPTED)
    if output.startswith(REFUSALS + _OTHER_REFUSALS):
        has_run = "this call was stopped while running" in output[:500]
        return ToolResult(CallOutcome.INTERRUPTED if has_run else CallOutcome.REFUSED)
    if output.startswith("PreToolUse:") and " hook " in output[:200]:
        return ToolResult(CallOutcome.REFUSED)
    code = output[:20].removeprefix("Exit code ").partition("\n")[0]
    was_stopped = output.rstrip().endswith("[Request interrupted by user for tool use]")
    outcome = CallOutcome.INTERRUPTED if was_stopped else CallOutcome.FAILED
    return ToolResult(outcome, int(code) if code.isdecimal() and len(code) < 10 else None)


def _format_hunk(hunk: Record) -> str:
    """Write one hunk of Claude Code's structured patch as a unified diff."""
    old, new = (f"{hunk.get(f'{side}Start')},{hunk.get(f'{side}Lines')}" for side in ("old", "new"))
    lines = hunk["lines"] if isinstance(hunk.get("lines"), list) else []
    return "".join([f"@@ -{old} +{new} @@\n", *(f"{text(line)}\n" for line in lines)])

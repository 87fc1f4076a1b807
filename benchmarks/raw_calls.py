"""Reads tool calls from Claude Code's and Codex's transcripts, with none of the product's code."""

import json
import re
from dataclasses import dataclass, field

STRING = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`""", re.S)
PRINTED_OUTPUT = re.compile(r'"output":\s*"((?:[^"\\]|\\.)*)"')
HANDLE = re.compile(r"""(session|cell)[ _](?:id|\d)\W{1,3}(\d+)""", re.I)
EXIT_CODE = re.compile(r'(?:^Process exited with code |"exit_code":)(\d+)', re.M)


@dataclass
class Call:
    id: str
    place: str
    name: str
    started: str
    ended: str = ""
    arguments: dict = field(default_factory=dict)
    command: str = ""
    output: str = ""
    passed: bool = False
    edited: list[str] = field(default_factory=list)
    is_in_progress_record: bool = False


def read_calls(path):
    """Read the id of a transcript's session, and its calls in order."""
    records = []
    with path.open(encoding="utf-8") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                records.append((f"{path}:{number}", json.loads(line)))
    if records and records[0][1].get("type") == "session_meta":
        return records[0][1]["payload"]["id"], codex_calls(records)
    sessions = (record["sessionId"] for _, record in records if "sessionId" in record)
    return next(sessions, path.stem), claude_calls(records)


def text_of(content):
    """Join the text of a result, which is a string or a list of blocks."""
    if isinstance(content, str):
        return content
    return "\n".join(block.get("text", "") for block in content or [])


def claude_calls(records):
    """List Claude Code's calls. A linked pull request counts as a call named `pr-link`."""
    calls, results = {}, {}
    for place, record in records:
        is_nested = record.get("data", {}).get("type") == "agent_progress"
        if is_nested:
            record = record["data"]["message"]
        time = record.get("timestamp", "")
        if record.get("type") == "pr-link":
            calls[place] = Call(place, place, "pr-link", time, output=record["prUrl"])
        content = record.get("message", {}).get("content")
        for block in content if isinstance(content, list) else []:
            if block["type"] == "tool_use" and block["id"] not in calls:
                call = calls[block["id"]] = Call(block["id"], place, block["name"], time)
                call.arguments, call.is_in_progress_record = block["input"], is_nested
                call.command = block["input"].get("command", "") if call.name == "Bash" else ""
            elif block["type"] == "tool_result":
                results[block["tool_use_id"]] = time, block, record.get("toolUseResult")
    # A result is sometimes written before its call.
    for call_id in calls.keys() & results.keys():
        call, (time, block, details) = calls[call_id], results[call_id]
        call.ended, call.output = time, text_of(block.get("content"))
        if isinstance(details, dict) and details.get("stdout"):
            # A hook may shorten what the model sees, and this is what the command printed.
            call.output = f"{details['stdout']}\n{details.get('stderr', '')}"
        call.passed = not (block.get("is_error") or call.arguments.get("run_in_background"))
        if call.passed and call.name in ("Edit", "MultiEdit", "Write", "NotebookEdit"):
            call.edited = [call.arguments.get("file_path") or call.arguments["notebook_path"]]
    return list(calls.values())


def unescaped(text):
    """Undo a string's common escapes. Codex cuts long output anywhere, so it may not be JSON."""
    return re.sub(r"\\(.)", lambda found: {"n": "\n", "r": "\r"}.get(found[1], found[1]), text)


def commands_in(script):
    """Take every string of a script, other than a patch, as a command that it may have run."""
    if "exec_command" not in script:
        return ""
    strings = (found[1:-1] for found in STRING.findall(script) if "*** Begin Patch" not in found)
    return unescaped("\n".join(strings))


def codex_calls(records):
    """List Codex's calls. What a later call collects goes to the call that started the command."""
    calls, receivers, running, current = [], {}, {}, []
    for place, record in records:
        payload, time = record["payload"], record["timestamp"]
        kind, call_id = payload.get("type"), payload.get("call_id")
        if kind in ("function_call", "custom_tool_call"):
            given = payload.get("arguments") or payload.get("input", "")
            call = Call(call_id, place, payload["name"], time)
            if call.name == "exec_command":
                call.command = json.loads(given)["cmd"]
            elif call.name == "exec":
                call.command = commands_in(given)
            handles = [(what.lower(), number) for what, number in HANDLE.findall(given)]
            current = [each for handle in handles for each in running.get(handle, [])] + [call]
            receivers[call_id] = current
            calls.append(call)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            text = text_of(payload["output"])
            waiting = list({call.id: call for call in receivers[call_id]}.values())
            for what, number in HANDLE.findall(text):
                running[what.lower(), number] = waiting
            for call in waiting:
                call.ended = time
                call.output += PRINTED_OUTPUT.sub(lambda m: f"\n{unescaped(m[1])}\n", text) + "\n"
                if codes := EXIT_CODE.findall(text):
                    call.passed = set(codes) == {"0"}
        elif kind == "patch_apply_end" and payload["success"]:
            # A script's patch has an id of its own, so it goes to the script that is running.
            call = receivers.get(call_id, current)[0]
            call.edited += payload["changes"]
            call.ended = time
        elif kind == "mcp_tool_call_end":
            tool, result = payload["invocation"], payload["result"].get("Ok")
            call = Call(call_id, place, f"mcp__{tool['tool']}", current[0].started, time)
            call.arguments, call.output = tool.get("arguments") or {}, json.dumps(result)
            call.passed = bool(result) and not result.get("isError")
            calls.append(call)
    return calls

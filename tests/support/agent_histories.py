"""Writes a session where each agent keeps it and as the agent does, and runs its hooks.

Every class has the same steps, so that one suite and one benchmark serve them all. `context` is
what a hook gave with a prompt.
"""

import json
import os
import shlex
import subprocess
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

from mempalace.agents import jsonc
from tests.support.chats import FOLDER, codex_item
from tests.support.transcripts import Transcript, line

START = datetime(2026, 3, 2, 12, tzinfo=UTC)
OLD, NEW = "port = 8080", "port = 8443"
PATCH = f"@@ -1,1 +1,1 @@\n-{OLD}\n+{NEW}\n"


def new_id():
    return str(uuid.uuid4())


def events_of(start, prompt, stop):
    return {"start": start, "prompt": prompt, "stop": stop}


class Recording:
    """`start=None` stamps it with the real time. `variable` moves the agent's folder."""

    agent = variable = usual = resume = ""
    settings = servers = "settings.json"
    credentials = "auth.json"
    events = events_of("SessionStart", "UserPromptSubmit", "Stop")

    def __init__(self, folder=FOLDER, start=START, parent=None):
        self.folder, self.time, self.parent, self.session = str(folder), start, parent, new_id()
        self.begin()

    @classmethod
    def root(cls):
        return Path(os.environ.get(cls.variable) or Path.home() / cls.usual)

    def now(self):
        self.time = self.time and self.time + timedelta(seconds=5)
        return self.time or datetime.now(UTC)

    def stamp(self):
        return self.now().isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def spoil(self, record):
        """For a test to replace."""
        return record

    def write(self, *records):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.writelines(line(self.spoil(record)) for record in records)

    def exchange(self, prompt, reply="Noted.", context=""):
        self.prompt(prompt, context)
        self.reply(reply)
        return self

    def delegate(self, task, answer):
        type(self)(self.folder, self.time, self).exchange(task, answer)

    def store_credentials(self, secret):
        (self.root() / self.credentials).write_text(json.dumps({"account": secret}))

    def payload(self, moment, prompt=""):
        fields = {"session_id": self.session, "transcript_path": str(self.path), "cwd": self.folder}
        return fields | {"hook_event_name": self.events[moment], "prompt": prompt}

    @classmethod
    def command(cls, moment):
        """The one that `install` wrote into the agent's settings."""
        hooks = jsonc.loads((cls.root() / cls.settings).read_text())["hooks"]
        return shlex.split(hooks[cls.events[moment]][-1]["hooks"][0]["command"])

    def hook(self, moment, prompt="", flags=()):
        python, *arguments = self.command(moment)
        return subprocess.run(
            [python, *flags, *arguments],
            input=json.dumps(self.payload(moment, prompt)),
            capture_output=True,
            text=True,
            check=True,
        )

    def told(self, moment, prompt=""):
        """What a hook gives the model, in the only form that the agent takes."""
        answer = json.loads(self.hook(moment, prompt).stdout).get("hookSpecificOutput")
        assert not answer or answer["hookEventName"] == self.events[moment]
        return answer["additionalContext"] if answer else ""

    def opened(self, prompt):
        return self.told("start") + self.told("prompt", prompt)


class Scripted(Recording):
    """Our script in its settings folder has the commands."""

    events = events_of("session-start", "prompt", "stop")

    def payload(self, moment, prompt=""):
        fields = {"session_id": self.session, "transcript_path": str(self.path), "cwd": self.folder}
        return fields | {"prompt": prompt}

    @classmethod
    def command(cls, moment):
        script = (cls.root() / cls.settings).read_text().partition("const COMMANDS = ")[2]
        return json.JSONDecoder().raw_decode(script)[0][cls.events[moment]]

    def told(self, moment, prompt=""):
        return json.loads(self.hook(moment, prompt).stdout).get("context", "")


class ClaudeCode(Recording):
    agent, variable, usual = "claude-code", "CLAUDE_CONFIG_DIR", ".claude"
    resume, credentials = "claude --resume {}", ".credentials.json"

    def begin(self):
        start = self.time and self.time.isoformat()
        self.file = Transcript(self.root() / "projects", self.folder, self.session, start)
        self.path = self.file.path

    def prompt(self, text, context=""):
        self.file.prompt(text)
        if context:
            given = {"type": "hook_additional_context", "content": [context]}
            self.file.write(self.file.record("attachment", attachment=given))

    def reply(self, text):
        self.file.reply(text)

    def run(self, command, output, code):
        output = f"Exit code {code}\n{output}" if code else output
        self.file.tool("Bash", {"command": command}, output, is_error=bool(code))

    def edit(self, path):
        hunk = dict.fromkeys(("oldStart", "oldLines", "newStart", "newLines"), 1)
        told = {"structuredPatch": [hunk | {"lines": [f"-{OLD}", f"+{NEW}"]}]}
        edit = {"file_path": path, "old_string": OLD, "new_string": NEW}
        self.file.tool("Edit", edit, "Updated.", toolUseResult=told)

    def search(self, output):
        self.file.tool("mcp__mempalace__mempalace_search", {"query": "that"}, output)

    def compact(self, summary):
        self.file.user(summary, isCompactSummary=True)

    def delegate(self, task, answer):
        self.file.subagent().user(task).reply(answer)


class Codex(Recording):
    agent, variable, usual, resume = "codex", "CODEX_HOME", ".codex", "codex resume {}"
    settings, servers = "hooks.json", "config.toml"

    def begin(self):
        self.path = self.root() / f"sessions/2026/03/02/rollout-2026-03-02-{self.session}.jsonl"
        header = {"id": self.session, "cwd": self.folder, "cli_version": "0.177.3", "source": "cli"}
        if self.parent:
            spawn = {"thread_spawn": {"parent_thread_id": self.parent.session}}
            header["source"] = {"subagent": spawn}
        self.add("session_meta", header)
        context = f"<environment_context>\n  <cwd>{self.folder}</cwd>\n</environment_context>"
        self.add("response_item", codex_item("user", context))
        self.add("world_state", {"full": True})

    def add(self, kind, payload, **fields):
        self.write({"timestamp": self.stamp(), "type": kind, "payload": payload, **fields})

    def completed(self, kind, **item):
        self.add("event_msg", {"type": "item_completed", "item": {"type": kind, **item}})

    def prompt(self, text, context=""):
        self.add("response_item", codex_item("user", text))
        self.kept = [codex_item("user", text)]
        self.completed("UserMessage", content=[{"type": "text", "text": text}])
        if context:
            self.add("response_item", codex_item("developer", context))

    def reply(self, text):
        self.completed("AgentMessage", content=[{"type": "Text", "text": text}])
        self.add("response_item", codex_item("assistant", text))
        self.add("token_usage_record", {"usage": {"total_tokens": 120}})

    def tool(self, made, output, kind, **ending):
        self.add("response_item", made | {"call_id": (call := new_id())})
        self.completed(kind, id=call, **ending)
        answer = {"type": f"{made['type']}_output", "call_id": call, "output": output}
        self.add("response_item", answer)

    def run(self, command, output, code):
        made = {"type": "function_call", "name": "exec_command"}
        made["arguments"] = json.dumps({"cmd": command})
        shown = f"Wall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n{output}"
        ending = {"status": "failed" if code else "completed", "aggregated_output": output}
        self.tool(made, shown, "CommandExecution", exit_code=code, **ending)

    def edit(self, path):
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{OLD}\n+{NEW}\n*** End Patch\n"
        made = {"type": "custom_tool_call", "name": "apply_patch", "input": patch}
        changes = {path: {"type": "update", "unified_diff": PATCH}}
        self.tool(made, "Success.", "FileChange", status="completed", changes=changes)

    def search(self, output):
        made = {"type": "function_call", "name": "mempalace_search", "arguments": "{}"}
        found = {"content": [{"type": "text", "text": output}]}
        self.tool(made, output, "McpToolCall", status="completed", result=found)

    def compact(self, summary):
        marked = {"metadata": {"compaction_output": True}}
        self.add("response_item", codex_item("assistant", summary), **marked)
        self.add("compacted", {"message": summary, "replacement_history": self.kept})

    def delegate(self, task, answer):
        child = Codex(self.folder, self.time, self).exchange(task, answer)
        fields = {"agent_id": child.session, "agent_transcript_path": str(child.path)}
        self.subagents_stop = self.payload("stop") | fields | {"hook_event_name": "SubagentStop"}


class Gemini(Recording):
    agent, variable, resume = "gemini", "GEMINI_CLI_HOME", "gemini --resume {}"
    credentials, events = "oauth_creds.json", events_of(None, "BeforeAgent", "AfterAgent")

    @classmethod
    def root(cls):
        return super().root() / ".gemini"

    def begin(self):
        project, self.last = self.root() / "tmp" / Path(self.folder).name, []
        own = f"session-2026-03-02T12-00-{self.session[:8]}"
        own = f"{self.parent.session}/{self.session}" if self.parent else own
        self.path, self.log = project / f"chats/{own}.jsonl", project / "logs.json"
        header = {"sessionId": self.session, "projectHash": "0" * 64, "startTime": self.stamp()}
        self.write(header | {"kind": "subagent" if self.parent else "main"})
        (project / ".project_root").write_text(self.folder)
        self.add("user", [{"text": "<session_context>\nToday is Monday.\n</session_context>"}])

    def add(self, kind, content, **fields):
        message = {"id": new_id(), "timestamp": self.stamp(), "type": kind, "content": content}
        self.write(message | fields, {"$set": {"lastUpdated": message["timestamp"]}})
        return message

    def prompt(self, text, context=""):
        if not (self.last or self.parent):
            logged = json.loads(self.log.read_text()) if self.log.exists() else []
            entry = {"sessionId": self.session, "type": "user", "message": "/quit"}
            self.log.write_text(json.dumps([*logged, entry]))
        given = [{"text": f"<hook_context>{escaped(context)}</hook_context>"}] * bool(context)
        shown = {"displayContent": [{"text": text}]} if context else {}
        self.last = [self.add("user", [{"text": text}, *given], **shown)]

    def reply(self, text):
        self.last.append(self.add("gemini", text))

    def tool(self, name, arguments, output, shown=""):
        made, message = {"id": new_id(), "name": name}, self.add("gemini", "")
        response = [{"functionResponse": made | {"response": {"output": output}}}]
        done = {"status": "success", "result": response, "resultDisplay": shown or output}
        for stage in ({"status": "scheduled"}, done):
            self.write(message | {"toolCalls": [made | {"args": arguments} | stage]})
        self.add("user", response)

    def run(self, command, output, code):
        body = f"Output: {output}\n" + f"Exit Code: {code}\n" * bool(code)
        body = f"<untrusted_context>\n{body}Process Group PGID: 7\n</untrusted_context>"
        self.tool("run_shell_command", {"command": command}, body)

    def edit(self, path):
        edit = {"file_path": path, "old_string": OLD, "new_string": NEW}
        self.tool("replace", edit, "Successfully modified.", {"fileDiff": f"Index: a\n{PATCH}"})

    def search(self, output):
        self.tool("mcp_mempalace_mempalace_search", {"query": "that"}, output)

    def compact(self, summary):
        opening = [
            {"type": "user", "content": [{"text": f"<state_snapshot>{summary}</state_snapshot>"}]},
            {"type": "gemini", "content": [{"text": "Got it. Thanks for the additional context!"}]},
        ]
        time = self.stamp()
        self.write(*(each | {"id": new_id(), "timestamp": time} for each in opening + self.last))
        self.write({"$patch": {"removeIds": [each["id"] for each in self.last]}})

    def opened(self, prompt):
        return self.told("prompt", prompt)


class Qwen(Recording):
    agent, variable, usual, resume = "qwen", "QWEN_HOME", ".qwen", "qwen --resume {}"
    credentials = "oauth_creds.json"

    def begin(self):
        project = self.root() / "projects" / self.folder.replace("/", "-")
        self.path, self.common = project / f"chats/{self.session}.jsonl", {}
        if self.parent:
            self.path = project / f"subagents/{self.parent.session}/agent-{self.session}.jsonl"
            self.common = {"isSidechain": True, "agentId": self.session}

    def add(self, kind, *parts, **fields):
        place = {"sessionId": (self.parent or self).session, "cwd": self.folder, **self.common}
        envelope = {"uuid": new_id(), "timestamp": self.stamp(), "type": kind, **place}
        source = {"user": "real_user", "assistant": "assistant_output"}.get(kind, kind)
        message = {"role": "model" if kind == "assistant" else "user", "parts": parts}
        self.write(
            envelope | {"provenance": source} | fields | ({"message": message} if parts else {})
        )

    def prompt(self, text, context=""):
        if not context:
            return self.add("user", {"text": text})
        tag = "qwen:user-prompt-submit-context"
        given = {"text": f"<{tag}>\n{escaped(context)}\n</{tag}>"}
        shown = {"displayText": text, "hookContext": escaped(context)}
        return self.add("user", {"text": text}, given, systemPayload=shown)

    def reply(self, text):
        event = {"uiEvent": {"event.name": "qwen-code.api_response", "response_text": text}}
        self.add("system", subtype="ui_telemetry", systemPayload=event)
        self.add("assistant", {"text": text})

    def tool(self, name, arguments, output, status="success", **shown):
        made = {"id": new_id(), "name": name}
        self.add("assistant", {"functionCall": made | {"args": arguments}})
        told = {"callId": made["id"], "status": status, "resultDisplay": shown or output}
        response = made | {"response": {"error" if status == "error" else "output": output}}
        self.add("tool_result", {"functionResponse": response}, toolCallResult=told)

    def run(self, command, output, code):
        status, shown = "error" if code else "success", f"Output: {output}\nExit Code: {code}"
        self.tool("run_shell_command", {"command": command}, shown, status, exitCode=code)

    def edit(self, path):
        edit = {"file_path": path, "old_string": OLD, "new_string": NEW}
        self.tool("edit", edit, "The file has been updated.", fileDiff=f"Index: a\n{PATCH}")

    def search(self, output):
        self.tool("mcp__mempalace__mempalace_search", {"query": "that"}, output)

    def compact(self, summary):
        kept = {"compressedHistory": [{"role": "user", "parts": [{"text": summary}]}]}
        self.add("system", subtype="chat_compression", systemPayload=kept)

    def payload(self, moment, prompt=""):
        return super().payload(moment, prompt) | {"submitted_prompt": prompt}


class Copilot(Recording):
    agent, variable, usual, resume = "copilot", "COPILOT_HOME", ".copilot", "copilot --resume={}"
    settings, servers, credentials = "hooks/mempalace.json", "mcp-config.json", "config.json"
    events = events_of("sessionStart", "userPromptSubmitted", "agentStop")

    def begin(self):
        self.path = self.root() / f"session-state/{self.session}/events.jsonl"
        self.common = {}
        self.add("session.start", sessionId=self.session, context={"cwd": self.folder})

    def add(self, kind, **data):
        self.write(
            {"type": kind, "data": data, "id": new_id(), "timestamp": self.stamp()} | self.common
        )

    def prompt(self, text, context=""):
        if context:
            self.add(
                "hook.end", hookType="userPromptSubmitted", output={"additionalContext": context}
            )
        sent = f"{text}\n\n<system_reminder>\n{context}\n</system_reminder>"
        self.add("user.message", content=text, transformedContent=sent)

    def reply(self, text):
        self.add("assistant.message", content=text, toolRequests=[])
        self.add("assistant.turn_end", turnId="0")

    def tool(self, name, arguments, result, **ending):
        made = {"toolCallId": new_id(), "arguments": arguments}
        self.add("assistant.message", content="", toolRequests=[made | {"name": name}])
        self.add("tool.execution_start", toolName=name, **made)
        ending |= {"toolCallId": made["toolCallId"], "success": True, "result": result}
        self.add("tool.execution_complete", **ending)

    def run(self, command, output, code):
        result = {"content": f"{output}\n<shellId: 0 completed with exit code {code}>"}
        self.tool("bash", {"command": command}, result, shellExecution={"exitCode": code})

    def edit(self, path):
        edit = {"path": path, "old_str": OLD, "new_str": NEW}
        result = {"content": "Updated.", "detailedContent": f"\n--- a\n+++ b\n{PATCH}"}
        self.tool("edit", edit, result, fileEdits=[{"path": path, "kind": "edit"}])

    def search(self, output):
        self.tool("mempalace-mempalace_search", {"query": "that"}, {"content": output})

    def compact(self, summary):
        self.add("model.response", response={"content": summary})
        self.add("session.compaction_complete", summaryContent=summary)

    def delegate(self, task, answer):
        self.common = {"agentId": new_id()}
        self.exchange(task, answer)
        self.common = {}

    def payload(self, moment, prompt=""):
        path = {"transcriptPath": str(self.path)} if moment == "stop" else {}
        return {"sessionId": self.session, "cwd": self.folder, "prompt": prompt, **path}

    @classmethod
    def command(cls, moment):
        hooks = json.loads((cls.root() / cls.settings).read_text())["hooks"]
        return shlex.split(hooks[cls.events[moment]][-1]["bash"])

    def told(self, moment, prompt=""):
        return json.loads(self.hook(moment, prompt).stdout).get("additionalContext", "")


class Pi(Scripted):
    agent, variable, usual, resume = "pi", "PI_CODING_AGENT_DIR", ".pi/agent", "pi --session {}"
    settings, servers = "extensions/mempalace.js", "mcp.json"
    delegate = None  # it has no subagents

    def begin(self):
        project, self.last = f"-{self.folder.replace('/', '-')}--", None
        self.path = self.root() / f"sessions/{project}/2026-03-02_{self.session}.jsonl"
        header = {"type": "session", "version": 3, "id": self.session, "cwd": self.folder}
        self.write(header | {"timestamp": self.stamp()})

    def add(self, kind, **fields):
        place = {"id": new_id()[:8], "parentId": self.last, "timestamp": self.stamp()}
        self.write({"type": kind, **place, **fields})
        self.last = place["id"]

    def say(self, role, text, **fields):
        content = [{"type": "text", "text": text}]
        self.add("message", message={"role": role, "content": content, **fields})

    def prompt(self, text, context=""):
        self.say("user", text)
        if context:
            self.add("custom_message", customType="mempalace", content=context, display=False)

    def reply(self, text):
        self.say("assistant", text, stopReason="stop")

    def tool(self, name, arguments, output, **ending):
        made = {"type": "toolCall", "id": new_id(), "name": name, "arguments": arguments}
        self.add("message", message={"role": "assistant", "content": [made]})
        self.say("toolResult", output, toolCallId=made["id"], toolName=name, **ending)

    def run(self, command, output, code):
        output += f"\n\nCommand exited with code {code}" * bool(code)
        self.tool("bash", {"command": command}, output, isError=bool(code))

    def edit(self, path):
        edit = {"path": path, "edits": [{"oldText": OLD, "newText": NEW}]}
        self.tool("edit", edit, "Replaced.", details={"patch": f"--- a\n+++ b\n{PATCH}"})

    def search(self, output):
        self.tool("mcp__mempalace__mempalace_search", {"query": "that"}, output)

    def compact(self, summary):
        self.add("compaction", summary=summary)


def escaped(context):
    return context.replace("<", "&lt;").replace(">", "&gt;")

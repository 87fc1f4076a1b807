"""Replays real projects in time order through the hooks, and scores what the agent is given.

Each PROJECT folder has `transcripts/`, of Claude Code or Codex, and `moments.json`. That lists the
points at which an earlier session held something that would have saved work, each with its
`session_id`, `timestamp`, `kind` and `evidence`. The palace only ever holds the past.

A moment is quoted if one of its evidence strings was given since the session's start or last
compaction, and cited if it was quoted or is in a drawer whose id was given. A good paraphrase
scores nothing and a useless line costs nothing, so also read `--out`.
"""

import argparse
import json
import re
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.scratch import scratch_home
from mempalace import Palace
from mempalace.recall.unasked import prompt_client
from tests.support.mcp import McpServer
from tests.support.running import run, wait_for_background, wait_until

NOT_TYPED = ("<local-command", "<bash-", "<task-notif", "<system-", "<teammate", "[Request interr")


class Event(NamedTuple):
    time: str
    begun: str  # for a tool's result, the time of its call
    hook: str
    fields: dict


def text_of(content):
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""


def command_event(command, output, has_failed):
    fields = {"tool_name": "Bash", "tool_input": {"command": command}}
    result = {"error": output} if has_failed else {"tool_response": {"stdout": output}}
    return "tool", fields | result


def prompt_events(text, now):
    if "<command-name>" in text:
        text = " ".join(re.findall(r"<command-(?:name|args)>(.*?)</", text, re.DOTALL))
    if text.strip() and not text.startswith(NOT_TYPED):
        yield now, "prompt", {"prompt": text}


def claude_events(record, calls, now):
    content = (record.get("message") or {}).get("content")
    if record.get("isSidechain") or record.get("isMeta"):
        return
    if record.get("isCompactSummary"):
        yield now, "session-start", {"source": "compact"}
    elif record.get("type") == "user":
        yield from prompt_events(text_of(content), now)
    for block in content if isinstance(content, list) else []:
        if block.get("type") == "tool_use" and block["name"] == "Bash":
            calls[block["id"]] = now, block["input"].get("command", "")
        elif block.get("type") == "tool_result" and block["tool_use_id"] in calls:
            (called, command), output = calls[block["tool_use_id"]], text_of(block.get("content"))
            if "doesn't want to proceed" not in output[:200]:
                yield called, *command_event(command, output, block.get("is_error"))


def codex_events(record, calls, now):
    item = record["payload"]
    kind = item.get("type")
    if kind == "user_message":
        yield from prompt_events(item["message"], now)
    elif kind == "context_compacted":
        yield now, "session-start", {"source": "compact"}
    elif kind in ("function_call", "custom_tool_call"):
        given = item.get("arguments") or item.get("input") or ""
        if found := re.search(r'cmd"?\s*:\s*"((?:[^"\\]|\\.)*)"', given):
            calls[item["call_id"]] = now, found[1].replace('\\"', '"').replace("\\n", "\n")
    elif kind in ("function_call_output", "custom_tool_call_output") and item["call_id"] in calls:
        called, command = calls[item["call_id"]]
        head, _, output = text_of(item["output"]).partition("Output:\n")
        yield called, *command_event(command, output, re.search(r"exited with code [1-9]", head))


class Session:
    """A transcript's events, and a copy of it that grows as they are played."""

    def __init__(self, path, folder):
        self.id, self.copy = path.stem, folder / path.name
        self.lines, self.events = [], []
        now, cwd, calls = "", "", {}
        for line in filter(bytes.strip, path.read_bytes().splitlines(keepends=True)):
            record = json.loads(line)
            is_codex = isinstance(record.get("payload"), dict)
            now = max(now, record.get("timestamp") or "")
            cwd = (record["payload"] if is_codex else record).get("cwd") or cwd
            if now and cwd and not self.events:
                self.events.append(
                    Event(now, "", "session-start", {"source": "startup", "cwd": cwd})
                )
            for begun, hook, fields in (codex_events if is_codex else claude_events)(
                record, calls, now
            ):
                self.events.append(Event(now, begun, hook, fields | {"cwd": cwd}))
            self.lines.append((now, line))
        first = next((time for time, _ in self.lines if time), "")
        self.lines = [(time or first, line) for time, line in self.lines]

    def write_until(self, now):
        """True if the copy grew."""
        new = [line for time, line in self.lines if time < now]
        if new:
            with self.copy.open("ab") as copy:
                copy.writelines(new)
        del self.lines[: len(new)]
        return bool(new)


def play(project, moments, options, home, stack):
    """Yields each event with its session and the context that it was given."""
    if options.learn:
        Palace().config.store("llm", {"run": options.learn})
    palace, server = Palace(), None
    sessions = [Session(path, home) for path in sorted(project.glob("transcripts/*.jsonl"))]
    last = {
        each["session_id"]: each["timestamp"]
        for each in sorted(moments, key=lambda m: m["timestamp"])
    }
    timeline = [
        (event, number, session)
        for session in sessions
        for number, event in enumerate(session.events)
        if options.whole or (session.id in last and event.begun <= last[session.id])
    ]
    for event, _, session in sorted(timeline, key=lambda each: (each[0].time, each[1])):
        if event.hook != "tool" and (
            grown := [s.copy for s in sessions if s.write_until(event.time)]
        ):
            wait_for_background(palace.path)
            palace.mine(*grown, embed=not options.keyword)
            if options.learn and event.fields.get("source") == "startup":
                palace.learn()
            if not (server or options.keyword) and palace.status().drawers:
                server = stack.enter_context(McpServer())
                request = {"moment": "prompt", "text": "", "folder": ""}
                wait_until(lambda request=request: prompt_client.ask(palace.config, request), 60)
        payload = event.fields | {"session_id": session.id, "transcript_path": str(session.copy)}
        answer = json.loads(run("hook", event.hook, input=json.dumps(payload)).stdout)
        yield event, session.id, answer.get("hookSpecificOutput", {}).get("additionalContext", "")
    wait_for_background(palace.path)


def context_at(moment, given):
    context = ""
    for event, session, text in given:
        if session == moment["session_id"] and event.begun <= moment["timestamp"]:
            context = text if event.hook == "session-start" else f"{context}\n{text}"
    return context


def with_drawers(context):
    """A context, followed by the drawers whose ids it has."""
    names = set(re.findall(r"\[([0-9a-f]{16})\]", context))
    return "\n".join([context, *(Palace().drawer(name).drawer.text for name in names)])


def has_evidence(moment, text):
    return any(" ".join(each.split()) in " ".join(text.split()) for each in moment["evidence"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", nargs="+", type=Path, metavar="PROJECT")
    parser.add_argument("--keyword", action="store_true", help="use no model and no MCP server")
    parser.add_argument("--whole", action="store_true", help="play on past the last moments")
    parser.add_argument("--learn", metavar="RUN", help="learn before each session, with this model")
    parser.add_argument("--out", type=Path, help="write all that was given here, as JSON")
    options = parser.parse_args()
    given, quoted, cited, kinds = [], Counter(), Counter(), Counter()
    for project in options.projects:
        moments = json.loads((project / "moments.json").read_text(encoding="utf-8"))
        with scratch_home() as home, ExitStack() as stack:
            own = list(play(project, moments, options, home, stack))
            for moment in moments:
                context = context_at(moment, own)
                kinds[moment["kind"]] += 1
                quoted[moment["kind"]] += has_evidence(moment, context)
                cited[moment["kind"]] += has_evidence(moment, with_drawers(context))
        given += own
    events = Counter(event.hook for event, _, _ in given)
    for hook, count in events.items():
        print(f"{hook}: spoke at {sum(bool(t) for e, _, t in given if e.hook == hook)} of {count}")
    for kind, count in sorted(kinds.items()):
        print(f"{kind}: quoted at {quoted[kind]} and cited at {cited[kind]} of {count}")
    size = sum(len(text) for _, _, text in given) // events["session-start"]
    print(f"{quoted.total() / kinds.total():.0%} quoted; {size} characters between compactions")
    if options.out:
        options.out.write_text(json.dumps([each for each in given if each[2]], indent=1))


if __name__ == "__main__":
    main()

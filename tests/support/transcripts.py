"""Builds transcripts as Claude Code writes them."""

import json
import re
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path

REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected. "
    "To tell you how to proceed, the user said:\n"
)


def line(record):
    text = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
    return text.encode("utf-8", "backslashreplace") + b"\n"


class Transcript:
    """Each record is appended at once. `start=None` stamps records with the real time."""

    def __init__(
        self, folder, cwd="/work/shop", session=None, start="2026-03-02T12:00", path=None, **common
    ):
        self.session = session or str(uuid.uuid4())
        self.cwd = str(cwd)
        project = Path(folder) / re.sub(r"[^A-Za-z0-9]", "-", self.cwd)
        self.path = path or project / f"{self.session}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        self.time = start and datetime.fromisoformat(start).replace(tzinfo=UTC)
        self.common = {"gitBranch": "main", "isSidechain": False, **common}

    @property
    def side_folder(self):
        return self.path.with_suffix("")

    def record(self, kind, **fields):
        self.time = self.time and self.time + timedelta(seconds=1)
        moment = (self.time or datetime.now(UTC)).isoformat(timespec="milliseconds")
        return {
            "parentUuid": None,
            "type": kind,
            "uuid": str(uuid.uuid4()),
            "timestamp": moment.replace("+00:00", "Z"),
            "sessionId": self.session,
            "cwd": self.cwd,
            **self.common,
            **fields,
        }

    def write(self, *items):
        with self.path.open("ab") as file:
            file.writelines(item if isinstance(item, bytes) else line(item) for item in items)
        return self

    def unchained(self, kind, **fields):
        return self.write({"type": kind, **fields, "sessionId": self.session})

    def user(self, content, **fields):
        message = {"role": "user", "content": content}
        return self.write(self.record("user", message=message, **fields))

    def prompt(self, text, **fields):
        return self.user(text, promptSource="typed", **fields)

    def reply_record(self, *blocks, model="claude", **fields):
        content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
        usage = {"input_tokens": 100, "output_tokens": 20}
        message = {"role": "assistant", "model": model, "content": content, "usage": usage}
        return self.record("assistant", message=message, **fields)

    def reply(self, *blocks, **fields):
        return self.write(self.reply_record(*blocks, **fields))

    def exchange(self, prompt, reply="Noted."):
        return self.prompt(prompt).reply(reply)

    def exchanges(self, count, label="topic"):
        for number in range(count):
            self.exchange(f"Question {number} on {label}?", f"Answer {number} on {label}.")
        return self

    def call(self, name, arguments):
        """Gives the id that `result` takes."""
        call = f"toolu_{uuid.uuid4().hex}"
        self.reply({"type": "tool_use", "id": call, "name": name, "input": arguments})
        return call

    def result(self, call, output, is_error=False, **fields):
        block = {"type": "tool_result", "tool_use_id": call, "content": output}
        return self.user([block | ({"is_error": True} if is_error else {})], **fields)

    def tool(self, name, arguments, output, **fields):
        return self.result(self.call(name, arguments), output, **fields)

    def refuse(self, name, arguments, reason):
        return self.tool(name, arguments, REFUSAL + reason, is_error=True)

    def bash(self, command, output):
        return self.tool("Bash", {"command": command}, output, toolUseResult={"stdout": output})

    def spill(self, command, output, name="big.txt"):
        path = self.side_folder / "tool-results" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(output)
        stub = (
            f"<persisted-output>\nOutput too large (40KB). Full output saved to: {path}\n\n"
            f"Preview (first 2KB):\n{output[:2000]}\n...\n</persisted-output>"
        )
        return self.tool("Bash", {"command": command}, stub)

    def subagent(self, agent="a1"):
        path = self.side_folder / "subagents" / f"agent-{agent}.jsonl"
        start = self.time and self.time.isoformat()
        return Transcript("", self.cwd, self.session, start, path, isSidechain=True, agentId=agent)

    def fork(self):
        fork = Transcript(self.path.parent.parent, self.cwd, start=self.time.isoformat())
        records = map(json.loads, self.path.read_bytes().split(b"\n")[:-1])
        return fork.write(*({**record, "sessionId": fork.session} for record in records))

"""Seeded transcripts with the make-up of real ones: about 600 records and 340 drawers to the MB,
a fifth of those speech. Their code and prose are those of Python's standard library."""

import base64
import random
import re
import sysconfig
from datetime import datetime, timedelta
from pathlib import Path

from tests.support.transcripts import Transcript

COMMON = {
    "userType": "external",
    "entrypoint": "cli",
    "version": "2.1.98",
    "slug": "calm-green-heron",
}


class Corpus:
    def __init__(self):
        self.dice = random.Random(1)
        files = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
        self.code = {path.name: path.read_text("utf-8", "replace").splitlines() for path in files}
        self.code = {name: lines for name, lines in self.code.items() if len(lines) > 200}
        text = " ".join(" ".join(line for lines in self.code.values() for line in lines).split())
        self.sentences = re.findall(r"[A-Z][a-z]+(?: [\w'(),-]+){6,30}\.", text)

    def write(self, folder, megabytes, exchanges=40):
        written, number = 0, 0
        while written < megabytes * 1e6:
            session = self.session(folder, number)
            for _ in range(exchanges):
                self.exchange(session)
            written, number = written + session.path.stat().st_size, number + 1

    def session(self, folder, number=0):
        start = datetime(2026, 1, 1) + timedelta(hours=5 * number)
        return Transcript(folder, f"/work/project-{number % 5}", start=start.isoformat(), **COMMON)

    def exchange(self, session):
        """Gives its last reply."""
        dice = self.dice
        session.unchained(
            "file-history-snapshot",
            snapshot={"messageId": self.noise(27), "trackedFileBackups": {}},
        )
        session.prompt(self.prose(dice.randint(1, 2)), promptId=self.noise(27))
        if dice.random() < 0.5:
            listing = {"type": "skill_listing", "content": " ".join(self.sentences[:100])}
            session.write(session.record("attachment", attachment=listing))
        if dice.random() < 0.4:
            self.reply(session, {"type": "thinking", "thinking": "", "signature": self.noise(900)})
        for _ in range(dice.choice((0, 0, 1, 1, 2, 4))):
            self.tool(session)
        self.reply(session, reply := self.prose(dice.choice((1, 2, 3, 8))))
        return reply

    def tool(self, session):
        name = self.dice.choice([*self.code])
        first = self.dice.randrange(len(self.code[name]) - 100)
        lines = self.code[name][first : first + self.dice.choice((2, 8, 20, 90))]
        call, path = f"toolu_{self.noise(18)}", f"{session.cwd}/src/{name}"
        arguments = {"file_path": path, "offset": first}
        self.reply(session, {"type": "tool_use", "id": call, "name": "Read", "input": arguments})
        shown = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, first))
        file = {"filePath": path, "content": "\n".join(lines), "numLines": len(lines)}
        result = {"tool_use_id": call, "type": "tool_result", "content": shown}
        session.user([result], toolUseResult={"type": "text", "file": file})

    def reply(self, session, block):
        record = session.reply_record(block, requestId=f"req_{self.noise(18)}")
        kinds = ("input", "output", "cache_creation_input", "cache_read_input")
        tokens = {f"{kind}_tokens": self.dice.randrange(40_000) for kind in kinds}
        tokens["cache_creation"] = {
            "ephemeral_1h_input_tokens": 1934,
            "ephemeral_5m_input_tokens": 0,
        }
        tools = {"web_search_requests": 0, "web_fetch_requests": 0}
        usage = {
            **tokens,
            "server_tool_use": tools,
            "service_tier": "standard",
            "iterations": [tokens],
        }
        record["message"] |= {
            "id": f"msg_{self.noise(18)}",
            "stop_reason": "end_turn",
            "usage": usage,
        }
        session.write(record)

    def prose(self, sentences):
        return " ".join(self.dice.sample(self.sentences, sentences))

    def noise(self, size):
        return base64.b64encode(self.dice.randbytes(size)).decode()

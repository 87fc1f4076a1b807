"""Writes what an earlier release made of a Codex and a Gemini session.

python -m tests.upgrade.writing_agents CHECKOUT_OF_THAT_RELEASE FILE
"""

import gzip
import json
import subprocess
import sys
from pathlib import Path

from benchmarks.scratch import scratch_home
from tests.support.agent_histories import Codex, Gemini

CONTEXT = "<hook_context>Given at the start.</hook_context>"


def write_histories():
    codex, gemini = Codex(), Gemini()
    gemini.add("user", [{"text": CONTEXT}])
    for recording in (codex, gemini):
        recording.prompt("Fix the port.", "Given with a prompt.")
        recording.run("make", "error: taken", 3)
        recording.reply("Fixed.")
        recording.compact("So far: a port.")
        recording.exchange("Thanks.")
    subagent = Gemini(gemini.folder, gemini.time, gemini).exchange("Count.", "Two.")
    subagent.write({"$set": {"summary": "A subagent's result"}})
    entry = {"sessionId": gemini.session, "messageId": 0, "type": "user", "message": "Thanks."}
    gemini.log.write_text(json.dumps([entry | {"timestamp": gemini.stamp()}], indent=2))
    return codex.root() / "sessions", gemini.root() / "tmp"


if __name__ == "__main__":
    with scratch_home() as home:
        ledger = home / "written.sqlite3"
        for words in (["mine", "--no-embed", *write_histories()], ["backup", ledger]):
            subprocess.run([sys.executable, "-m", "mempalace", *words], cwd=sys.argv[1], check=True)
        Path(sys.argv[2]).write_bytes(gzip.compress(ledger.read_bytes(), mtime=0))

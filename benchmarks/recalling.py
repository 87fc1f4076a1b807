"""At 100,000 drawers: how long the hooks that recall make the agent wait, in Python starts."""

import argparse
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path
from statistics import median

from benchmarks.large_palace import FOLDER, Language, add_work, palace_of
from benchmarks.scratch import scratch_home
from benchmarks.stop import seconds
from mempalace.core.commands import own_command
from mempalace.recall.unasked import prompt_client
from tests.support.mcp import McpServer
from tests.support.past import ERROR, QUESTION
from tests.support.running import wait_until

ROUNDS = 30


def measure(palace, label, name, fields_of):
    """Each round is a new session, which has been given nothing yet."""
    command, bare, waits, spoke = own_command("hook", name, palace=palace.path), [], [], 0

    def payload():
        return json.dumps({"cwd": FOLDER, "session_id": uuid.uuid4().hex, **fields_of()})

    for _ in range(ROUNDS):
        bare.append(seconds([sys.executable, "-c", "pass"]))
        waits.append(seconds(command, payload()))
        spoke += "additionalContext" in subprocess.check_output(command, input=payload(), text=True)
    starts = f"{median(waits) / median(bare):.1f} starts ({median(waits) * 1000:.0f} ms)"
    print(f"{label:48}{starts}, spoke {spoke} of {ROUNDS} times", flush=True)


def prompts(palace, language, how):
    def asking(text):
        return lambda: {"hook_event_name": "UserPromptSubmit", "prompt": text()}

    measure(
        palace,
        f"A prompt of 12 words, {how}",
        "prompt",
        asking(lambda: " ".join(language.draw(12))),
    )
    measure(palace, f"A question that has an answer, {how}", "prompt", asking(lambda: QUESTION))


def tool_calls(palace):
    passed = {"hook_event_name": "PostToolUse", "tool_response": {"stdout": "Wrote the manual"}}
    failed = {"hook_event_name": "PostToolUseFailure"}
    for label, command, result in (
        ("A command that passed", "make docs", passed),
        ("A piped command that passed", "make docs | tail", passed),
        ("A new failure", "make", failed | {"error": "Exit code 2\nerror: no such rule"}),
        ("A known failure", "pytest", failed | {"error": f"Exit code 1\n{ERROR}"}),
    ):
        fields = {"tool_name": "Bash", "tool_input": {"command": command}}
        measure(palace, label, "tool", (fields | result).copy)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the palace between runs")
    parser.add_argument("--real", type=Path, help="a folder of real transcripts to add")
    arguments = parser.parse_args()
    with scratch_home() as home:
        os.environ["MEMPALACE_BACKEND"] = "exact"
        palace = palace_of(100_000, home, arguments.keep)
        add_work(palace, home, arguments.real)
        language = Language(palace)
        tool_calls(palace)
        prompts(palace, language, "no server")
        os.environ["MEMPALACE_PALACE_PATH"] = palace.path
        with McpServer():
            request = {"moment": "prompt", "text": QUESTION, "folder": FOLDER}
            wait_until(lambda: prompt_client.ask(palace.config, request), 60)
            prompts(palace, language, "with the server")


if __name__ == "__main__":
    main()

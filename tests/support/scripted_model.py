"""A model for `llm.run` that follows a script: python scripted_model.py FOLDER.

Each request is appended to FOLDER/requests.jsonl, and takes the first step of FOLDER/script.json,
whose last step repeats. In an answer, `<id of WORDS>` stands for the known item with those words.
"""

import json
import re
import subprocess
import sys
import time
from pathlib import Path


def settings(folder, *steps):
    """Write a script, and give the `llm` object of a config that uses it."""
    (folder / "script.json").write_text(json.dumps(steps))
    return {"run": [sys.executable, __file__, str(folder)], "model": "mock"}


def requests(folder):
    path = folder / "requests.jsonl"
    return [*map(json.loads, path.read_text().splitlines())] if path.exists() else []


def rule(text, quote, **known):
    return {"rule": text, "quote": quote} | {key: f"<id of {known[key]}>" for key in known}


def fact(text, quote, **known):
    return {"fact": text, "quote": quote} | {key: f"<id of {known[key]}>" for key in known}


def _answer(folder):
    request = sys.stdin.buffer.read().decode()
    with (folder / "requests.jsonl").open("a") as log:
        print(json.dumps(request), file=log)
    step, *rest = json.loads((folder / "script.json").read_text())
    (folder / "script.json").write_text(json.dumps(rest or [step]))
    time.sleep(step.pop("sleep", 0))
    if command := step.pop("first_run", None):
        subprocess.run(command, check=True, capture_output=True)
    if "fail" in step:
        sys.exit(step["fail"])

    def known_id(words):
        return re.search(rf"(?m)^\[(\S+)\] .*{words[1]}", request)[1]

    print(step.get("raw") or re.sub("<id of (.*?)>", known_id, json.dumps(step)))


if __name__ == "__main__":
    _answer(Path(sys.argv[1]))

"""Runs the product as a user or the client would."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from mempalace.core.locks import claim

ROOT = Path(__file__).resolve().parents[2]
MEMPALACE = [sys.executable, "-m", "mempalace"]


def run(*arguments, env=None, status=0, **options):
    result = subprocess.run(
        [*MEMPALACE, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        input=options.pop("input", ""),
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        **options,
    )
    assert result.returncode == status, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    return result


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def payload(transcript, **fields):
    known = {"session_id": transcript.session, "transcript_path": str(transcript.path)}
    return json.dumps({**known, "cwd": transcript.cwd, **fields}) + "\n"


def decision(output):
    """The one JSON object that a hook must print."""
    value = json.loads(output)
    assert isinstance(value, dict)
    return value


def hook(name, transcript, env=None, **fields):
    return decision(run("hook", name, env=env, input=payload(transcript, **fields)).stdout)


def start_hook(name, text):
    """A running hook that has been sent `text`. Its stdin stays open."""
    pipe = subprocess.PIPE
    process = subprocess.Popen(
        [*MEMPALACE, "hook", name], stdin=pipe, stdout=pipe, encoding="utf-8"
    )
    process.stdin.write(text)
    process.stdin.flush()
    return process


def finish_hook(process):
    with process:
        assert process.wait(60) == 0
        return decision(process.stdout.read())


def run_in_terminal(*arguments, env=None, cwd=None, typed=""):
    """The exit status, and all that the terminal was sent."""
    ours, theirs = os.openpty()
    process = subprocess.Popen(
        [*MEMPALACE, *map(str, arguments)],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        cwd=cwd,
        env={**os.environ, "TERM": "xterm", **(env or {})},
    )
    os.close(theirs)
    os.write(ours, typed.encode())
    output = b""
    with suppress(OSError):  # Linux ends a terminal's output with EIO
        while chunk := os.read(ours, 65536):
            output += chunk
    os.close(ours)
    return process.wait(60), output.decode().replace("\r\n", "\n")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


def wait_for_background(palace):
    """Until the detached mine has ended, or is about to."""
    palace = Path(palace)

    def is_idle():
        if (slot := claim(str(palace / "background.lock"))) is not None:
            os.close(slot)
        return slot is not None

    if (palace / "background.lock").exists():
        wait_until(is_idle)
        time.sleep(0.1)  # it looks for more work after letting go
        wait_until(is_idle)


def missing(what):
    """A part that a test needs is not here: a skip for a newcomer, a failure in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)

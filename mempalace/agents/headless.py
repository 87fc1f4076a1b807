"""Runs a program that answers one question, such as a coding agent in headless mode."""

import json
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

from mempalace.core import platform
from mempalace.core.config import agent_environment
from mempalace.core.errors import LanguageModelError
from mempalace.core.json_lines import Record
from mempalace.core.wording import shortened
from mempalace.masking.masker import Masker

_LONGEST_REASON = 200


class Question(NamedTuple):
    """What an agent is asked. `model` is empty for its small one, and `folder` is an empty one."""

    instructions: str
    prompt: str
    model: str
    timeout: int  # seconds
    folder: str


class Reply(NamedTuple):
    """A model's answer, with its name and the tokens of the call where those are reported."""

    text: str
    model: str = ""
    tokens: int = 0


def run_program(
    command: Sequence[str],
    stdin: str,
    folder: str,
    timeout: int,
    variables: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a program with no shell, and end it with all its children if it takes too long."""
    if not (program := shutil.which(command[0])):
        raise LanguageModelError(f"there is no program {command[0]!r} on the PATH")
    with subprocess.Popen(
        [platform.abspath(program), *command[1:]],
        cwd=folder,
        env={**agent_environment(), **(variables or {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        # On Windows, the child of a detached process would open a console.
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as process:
        try:
            output, errors = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            with suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.kill()
            process.kill()
            raise LanguageModelError(f"{command[0]} gave no answer in {timeout} s") from None
    return subprocess.CompletedProcess(command, process.returncode, output, errors)


def failure(
    name: str, result: subprocess.CompletedProcess[str], reason: str = ""
) -> LanguageModelError:
    """Build the error for a call that failed, from its own reason or its last line of errors."""
    reason = reason or result.stderr.strip().rpartition("\n")[2]
    reason = shortened(Masker().mask_to_line(reason[:10_000]), _LONGEST_REASON)
    return LanguageModelError(f"{name} failed ({reason or f'exit status {result.returncode}'})")


def json_objects(output: str) -> Iterator[Record]:
    """Yield each JSON object that begins a line of a program's output."""
    position = 0
    for line in output.split("\n"):
        if line.startswith("{"):
            with suppress(ValueError):
                yield json.JSONDecoder().raw_decode(output, position)[0]
        position += len(line) + 1


def total(counts: Record, *names: str) -> int:
    """Add up the numbers that a report has under these names."""
    return sum(counts[name] for name in names if isinstance(counts.get(name), int))

"""Phrases our command lines: those for a person to type, and those that other programs run."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable

from mempalace.core import platform

# -E and -P keep out the PYTHONPATH and the modules of whichever project the agent is in. With
# -m, a missing package exits 1; a missing script would exit 2, which blocks the session.
FLAGS = ("-E", "-P", "-m", "mempalace")
# A command in backticks, or by itself. A pause holds for every palace.
_ADVISED = r"(?<=`)mempalace (?!pause|unpause)[^`]+(?=`)|^mempalace (?!pause|unpause)[^`]*[^`.]$"


def own_command(*arguments: str, palace: str | None) -> list[str]:
    """The command with which another program starts this very installation."""
    return [platform.slashed(sys.executable), *FLAGS, *arguments, *_naming(palace)]


def spelled(command: list[str]) -> str:
    return " ".join(map(platform.quote, command))


def to_type(*arguments: str, palace: str | None = None) -> str:
    return spelled(["mempalace", *arguments, *_naming(palace)])


def for_palace(advice: str, palace: str | None, was_emptied: Callable[[], bool] = bool) -> str:
    """Make the commands in some advice use a palace, unless they name one, and keep a `nuke`."""

    def phrased(found: re.Match[str]) -> str:
        command = found[0]
        if command == "mempalace mine" and was_emptied():
            command += " --scheduled"
        if not palace or " --palace " in command:
            return command
        return f"{command} {spelled(_naming(palace))}"

    return re.sub(_ADVISED, phrased, advice)


def palace_in(command: list[str]) -> str | None:
    """The one that a command of ours names."""
    return command[command.index("--palace") + 1] if "--palace" in command[:-1] else None


def _naming(palace: str | None) -> list[str]:
    return ["--palace", palace] if palace else []

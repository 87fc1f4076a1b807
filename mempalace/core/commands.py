"""Phrases our command lines: those for a person to type, and those that other programs run."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable

from mempalace.core import platform

# -E and -P keep out the PYTHONPATH and the modules of whichever project the agent is in. With
# -m, a missing package exits 1; a missing script would exit 2, which blocks the session.
FLAGS = ("-E", "-P", "-m", "mempalace")
_ADVISED = (
    r"(?:^|(?<=`))mempalace (compact|doctor|mine|reembed|reread|repair|rooms|sessions)(?=`|$)"
)


def own_command(*arguments: str, palace: str | None) -> list[str]:
    """The command with which another program starts this very installation."""
    return [platform.slashed(sys.executable), *FLAGS, *arguments, *_naming(palace)]


def spelled(command: list[str]) -> str:
    return " ".join(map(platform.quote, command))


def to_type(*arguments: str, palace: str | None = None) -> str:
    return spelled(["mempalace", *arguments, *_naming(palace)])


def for_palace(advice: str, palace: str | None, was_emptied: Callable[[], bool]) -> str:
    """Make the commands in some advice, bare or in backticks, use a palace and keep a `nuke`."""

    def phrased(command: re.Match[str]) -> str:
        would_refill = command[1] == "mine" and was_emptied()
        return to_type(command[1], *["--scheduled"] * would_refill, palace=palace)

    return re.sub(_ADVISED, phrased, advice)


def _naming(palace: str | None) -> list[str]:
    return ["--palace", palace] if palace else []

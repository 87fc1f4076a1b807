"""Builds our command lines: those for a person to type, and those that other programs run."""

import re
import sys
from collections.abc import Callable

from mempalace.core import platform

# -E and -P keep out the PYTHONPATH and the modules of whichever project the agent is in. With
# -m, a missing package exits 1; a missing script would exit 2, which blocks the session.
FLAGS = ("-E", "-P", "-m", "mempalace")
# A command in backticks, or by itself. A pause holds for every palace, so it names none.
_IN_ADVICE = r"(?<=`)mempalace (?!pause|unpause)[^`]+(?=`)|^mempalace (?!pause|unpause)[^`]*[^`.]$"


def own_command(*arguments: str, palace: str | None) -> list[str]:
    """Build the command with which another program starts this very installation."""
    return [platform.slashed(sys.executable), *FLAGS, *arguments, *_palace_option(palace)]


def shell_join(command: list[str]) -> str:
    """Join a command's words into one line, quoted for the user's shell."""
    return " ".join(map(platform.quote, command))


def to_type(*arguments: str, palace: str | None = None) -> str:
    """Build a `mempalace` command line for the user to type."""
    return shell_join(["mempalace", *arguments, *_palace_option(palace)])


def adapt_advice(
    advice: str, palace: str | None, was_emptied: Callable[[], bool] | None = None
) -> str:
    """Add `--palace` to each of our commands in a piece of advice, unless it has one.

    After a `nuke`, a bare `mine` also gets `--scheduled`, so that the history stays out.
    """

    def adapt(found: re.Match[str]) -> str:
        command = found[0]
        if command == "mempalace mine" and was_emptied and was_emptied():
            command += " --scheduled"
        if not palace or " --palace " in command:
            return command
        return f"{command} {shell_join(_palace_option(palace))}"

    return re.sub(_IN_ADVICE, adapt, advice)


def palace_in(command: list[str]) -> str | None:
    """Return the value of a command's `--palace` option, or None."""
    return command[command.index("--palace") + 1] if "--palace" in command[:-1] else None


def _palace_option(palace: str | None) -> list[str]:
    """Return the `--palace` option and its value, or nothing if no palace is given."""
    return ["--palace", palace] if palace else []

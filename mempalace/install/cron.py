"""The crontab line that mines once an hour, for sessions that no hook saw."""

from __future__ import annotations

import os
import shlex
import subprocess

from mempalace.core.commands import own_command
from mempalace.core.config import location_variables
from mempalace.core.errors import PalaceError

_MARK = "# mempalace"


def line(palace: str | None) -> str:
    variables = (f"{name}={shlex.quote(value)}" for name, value in location_variables().items())
    command = shlex.join(["nice", *own_command("mine", "--quiet", "--scheduled", palace=palace)])
    text = " ".join([*variables, command])
    if "\n" in text:
        raise PalaceError("A crontab cannot hold a path with a line break; leave out --cron.")
    return "17 * * * * " + text.replace("%", "\\%") + f" {_MARK}"  # to cron, % is a line break


def read() -> str:
    result = _crontab("-l")
    # Any other failure must not pass for an empty table, which we would then write back.
    if result.returncode and b"no crontab" not in result.stderr.lower():
        raise _failed(result)
    return os.fsdecode(result.stdout)


def replaced(table: str, ours: str | None) -> str:
    """The table with `ours` as our one line in it."""
    lines = table.removesuffix("\n").split("\n") if table else []
    if ours in lines:
        return table
    kept = [entry for entry in lines if not (entry.endswith(_MARK) and "-m mempalace" in entry)]
    return "".join(f"{entry}\n" for entry in [*kept, *filter(None, [ours])])


def write(table: str) -> None:
    if (result := _crontab("-", table)).returncode:
        raise _failed(result)


def _crontab(argument: str, table: str = "") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(
            ["crontab", argument], input=os.fsencode(table), capture_output=True, check=False
        )
    except FileNotFoundError:
        raise PalaceError(
            "There is no `crontab` program; install cron, or leave out --cron."
        ) from None


def _failed(result: subprocess.CompletedProcess[bytes]) -> PalaceError:
    cause = result.stderr.decode(errors="replace").strip() or f"status {result.returncode}"
    return PalaceError(f"`crontab` failed ({cause}); fix that and try again.")

"""Schedules the hourly mine with cron."""

import os
import shlex
import subprocess
from contextlib import suppress

from mempalace.core.commands import own_command
from mempalace.core.errors import PalaceError

_MARK = "# mempalace"  # ends each line of ours


class Cron:
    """The user's crontab, as a `Scheduler`."""

    name = "crontab"
    holds_variables = True

    def line(self, arguments: list[str], palace: str | None, variables: dict[str, str]) -> str:
        """Build the crontab line that runs a mempalace command hourly, with its variables."""
        settings = (f"{name}={shlex.quote(value)}" for name, value in variables.items())
        text = " ".join([*settings, shlex.join(own_command(*arguments, palace=palace))])
        if "\n" in text:
            raise PalaceError("A crontab cannot hold a path with a line break; leave out --cron.")
        return "17 * * * * " + text.replace("%", "\\%") + f" {_MARK}"  # to cron, % is a line break

    def words(self, line: str) -> list[str]:
        """Split a crontab line into shell words if mempalace wrote it, or else return none."""
        with suppress(ValueError):
            is_comment = line.lstrip().startswith("#")
            if line.endswith(_MARK) and "-m mempalace" in line and not is_comment:
                return shlex.split(line.replace("\\%", "%"))
        return []

    def read(self) -> str:
        """Read the user's crontab, which is empty if there is none."""
        result = _run_crontab("-l")
        # Any other failure must not pass for an empty table, which we would then write back.
        if result.returncode and b"no crontab" not in result.stderr.lower():
            raise _failure(result)
        return os.fsdecode(result.stdout)

    def write(self, table: str) -> None:
        """Replace the user's whole crontab."""
        result = _run_crontab("-", table)
        if result.returncode:
            raise _failure(result)


def _run_crontab(argument: str, table: str = "") -> subprocess.CompletedProcess[bytes]:
    """Run the `crontab` program with one argument and a table on stdin, capturing its output."""
    try:
        return subprocess.run(
            ["crontab", argument], input=os.fsencode(table), capture_output=True, check=False
        )
    except FileNotFoundError:
        raise PalaceError(
            "There is no `crontab` program; install cron, or leave out --cron."
        ) from None


def _failure(result: subprocess.CompletedProcess[bytes]) -> PalaceError:
    """Build the error that tells the user why `crontab` failed."""
    cause = result.stderr.decode(errors="replace").strip() or f"status {result.returncode}"
    return PalaceError(f"`crontab` failed ({cause}); fix that and try again.")

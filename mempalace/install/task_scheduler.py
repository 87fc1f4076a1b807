"""Schedules the hourly mine on Windows."""

import os
import subprocess
import zlib
from contextlib import suppress
from html import escape

from mempalace.core import platform
from mempalace.core.commands import own_command
from mempalace.core.errors import PalaceError
from mempalace.core.files import write_atomically

# `schtasks /tr` would cut the command at 261 characters, and not run it on battery. Priority 5
# is normal; at the default, a busy machine would starve the mine while it has the write lock.
_TASK = """<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>Saves sessions that no hook saw.</Description></RegistrationInfo>
  <Triggers>
    <TimeTrigger>
      <Repetition><Interval>PT1H</Interval></Repetition>
      <StartBoundary>2026-01-01T00:17:00</StartBoundary>
    </TimeTrigger>
  </Triggers>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
    <Priority>5</Priority>
  </Settings>
  <Actions><Exec><Command>{}</Command><Arguments>{}</Arguments></Exec></Actions>
</Task>
"""


class TaskScheduler:
    """Windows's Task Scheduler, as a `Scheduler`.

    `schtasks` lists tasks in the local language and code page, so we keep a table of our own.
    """

    name = "Task Scheduler"
    holds_variables = False

    def __init__(self, folder: str) -> None:
        self._table = f"{folder}/tasks.txt"
        self._definition = f"{folder}/task.xml"

    def line(self, arguments: list[str], palace: str | None, variables: dict[str, str]) -> str:
        """Build a task's Windows command line, with pythonw.exe if present so no window opens."""
        python, *others = own_command(*arguments, palace=palace)
        windowless = platform.join(os.path.dirname(python), "pythonw.exe")
        return subprocess.list2cmdline(
            [windowless if os.path.isfile(windowless) else python, *others]
        )

    def words(self, line: str) -> list[str]:
        """Split a task's command line into its program and arguments."""
        return platform.split(line)

    def read(self) -> str:
        """Read the file that lists mempalace's scheduled tasks, or return "" if it is missing."""
        with suppress(FileNotFoundError), open(self._table, encoding="utf-8") as file:
            return file.read()
        return ""

    def write(self, table: str) -> None:
        """Create and delete Windows tasks to match a list of command lines, and store the list."""
        before, after = set(self.read().splitlines()), set(table.splitlines())
        for line in after - before:
            program, *arguments = self.words(line)
            parts = (f'"{platform.normpath(program)}"', subprocess.list2cmdline(arguments))
            definition = _TASK.format(*(escape(part, quote=False) for part in parts))
            write_atomically(self._definition, definition.encode("utf-16"))
            try:
                path = platform.normpath(self._definition)
                _require_success(self._run("/create", line, "/f", "/xml", path))
            finally:
                os.unlink(self._definition)
        for line in before - after:
            result = self._run("/delete", line, "/f")
            if result.returncode and not self._run("/query", line).returncode:
                _require_success(result)  # unless the user has deleted it already
        write_atomically(self._table, table.encode())

    def _run(self, action: str, line: str, *options: str) -> subprocess.CompletedProcess[bytes]:
        """Run a `schtasks` action, such as /create, on the task for one command line.

        All users share task names, so the name depends on our folder too.
        """
        name = f"mempalace-{zlib.crc32((self._table + line).encode()):08x}"
        command = ["schtasks", action, "/tn", name, *options]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)


def _require_success(result: subprocess.CompletedProcess[bytes]) -> None:
    """Raise an error for the user if a `schtasks` command failed."""
    if result.returncode:
        cause = result.stderr.decode(errors="replace").strip() or f"status {result.returncode}"
        raise PalaceError(f"`schtasks` failed ({cause}); fix that, or leave out --cron.")

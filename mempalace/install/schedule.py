"""Schedules the hourly mine of each palace, which saves sessions that no hook saw."""

import os
import zlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from mempalace.core import platform
from mempalace.core.commands import palace_in
from mempalace.core.config import Config, plain_variables, secret_variables
from mempalace.core.files import encode_json, read_json_object, write_atomically
from mempalace.install.cron import Cron
from mempalace.install.task_scheduler import TaskScheduler


class Scheduler(Protocol):
    """A table with a line for each job: cron's own, or our list of Windows's tasks."""

    name: str
    holds_variables: bool  # true if a job's line can set environment variables

    def line(self, arguments: list[str], palace: str | None, variables: dict[str, str]) -> str:
        """Build the line of a job that runs mempalace every hour."""

    def words(self, line: str) -> list[str]:
        """Split a scheduled job's line into words if mempalace wrote it, or else return none."""

    def read(self) -> str:
        """Read the whole table of jobs."""

    def write(self, table: str) -> None:
        """Replace the whole table of jobs."""


@dataclass(frozen=True)
class Change:
    """A planned change to a scheduler's table, and to the files of its jobs' variables."""

    scheduler: Scheduler
    before: str
    after: str
    files: dict[str, dict[str, str]] = field(default_factory=dict)  # variables, by path

    def apply(self) -> None:
        """Write the table of jobs and their environment files, and delete files no job needs."""
        for path, variables in self.files.items():
            if variables and variables != read_json_object(path):
                write_atomically(path, encode_json(variables))
        if self.before != self.after:
            self.scheduler.write(self.after)
        for path, variables in self.files.items():
            if not variables:
                with suppress(FileNotFoundError):
                    os.unlink(path)


def plan_addition(config: Config, unused: Collection[str | None]) -> Change:
    """Plan to schedule this palace's hourly mine, and to drop those of palaces no longer used.

    In `unused`, None stands for the usual palace.
    """
    scheduler = _scheduler(config)
    palace = config.pinned_palace
    # A job has none of the user's environment. Its command is logged, so passwords go in a file.
    inline, in_file = plain_variables(), secret_variables()
    if not scheduler.holds_variables:
        inline, in_file = {}, inline | in_file
    file = _variables_file(config, palace)
    arguments = ["mine", "--quiet", "--scheduled"]
    if in_file:
        arguments += ["--environment", file]
    change = _replace_jobs(config, {palace, *unused}, scheduler.line(arguments, palace, inline))
    change.files[file] = in_file
    return change


def plan_removal(config: Config, palaces: Collection[str | None] | None) -> Change:
    """Plan to unschedule the hourly mines of the given palaces, or of all if given None."""
    return _replace_jobs(config, palaces, None)


def _replace_jobs(
    config: Config, palaces: Collection[str | None] | None, new: str | None
) -> Change:
    """Plan to drop the hourly mines of the given palaces (None for all), and add any new job."""
    scheduler = _scheduler(config)
    table = scheduler.read()
    kept: list[str] = []
    files: dict[str, dict[str, str]] = {}
    lines = table.removesuffix("\n").split("\n") if table else []
    for line in lines:
        words = scheduler.words(line)
        palace = palace_in(words)
        if line != new and words and (palaces is None or palace in palaces):
            files[_variables_file(config, palace)] = {}
        else:
            kept.append(line)
    if new and new not in kept:
        kept.append(new)
    elif not files:
        return Change(scheduler, table, table)
    return Change(scheduler, table, "".join(f"{line}\n" for line in kept), files)


def _scheduler(config: Config) -> Scheduler:
    """Return this system's job scheduler: Task Scheduler on Windows, and cron elsewhere."""
    return TaskScheduler(f"{config.home}/schedule") if platform.IS_WINDOWS else Cron()


def _variables_file(config: Config, palace: str | None) -> str:
    """Return the path of the file with the environment variables for a palace's hourly mine."""
    return f"{config.home}/schedule/{zlib.crc32(os.fsencode(palace or '')):08x}.json"

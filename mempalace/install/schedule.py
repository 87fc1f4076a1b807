"""The hourly mine of each palace, for sessions that no hook saw.

Its scheduler has a table with a line for each job: cron's own, or our list of Windows's tasks.
"""

from __future__ import annotations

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

_FILE_OPTION = "--environment"


class Scheduler(Protocol):
    name: str
    holds_variables: bool

    def line(self, arguments: list[str], palace: str | None, variables: dict[str, str]) -> str: ...

    def words(self, line: str) -> list[str]:
        """Those of a line of ours; none for any other."""

    def read(self) -> str: ...

    def write(self, table: str) -> None: ...


@dataclass(frozen=True)
class Change:
    """`files` gives the variables that each file of them is to hold."""

    scheduler: Scheduler
    before: str
    after: str
    files: dict[str, dict[str, str]] = field(default_factory=dict)

    def apply(self) -> None:
        for path, variables in self.files.items():
            if variables and variables != read_json_object(path):
                write_atomically(path, encode_json(variables))
        if self.before != self.after:
            self.scheduler.write(self.after)
        for path in (path for path, variables in self.files.items() if not variables):
            with suppress(FileNotFoundError):
                os.unlink(path)


def adding(config: Config, unused: Collection[str | None]) -> Change:
    """A job for this palace, and none for the `unused`. None stands for the usual palace."""
    scheduler, palace = _scheduler(config), config.pinned_palace
    # A job has none of the user's environment. Its command is logged, so passwords go in a file.
    shown, filed = plain_variables(), secret_variables()
    if not scheduler.holds_variables:
        shown, filed = {}, shown | filed
    file = _file(config, palace)
    arguments = ["mine", "--quiet", "--scheduled", *[_FILE_OPTION, file] * bool(filed)]
    change = _replacing(config, {palace, *unused}, scheduler.line(arguments, palace, shown))
    change.files[file] = filed
    return change


def removing(config: Config, palaces: Collection[str | None] | None) -> Change:
    """With None, the jobs of all palaces."""
    return _replacing(config, palaces, None)


def _replacing(config: Config, palaces: Collection[str | None] | None, new: str | None) -> Change:
    scheduler = _scheduler(config)
    table, kept, files = scheduler.read(), [], dict[str, dict[str, str]]()
    for line in table.removesuffix("\n").split("\n") if table else []:
        words = scheduler.words(line)
        palace = palace_in(words)
        if line != new and words and (palaces is None or palace in palaces):
            files[_file(config, palace)] = {}
        else:
            kept.append(line)
    if new and new not in kept:
        kept.append(new)
    elif not files:
        return Change(scheduler, table, table)
    return Change(scheduler, table, "".join(f"{line}\n" for line in kept), files)


def _scheduler(config: Config) -> Scheduler:
    return TaskScheduler(f"{config.home}/schedule") if platform.IS_WINDOWS else Cron()


def _file(config: Config, palace: str | None) -> str:
    return f"{config.home}/schedule/{zlib.crc32(os.fsencode(palace or '')):08x}.json"

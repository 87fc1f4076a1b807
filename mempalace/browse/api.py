"""`Palace.browse`: the overviews and the pages of a session that the viewer shows.

`search` and shell completion use this module too, so the large `work` package is imported late.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import NamedTuple

from mempalace.agents import registry
from mempalace.agents.contract import LiveAgent
from mempalace.browse.exchanges import SessionReader
from mempalace.core import commands
from mempalace.core.config import Config
from mempalace.store import counts, lookup, sessions, threads, wings
from mempalace.store.opening import open_snapshot
from mempalace.store.results import Note, Session
from mempalace.work.results import Change, RecurringError, WorkingCommand

_PURPOSES = ("test", "lint", "type check", "build", "format", "install")
_COMMANDS_PER_PURPOSE = 2
_LEAVES_PROJECT = r'(?:^|&& )cd "?(?:[/~$]|\.\.)'


class PatchedChange(NamedTuple):
    """An exchange that changed a file, and the patch of each of its edits."""

    change: Change
    patches: list[str]


class FileHistory(NamedTuple):
    """A file's name in its project, and the exchanges that changed it."""

    name: str
    changes: list[PatchedChange]


class Browser:
    """The read-only queries behind the viewer's pages."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._palace = config.palace

    def is_empty(self) -> bool:
        """True if the palace has no drawers.

        `Palace.status` would say so too, but takes half as long as a search.
        """
        with open_snapshot(self._palace) as ledger:
            return not counts.drawers(ledger)

    def wing_names(self) -> list[str]:
        """List the names of all wings."""
        with open_snapshot(self._palace) as ledger:
            return wings.names(ledger)

    def activity(self) -> dict[str, Counter[date]]:
        """Count the prompts on each day, for each wing."""
        activity: dict[str, Counter[date]] = {}
        with open_snapshot(self._palace) as ledger:
            for wing, day, prompts in threads.prompts_by_day(ledger):
                activity.setdefault(wing, Counter())[date.fromisoformat(day)] = prompts
        return activity

    def diaries(self, limit: int, offset: int) -> list[Note]:
        """Read one page of all agents' diary entries."""
        with open_snapshot(self._palace) as ledger:
            return threads.diaries(ledger, limit, offset)

    def agents(self) -> list[str]:
        """List the names of the agents that have a session in this palace."""
        with open_snapshot(self._palace) as ledger:
            return threads.clients(ledger)

    def session(self, session_id: str) -> Session:
        """Read a session's title, wing and dates, without its messages."""
        with open_snapshot(self._palace) as ledger:
            return sessions.read(ledger, lookup.session(ledger, session_id))

    def resume_command(self, session_id: str) -> str | None:
        """Build the shell command that resumes a session, or return None if none can.

        The command first restores the transcript if the agent no longer has it.
        """
        with self.reading(session_id) as reader:
            session = reader.session
            path, is_archived = reader.source
        client = session.client
        agent = (
            registry.live_agent(client) if client in registry.LIVE else registry.agent_named(client)
        )
        resume = agent.resume_command(session.session_id, session.folder)
        if not (resume and isinstance(agent, LiveAgent) and agent.is_restorable):
            return resume if os.path.exists(path) else None
        name = f"{session.session_id}.jsonl"
        if os.path.isfile(agent.restore_path(self._config, path, name, session.folder)):
            return resume
        restore = commands.to_type("restore", session.session_id, palace=self._config.named_palace)
        return f"{restore} && {resume}" if is_archived else None

    def commands(self, wing: str) -> list[WorkingCommand]:
        """List a wing's most used successful shell commands for testing, linting and so on.

        Only commands that run in the project's own folder count.
        """
        from mempalace.work.api import how

        found: list[WorkingCommand] = []
        for purpose in _PURPOSES:
            best = [
                each
                for each in how(self._config, purpose, wing)
                if each.purpose == purpose and not re.search(_LEAVES_PROJECT, each.command)
            ][:_COMMANDS_PER_PURPOSE]
            found += best[:1] + [each for each in best[1:] if each.passes > 1]
        return found

    def errors(self, wing: str) -> list[RecurringError]:
        """List the errors that a wing has met more than once, each with the best fixes tried."""
        from mempalace.work.api import recurring_errors

        return recurring_errors(self._config, wing)

    def file(self, wing: str, path: str, limit: int, offset: int = 0) -> FileHistory:
        """Find one page of the exchanges that changed a file, each with its patches."""
        from mempalace.work.why.changes import describe_changes
        from mempalace.work.why.tracing import Traced, Tracer

        with open_snapshot(self._palace) as ledger:
            tracer = Tracer(ledger, lookup.wing(ledger, wing))
            if not (edits := tracer.of_file(path)):
                return FileHistory(path, [])
            name = tracer.name(edits[0])  # the same file may have been edited in another clone
            traced = Traced(edits if name == path else tracer.of_file(name), "file")
            patched = [
                PatchedChange(change, [tracer.patch(edit.id) for edit in reversed(own)])
                for change, own in describe_changes(
                    ledger, tracer, traced, slice(offset, offset + limit)
                )
            ]
            return FileHistory(name, patched)

    @contextmanager
    def reading(self, session_id: str) -> Iterator[SessionReader]:
        """Open a reader of a session's pages, on one snapshot of the ledger."""
        with open_snapshot(self._palace) as ledger:
            yield SessionReader(ledger, session_id)

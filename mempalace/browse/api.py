"""`Palace.browse`: the overviews and the pages of a session that the viewer shows."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from mempalace.agents import registry
from mempalace.agents.contract import LiveAgent
from mempalace.browse.exchanges import SessionReader
from mempalace.core import clock, commands
from mempalace.core.config import Config
from mempalace.store import counts, lookup, sessions, threads, wings
from mempalace.store.opening import open_snapshot
from mempalace.store.results import Note, Session
from mempalace.store.texts import drawer_id_of
from mempalace.work.results import Change, RecurringError, WorkingCommand

_PURPOSES = ("test", "lint", "type check", "build", "format", "install")
_EACH = 2  # commands for a purpose
_ERRORS, _ATTEMPTS = 6, 3


class Browser:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._palace = config.palace

    def is_empty(self) -> bool:
        """`Palace.status` would say so too, and take half as long as a search."""
        with open_snapshot(self._palace) as ledger:
            return not counts.drawers(ledger)

    def wing_names(self) -> list[str]:
        with open_snapshot(self._palace) as ledger:
            return wings.names(ledger)

    def activity(self) -> dict[str, Counter[date]]:
        """For each wing, the number of prompts on each day."""
        activity: dict[str, Counter[date]] = {}
        with open_snapshot(self._palace) as ledger:
            for wing, day, prompts in threads.prompts_by_day(ledger):
                activity.setdefault(wing, Counter())[date.fromisoformat(day)] = prompts
        return activity

    def diaries(self, limit: int, offset: int) -> list[Note]:
        with open_snapshot(self._palace) as ledger:
            return threads.diaries(ledger, limit, offset)

    def agents(self) -> list[str]:
        """The names of those that have a session here."""
        with open_snapshot(self._palace) as ledger:
            return threads.clients(ledger)

    def session(self, session_id: str) -> Session:
        """Without its messages."""
        with open_snapshot(self._palace) as ledger:
            return sessions.read(ledger, lookup.session(ledger, session_id))

    def resume_command(self, session_id: str) -> str | None:
        """It restores the transcript first if the agent no longer has it. None if it cannot."""
        with self.reading(session_id) as reader:
            session, (path, is_archived) = reader.session, reader.source
        client, config = session.client, self._config
        agent = registry.live(client) if client in registry.LIVE else registry.named(client)
        resume = agent.resume_command(session.session_id, session.folder)
        if not (resume and isinstance(agent, LiveAgent) and agent.is_restorable):
            return resume if os.path.exists(path) else None
        name = f"{session.session_id}.jsonl"
        if os.path.isfile(agent.restore_path(config, path, name, session.folder)):
            return resume
        restore = commands.to_type("restore", session.session_id, palace=config.named_palace)
        return f"{restore} && {resume}" if is_archived else None

    def commands(self, wing: str) -> list[WorkingCommand]:
        """For each usual purpose, the most used that passed in the project's own folder."""
        from mempalace.work.api import how

        found: list[WorkingCommand] = []
        for purpose in _PURPOSES:
            fitting = (each for each in how(self._config, purpose, wing) if each.purpose == purpose)
            away = ("cd /", "cd ..", "cd ~", "cd $", 'cd "/')
            best = [each for each in fitting if not each.command.startswith(away)][:_EACH]
            found += best[:1] + [each for each in best[1:] if each.passes > 1]
        return found

    def errors(self, wing: str) -> list[RecurringError]:
        """Those that came more than once, each with the best of what was tried."""
        from mempalace.work.api import fix
        from mempalace.work.fix.recurring import recurring

        with open_snapshot(self._palace) as ledger:
            found = recurring(ledger, lookup.wing(ledger, wing), _ERRORS)
            drawers = [drawer_id_of(ledger, each[0].message) for each in found]
        return [
            RecurringError(
                each[0].text,
                len(each),
                len({occurrence.session for occurrence in each}),
                clock.to_iso(each[0].time),
                drawer,
                [t for t in fix(self._config, each[0].text, wing) if t.files or t.commands][
                    :_ATTEMPTS
                ],
            )
            for each, drawer in zip(found, drawers, strict=True)
        ]

    def file(
        self, wing: str, path: str, limit: int, offset: int = 0
    ) -> tuple[str, list[tuple[Change, list[str]]]]:
        """Its name in the project, and the exchanges that changed it, each with its patches."""
        from mempalace.work.why.changes import changes
        from mempalace.work.why.tracing import Traced, Tracer

        with open_snapshot(self._palace) as ledger:
            tracer = Tracer(ledger, lookup.wing(ledger, wing))
            if not (edits := tracer.of_file(path)):
                return path, []
            name = tracer.name(edits[0])  # the same file may have been edited in another clone
            traced = Traced(edits if name == path else tracer.of_file(name), "file")
            return name, [
                (change, [tracer.patch(edit.id) for edit in reversed(own)])
                for change, own in changes(ledger, tracer, traced, slice(offset, offset + limit))
            ]

    @contextmanager
    def reading(self, session_id: str) -> Iterator[SessionReader]:
        with open_snapshot(self._palace) as ledger:
            yield SessionReader(ledger, session_id)

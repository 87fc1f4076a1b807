"""Implements `Palace.log`, which lists sessions with where each left its work."""

from functools import cache, partial

from mempalace.core import clock
from mempalace.store import lookup, sessions, wings
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_snapshot
from mempalace.store.results import Session
from mempalace.store.scope import TEAM
from mempalace.work.last_test import last_test
from mempalace.work.project_paths import ProjectPaths
from mempalace.work.results import LastTest, LogEntry
from mempalace.work.work_record import public_commit, public_task
from mempalace.work.work_state import find_work_state


def log(
    palace: str,
    wing: str | None,
    limit: int | None,
    since: int | None,
    before: int | None,
    agent: str | None,
) -> list[LogEntry]:
    """List the latest sessions, each with its commits, files, last test and open tasks."""
    with open_snapshot(palace) as ledger:
        chosen = lookup.wing(ledger, wing) if wing else None
        paths_of = cache(partial(_paths, ledger))
        found = sessions.latest(ledger, chosen, limit, since, before, agent)
        return [_entry(ledger, session, paths_of(session.wing)) for session in found]


def _paths(ledger: Ledger, wing: str) -> ProjectPaths:
    """Build the converter from file paths to project-relative names, for the named wing."""
    return ProjectPaths(ledger, wings.find_current(ledger, wing))


def _entry(ledger: Ledger, session: Session, paths: ProjectPaths) -> LogEntry:
    """Build one session's entry in the log."""
    row = lookup.session(ledger, session.session_id)
    work = find_work_state(ledger, row, TEAM, paths)
    test = last_test(ledger, row, TEAM)
    return LogEntry(
        session.session_id,
        session.wing,
        session.title,
        session.started,
        session.ended,
        work.branch or None,
        list(map(public_commit, work.commits)),
        [each.url for each in work.pull_requests],
        [file.path for file in work.files],
        LastTest(test.command, test.outcome, clock.to_iso(test.time), test.drawer)
        if test
        else None,
        list(map(public_task, work.open_tasks)),
        [file.path for file in work.uncommitted],
        session.saved_by,
    )

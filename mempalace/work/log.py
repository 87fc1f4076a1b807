"""Implements `Palace.log`, which lists sessions with where each left its work."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.files import is_within
from mempalace.core.recorded_paths import normalised
from mempalace.projects.wing_choice import find_wing_here
from mempalace.store import lookup, sessions, wings
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_snapshot
from mempalace.store.results import Session
from mempalace.store.scope import OWN, TEAM
from mempalace.work import place_queries, work_queries
from mempalace.work.conclusions import conclusion_of
from mempalace.work.last_test import last_test
from mempalace.work.latest_sessions import IS_SIDE_RUN, last_to_work, latest_on_branch
from mempalace.work.project_paths import ProjectPaths
from mempalace.work.results import LastTest, LogEntry, Quote
from mempalace.work.rewritten_commits import listed_once
from mempalace.work.work_record import public_commit, public_task
from mempalace.work.work_state import WorkState, find_work_state

_CONCLUSION = 400  # characters


def log(
    config: Config,
    wing: str | None,
    limit: int | None,
    since: int | None,
    before: int | None,
    agent: str | None,
) -> list[LogEntry]:
    """List the latest sessions, each with its commits, files, last test and open tasks.

    A wing's list has the work done in its repository, whichever project the session started in.
    """
    with open_snapshot(config.palace) as ledger:
        chosen = lookup.wing(ledger, wing) if wing else None
        paths_of = cache(partial(ProjectPaths, ledger))
        guests = _guests(ledger, chosen, paths_of) if chosen else set()
        entries = []
        found = sessions.latest(ledger, chosen, None, since, before, agent, guests)
        for session in _in_order(ledger, config, found)[:limit]:
            row = lookup.session(ledger, session.session_id)
            paths = paths_of(wings.find_current(ledger, session.wing))
            if chosen and row in guests:
                entries.append(_guest_entry(ledger, session, row, paths_of(chosen), paths))
            else:
                entries.append(_entry(ledger, session, row, paths, is_one_wing=bool(chosen)))
        return entries


def _in_order(ledger: Ledger, config: Config, found: list[Session]) -> list[Session]:
    """Put the last work on the current branch first, and the runs of scripts and agents last."""
    folder = config.current_folder
    on_branch = latest_on_branch(ledger, find_wing_here(ledger, config, folder), OWN, folder)
    current = last_to_work(ledger, on_branch)
    query = f"SELECT name FROM sessions s WHERE {IS_SIDE_RUN}"
    places = {name: 1 for (name,) in ledger.execute(query)} | (
        {current.name: -1} if current else {}
    )
    return sorted(found, key=lambda each: places.get(each.session_id, 0))


def _guests(ledger: Ledger, wing: int, paths_of: Callable[[int], ProjectPaths]) -> set[int]:
    """Find the other wings' sessions that edited, committed or opened a pull request in a wing."""
    paths = paths_of(wing)
    visits = place_queries.commits_by_others(ledger, wing)
    for index, top in enumerate([*paths.tops, *paths.worktrees]):
        if not any(is_within(top, outer) for outer in paths.tops[:index]):
            visits += place_queries.edits_by_others(ledger, wing, top)
    guests = {
        visit.session
        for visit in visits
        if paths.has_better_claim(normalised(visit.place), paths_of(visit.wing))
    }
    return guests | {
        visit.session
        for visit in place_queries.pull_requests_by_others(ledger, wing)
        if paths.is_remote_of(visit.place) and not paths_of(visit.wing).is_remote_of(visit.place)
    }


def _entry(
    ledger: Ledger, session: Session, row: int, paths: ProjectPaths, is_one_wing: bool
) -> LogEntry:
    """Build a session's entry. In one wing's log, it has nothing that is another repository's."""
    work = find_work_state(ledger, row, TEAM, paths)
    commits, requests = work.commits_elsewhere, work.pull_requests_elsewhere
    if is_one_wing:
        commits = [each for each in commits if not paths.other_repository_at(each.folder or "")]
        requests = [
            each
            for each in requests
            if paths.is_remote_of(each.url) is None
            and not paths.other_repository_at(each.folder or "")
        ]
    work.commits = sorted(work.commits + commits, key=lambda commit: commit.time)
    work.pull_requests += requests
    tickets = [each.name for each in work_queries.tickets(ledger, row, TEAM)]
    entry = _public_entry(session, work, paths, tickets)
    if (conclusion := conclusion_of(ledger, row, TEAM, _CONCLUSION)).text:
        entry = replace(entry, conclusion=Quote(conclusion.text, "assistant", conclusion.drawer))
    if not (test := last_test(ledger, row, TEAM)):
        return entry
    when = clock.to_iso(test.time)
    return replace(entry, last_test=LastTest(test.command, test.outcome, when, test.drawer))


def _guest_entry(
    ledger: Ledger, session: Session, row: int, paths: ProjectPaths, home: ProjectPaths
) -> LogEntry:
    """Build the entry of a session of the project `home`, with only what it did in this one."""
    work = WorkState("")
    commits = listed_once(work_queries.commits(ledger, row, TEAM), home)
    work.commits = [each for each in commits if each.folder and paths.holds(each.folder)]
    work.pull_requests = [
        each
        for each in work_queries.pull_requests(ledger, row, TEAM)
        if paths.is_remote_of(each.url) or (each.folder and paths.holds(each.folder))
    ]
    files = work_queries.edited_files(ledger, row, TEAM)
    work.files = paths.named([each for each in files if paths.holds(normalised(each.path))], "")
    return _public_entry(session, work, paths, [])


def _public_entry(
    session: Session, work: WorkState, paths: ProjectPaths, tickets: list[str]
) -> LogEntry:
    """Convert a session's work to the type that `Palace` returns, without its last test."""
    return LogEntry(
        session.session_id,
        session.wing,
        session.title,
        session.started,
        session.ended,
        work.branch or None,
        [public_commit(each, paths) for each in work.commits],
        [each.url for each in work.pull_requests],
        [file.path for file in work.files],
        None,
        list(map(public_task, work.open_tasks)),
        [file.path for file in work.uncommitted],
        session.saved_by,
        tickets,
    )

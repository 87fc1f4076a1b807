"""Implements `Palace.how`, `Palace.fix` and the viewer's list of recurring errors."""

from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.errors import PalaceError
from mempalace.projects.wing_choice import find_wing_here
from mempalace.store import lookup, wings
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_snapshot
from mempalace.store.scope import TEAM
from mempalace.store.texts import drawer_id_of
from mempalace.work.command_queries import Lookback, stored_call
from mempalace.work.fix import fixes, recurring
from mempalace.work.fix.occurrences import Search
from mempalace.work.fix.remarks import CLEAR
from mempalace.work.fix.similarity import error_words
from mempalace.work.how import finding
from mempalace.work.how.matching import Query
from mempalace.work.results import FixAttempt, RecurringError, WorkingCommand

_FOLLOWED = 30  # occurrences of an error
_ERRORS, _ATTEMPTS_PER_ERROR = 6, 3


def how(config: Config, words: str, wing: str | None) -> list[WorkingCommand]:
    """Find the commands that worked in a project and fit words such as `test` or `deploy`."""
    query = Query(words)
    if not query.words:
        raise PalaceError("Say what the command is for in a word or two, such as test or deploy.")
    with open_snapshot(config.palace) as ledger:
        found = finding.how(ledger, _lookback(ledger, config, wing), query)
        return [
            WorkingCommand(
                last.form.text,
                passes,
                failures,
                clock.to_iso(last.call.stored.time),
                drawer_id_of(ledger, last.call.stored.id),
                last.run.purpose.value,
                last.call.description,
                wings.wing_name(ledger, last.call.wing),
                starts,
                None if since is None else clock.to_iso(since),
                unknown,
            )
            for last, passes, failures, starts, unknown, since in found
        ]


def fix(config: Config, error: str, wing: str | None) -> list[FixAttempt]:
    """Find what was tried the earlier times that an error occurred, the best attempt first."""
    if not error.strip():
        raise PalaceError("The error is empty; give its text, or one line of it.")
    with open_snapshot(config.palace) as ledger:
        search = Search(ledger, _lookback(ledger, config, wing))
        tried = fixes.attempts_at(search, search.like_text(error), _FOLLOWED)
        words = error_words(error)
        tried = [each for each in tried if not fixes.is_about_another(each.attempt, words)]
        telling = [
            e for e in tried if e.went_well or e.attempt.has_steps or e.attempt.remark.fit >= CLEAR
        ]
        latest = [each for each in tried if each.attempt.occurrence.failure.is_certain][:1]
        return [_public_attempt(search, each, words) for each in telling or latest]


def recurring_errors(config: Config, wing: str) -> list[RecurringError]:
    """List the errors that a wing has met more than once, each with the best fixes tried."""
    errors = []
    with open_snapshot(config.palace) as ledger:
        search = Search(ledger, _lookback(ledger, config, wing))
        for group in recurring.recurring(search)[:_ERRORS]:
            latest, tried = group[0].failure, fixes.attempts_at(search, group, _FOLLOWED)
            attempts = [_public_attempt(search, each, latest.wording.words) for each in tried]
            best = [each for each in attempts if each.files or each.commands][:_ATTEMPTS_PER_ERROR]
            line, sessions = (
                search.line_of(group[0], latest.wording.words),
                recurring.sessions_of(group),
            )
            when, drawer = clock.to_iso(latest.time), _error_drawer(ledger, latest.message)
            errors.append(RecurringError(line, len(group), sessions, when, drawer, best))
    return errors


def _error_drawer(ledger: Ledger, failure: int) -> str:
    """Find the id of the drawer in which a failed call's output, or a pasted error, begins."""
    call = stored_call(ledger, failure)
    return drawer_id_of(ledger, call.result if call else failure)


def _public_attempt(search: Search, tried: fixes.Tried, error: frozenset[str]) -> FixAttempt:
    """Convert an attempt at an error with some words to the type that `Palace` returns."""
    ledger, attempt, remark = search.ledger, tried.attempt, tried.attempt.remark
    return FixAttempt(
        fixes.described(ledger, attempt),
        tried.outcome,
        clock.to_iso(attempt.first[1]),
        tried.drawer,
        tried.evidence,
        *fixes.steps_of(attempt),
        remark.text,
        search.line_of(attempt.occurrence, error),
        _error_drawer(ledger, attempt.occurrence.failure.message),
        attempt.session,
        wings.wing_name(ledger, attempt.occurrence.failure.wing),
        remark.role or None,
        remark.drawer or None,
    )


def _lookback(ledger: Ledger, config: Config, wing: str | None) -> Lookback:
    """Choose where to search: the named wing, else the current project's, else all wings."""
    if wing:
        return Lookback(TEAM, lookup.wing(ledger, wing))
    return Lookback(TEAM, find_wing_here(ledger, config, config.current_folder) or None)

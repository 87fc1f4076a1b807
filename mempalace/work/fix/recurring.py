"""Finds the errors that a project has met more than once, and the mistakes that agents repeat."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from mempalace.work.fix import failures
from mempalace.work.fix.attempts import Attempt, Ending, typed_form
from mempalace.work.fix.fixes import DescribedAttempt, attempts_at, quoted
from mempalace.work.fix.occurrences import Occurrence, Search
from mempalace.work.how.queries import commands_with
from mempalace.work.shell.outcomes import PASSED, judge_command

_GROUPS = 12  # recurring errors that are looked at
_FOLLOWED = 8  # occurrences of each
_RUNS = 40  # of a command, the latest first, among which a pass is looked for


class Mistake(NamedTuple):
    """A command that keeps failing, described with its remedy, and the latest use of that."""

    text: str
    time: int
    drawer: str


def recurring(search: Search) -> list[list[Occurrence]]:
    """Group a wing's failures by their error, with the errors of the most sessions first."""
    groups = []
    grouped: set[int] = set()
    for failure in search.failures():
        if failure.is_certain and failure.message not in grouped:
            group = [e for e in search.like_failure(failure) if e.failure.message not in grouped]
            grouped.update(each.failure.message for each in group)
            if len(group) > 1:
                groups.append(group)
    return sorted(groups, key=lambda group: (sessions_of(group), len(group)), reverse=True)


def sessions_of(group: list[Occurrence]) -> int:
    """Count the sessions in which an error occurred."""
    return len({each.failure.session for each in group})


def mistakes(search: Search) -> Iterator[Mistake]:
    """Yield the commands that failed in several sessions, each with the form that passed instead.

    Failures from before a command's last pass do not count.
    """
    for group in [each for each in recurring(search) if sessions_of(each) > 1][:_GROUPS]:
        tried = attempts_at(search, group, _FOLLOWED)
        detours = [each for each in tried if each.attempt.ending == Ending.WORKED_AROUND]
        if not (
            detours := [each for each in detours if each.attempt.has_passed and not each.files]
        ):
            continue
        best = _most_usual(detours)
        form = _common_form(search, group, best.attempt)
        if not _is_one_mistake(group, best.attempt, form):
            continue
        passed = _last_pass(search, form, best.attempt.added_words)
        sessions = sessions_of([each for each in group if each.failure.time > passed])
        kept = [word for word in best.attempt.next_form if word in form + best.attempt.added_words]
        if sessions > 1:
            wrong, right = quoted(" ".join(form)), quoted(" ".join(kept))
            text = f"{wrong} failed in {sessions} sessions; {right} passed"
            yield Mistake(text, best.attempt.first[1], best.drawer)


def _is_one_mistake(group: list[Occurrence], attempt: Attempt, form: list[str]) -> bool:
    """True if the words that some failed commands share are what was wrong with each of them."""
    removed = set(attempt.removed_words)
    if not form or (removed and removed.isdisjoint(form)):
        return False
    is_one_command = bool(frozenset.intersection(*(each.failure.names for each in group)))
    return is_one_command or form[0] in removed


def _most_usual(detours: list[DescribedAttempt]) -> DescribedAttempt:
    """Pick the way around a failure that was taken most often, or else the shortest."""
    times = Counter(tuple(each.attempt.added_words) for each in detours)
    usual = min(times, key=lambda added: (-times[added], len(added)))
    return next(each for each in detours if tuple(each.attempt.added_words) == usual)


def _common_form(search: Search, group: list[Occurrence], attempt: Attempt) -> list[str]:
    """Keep the words of an attempt's failed command that every failure of its group has."""
    form = attempt.failed_form
    for each in group:
        runs = failures.steps_at_fault(search.ledger, each.failure.message)
        theirs = {word for run in runs for word in typed_form(run)}
        form = [word for word in form if word in theirs]
    return form


def _last_pass(search: Search, form: list[str], remedy: list[str]) -> int:
    """Find when a command with these words last passed without its remedy, or return 0."""
    groups = [[word] for word in form if any(map(str.isalnum, word))]
    for call, _, _ in commands_with(search.ledger, groups, search.lookback, _RUNS):
        for run in judge_command(call.command, call.outcome, call.output()):
            words = typed_form(run)
            is_mended = bool(remedy) and Counter(form + remedy) <= Counter(words)
            is_same = words[:1] == form[:1] and {*form} <= {*words} and not is_mended
            if is_same and run.outcome == PASSED:
                return call.time
    return 0

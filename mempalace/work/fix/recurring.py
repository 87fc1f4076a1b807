"""Finds the errors that a project has met more than once, and the mistakes that agents repeat."""

from collections import Counter
from collections.abc import Iterator

from mempalace.core import clock
from mempalace.work.fix import failures
from mempalace.work.fix.attempts import Attempt, Ending
from mempalace.work.fix.fixes import Tried, attempts_at, quoted
from mempalace.work.fix.occurrences import Occurrence, Search
from mempalace.work.how.queries import commands_with
from mempalace.work.shell.outcomes import PASSED, judge_command

_GROUPS = 12  # recurring errors that are looked at
_FOLLOWED = 8  # occurrences of each
_RUNS = 40  # of a command, the latest first, among which a pass is looked for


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


def mistakes(search: Search) -> Iterator[tuple[str, Tried]]:
    """Describe the commands that failed in several sessions, each with the detour that passed.

    Failures from before a command's last pass do not count.
    """
    for group in [each for each in recurring(search) if sessions_of(each) > 1][:_GROUPS]:
        detours: dict[tuple[str, ...], list[Tried]] = {}
        for each in attempts_at(search, group, _FOLLOWED):
            attempt = each.attempt
            if attempt.is_detour and attempt.ending == Ending.PASSED and not attempt.edits:
                detours.setdefault(tuple(attempt.difference()[1]), []).append(each)
        if not detours:
            continue
        added = min(detours, key=lambda words: (-len(detours[words]), len(words)))
        usual = detours[added][0]
        form = _common_form(search, group, usual.attempt)
        passed = _last_pass(search, form, list(added)) if form else clock.LATEST
        if (sessions := sessions_of([each for each in group if each.failure.time > passed])) > 1:
            kept = [word for word in usual.attempt.next_form if word in (*form, *added)]
            wrong, right = quoted(" ".join(form)), quoted(" ".join(kept))
            yield f"{wrong} failed in {sessions} sessions; {right} passed", usual


def _common_form(search: Search, group: list[Occurrence], attempt: Attempt) -> list[str]:
    """List the words that some failed commands share, if those are what was wrong with each."""
    form = attempt.failed_form
    for each in group:
        runs = failures.steps_at_fault(search.ledger, each.failure.message)
        form = [word for word in form if any(word in failures.typed_form(run) for run in runs)]
    removed, _ = attempt.difference()
    if not form or (removed and set(removed).isdisjoint(form)):
        return []
    is_one_command = frozenset.intersection(*(each.failure.names for each in group))
    return form if is_one_command or form[0] in removed else []


def _last_pass(search: Search, form: list[str], remedy: list[str]) -> int:
    """Find when a command with these words last passed without its remedy, or return 0."""
    groups = [[word] for word in form if any(map(str.isalnum, word))]
    for call, _, _ in commands_with(search.ledger, groups, search.lookback, _RUNS):
        for run in judge_command(call.command, call.outcome, call.output()):
            words = failures.typed_form(run)
            is_mended = bool(remedy) and Counter(form + remedy) <= Counter(words)
            is_same = words[:1] == form[:1] and {*form} <= {*words} and not is_mended
            if is_same and run.outcome == PASSED:
                return call.time
    return 0

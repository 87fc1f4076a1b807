"""Recalls what was said and done when a command failed in the same way before."""

from mempalace.recall import recall_queries
from mempalace.recall.unasked.changes import changed_since
from mempalace.recall.unasked.state import Item, RecallState, RecallTrigger
from mempalace.recall.wakeup.page import day
from mempalace.store.scope import OWN
from mempalace.work.command_queries import Lookback
from mempalace.work.fix import failures
from mempalace.work.fix.fixes import Tried, attempts_at, described, is_about_another
from mempalace.work.fix.occurrences import Search
from mempalace.work.fix.remarks import CLEAR
from mempalace.work.fix.similarity import CLOSE
from mempalace.work.shell.outcomes import FAILED, UNKNOWN

_FOLLOWED = 12  # occurrences
_MOST_OTHERS = 2  # explanations, besides that of the best attempt


def earlier_attempts(state: RecallState, trigger: RecallTrigger) -> list[Item]:
    """List the best earlier attempt at a command's error, one that failed, and other remarks."""
    outcome = FAILED if trigger.has_failed else UNKNOWN  # not every agent reports a failure
    if not (failure := failures.of_command(trigger.command, outcome, trigger.text)):
        return []
    search = Search(state.ledger, Lookback(OWN, state.wing, state.now))
    found = search.like_failure(failure)
    if not failure.is_certain:  # a command that passes may print the start of what a failure did
        found = [e for e in found if e.likeness.in_kind >= CLOSE and e.likeness.is_whole]
    tried = attempts_at(search, found, _FOLLOWED)
    if any(each.drawer in state.usage.given for each in tried):
        return []
    tried = [
        e for e in tried if _carries_over(e, failure.names, trigger) and state.may_quote(e.drawer)
    ]
    tried = [each for each in tried if not is_about_another(each.attempt, failure.wording.words)]
    failed = [each for each in tried if each.outcome == FAILED]
    helpful = [
        e for e in tried if e not in failed and (e.went_well or e.attempt.remark.fit >= CLEAR)
    ]
    helpful.sort(key=lambda each: 2 * each.went_well + each.attempt.remark.fit, reverse=True)
    others = {e.attempt.remark.text: e for e in helpful if e.attempt.remark.fit > CLEAR}
    others.pop(helpful[0].attempt.remark.text if helpful else "", None)
    items = [_item(state, each, with_steps=True) for each in helpful[:1] + failed[:1]]
    return items + [_item(state, each, with_steps=False) for each in others.values()][:_MOST_OTHERS]


def _carries_over(tried: Tried, names: frozenset[str], trigger: RecallTrigger) -> bool:
    """True if an earlier attempt bears on the present failure, of the steps with these names.

    An edit mends only the very error. A wrong form of a command is wrong with other arguments too,
    if they have what was wrong, or the agent explained it.
    """
    attempt = tried.attempt
    failure, likeness, _ = attempt.occurrence
    if attempt.edits and (tried.went_well or tried.outcome == FAILED):
        return likeness.is_same
    if likeness.exact >= CLOSE:
        return tried.went_well or bool(failure.names & names)
    has_same_fault = all(word in trigger.command for word in attempt.difference()[0])
    return (tried.went_well and has_same_fault) or attempt.remark.fit > CLEAR


def _item(state: RecallState, tried: Tried, with_steps: bool) -> Item:
    """Format an earlier attempt: what was said, what was done, and what came of it."""
    ledger, attempt, remark = state.ledger, tried.attempt, tried.attempt.remark
    parts = [f"- {day(attempt.first[1])}"]
    if remark.text:
        speaker = recall_queries.speaker(ledger, remark.drawer, remark.role)
        parts.append(f'[{remark.drawer}] {speaker} said: "{remark.text}"')
    if with_steps and (tried.went_well or tried.outcome == FAILED):
        since = changed_since(state, tried.drawer, "") if attempt.edits else ""
        steps = described(ledger, attempt, is_unasked=True)
        parts.append(f"[{tried.drawer}] {steps}; {tried.evidence}.{since}")
    return Item(" ".join(parts), tried.drawer)

"""Recalls what was said and done when a command failed in the same way before."""

from mempalace.agents import registry
from mempalace.conversation.messages import Role
from mempalace.recall import recall_queries
from mempalace.recall.unasked.changes import changed_since
from mempalace.recall.unasked.state import Item, RecallState, RecallTrigger
from mempalace.recall.wakeup.page import day
from mempalace.store.scope import OWN
from mempalace.work.command_queries import Lookback
from mempalace.work.fix import failures
from mempalace.work.fix.attempts import Ending
from mempalace.work.fix.failure_index import Failure
from mempalace.work.fix.fixes import DescribedAttempt, attempts_at
from mempalace.work.fix.occurrences import Search
from mempalace.work.fix.similarity import CLOSE
from mempalace.work.shell.outcomes import FAILED, UNKNOWN

_FOLLOWED = 12  # occurrences
_MOST_OTHERS = 2  # attempts, besides the best one and one that failed
_SURE = 2  # the fit above which a remark explains the error beyond doubt


def earlier_attempts(state: RecallState, trigger: RecallTrigger) -> list[Item]:
    """List the best earlier attempts at a command's error, and one that did not help, if any."""
    outcome = FAILED if trigger.has_failed else UNKNOWN  # not every agent reports a failure
    if not (failure := failures.of_command(trigger.command, outcome, trigger.text)):
        return []
    search = Search(state.ledger, Lookback(OWN, state.wing, state.now))
    found = search.like_failure(failure)
    if not failure.is_certain:
        found = [each for each in found if each.likeness.in_kind >= CLOSE]
    tried = attempts_at(search, found, _FOLLOWED)
    if any(each.drawer in state.usage.given for each in tried):
        return []
    tried = [e for e in tried if _carries_over(e, failure, trigger) and state.may_quote(e.drawer)]
    helpful = [each for each in tried if each.went_well or each.remark.is_clear]
    helpful.sort(key=lambda each: 2 * each.went_well + each.remark.fit, reverse=True)
    best = [each for each in helpful if each.outcome != FAILED]
    others = [each for each in best[1:] if _adds_to(each, best[0])]
    failed = [each for each in tried if each.outcome == FAILED]
    if best and best[0].attempt.ending == Ending.WORKED_AROUND:
        failed = []
    items = [_attempt_item(state, each) for each in best[:1] + failed[:1]]
    items += [_attempt_item(state, e, _is_other_way(e, best[0])) for e in others[:_MOST_OTHERS]]
    return items


def _carries_over(tried: DescribedAttempt, failure: Failure, trigger: RecallTrigger) -> bool:
    """True if an earlier attempt bears on the present failure.

    An edit mends only the very error. A wrong form of a command is wrong with other arguments too,
    if they have what was wrong, or the agent explained it.
    """
    attempt = tried.attempt
    if tried.files and (tried.went_well or tried.outcome == FAILED):
        return tried.occurrence.likeness.is_same
    if tried.occurrence.likeness.exact >= CLOSE:
        return tried.went_well or bool(attempt.failure.names & failure.names)
    has_same_fault = all(word in trigger.command for word in attempt.removed_words)
    return (tried.went_well and has_same_fault) or tried.remark.fit > _SURE


def _adds_to(tried: DescribedAttempt, best: DescribedAttempt) -> bool:
    """True if an attempt has another explanation or another way around than the best one."""
    is_explained = tried.remark.fit > _SURE and tried.remark.text != best.remark.text
    return is_explained or _is_other_way(tried, best)


def _is_other_way(tried: DescribedAttempt, best: DescribedAttempt) -> bool:
    """True if an attempt went well with other words in its command than the best one."""
    added = set(tried.attempt.added_words)
    return tried.went_well and bool(added) and added.isdisjoint(best.attempt.added_words)


def _attempt_item(state: RecallState, tried: DescribedAttempt, with_steps: bool = True) -> Item:
    """Format an earlier attempt: what was said, what was done, and what came of it."""
    parts = []
    if remark := tried.remark.text:
        client = recall_queries.origin(state.ledger, tried.drawer).client
        is_user = tried.remark.role == Role.USER
        speaker = "The user" if is_user else registry.agent_named(client).assistant
        parts.append(f'[{tried.remark.drawer}] {speaker} said: "{remark}"')
    if with_steps and (tried.went_well or tried.outcome == FAILED):
        since = changed_since(state, tried.drawer, "") if tried.files else ""
        parts.append(f"[{tried.drawer}] {tried.own_text}; {tried.evidence}.{since}")
    return Item(f"- {day(tried.attempt.first[1])} {' '.join(parts)}", tried.drawer)

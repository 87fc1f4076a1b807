"""Recalls what was tried when a command failed in the same way before."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mempalace.recall.unasked.changes import changed_since
from mempalace.recall.unasked.state import Item, RecallState
from mempalace.recall.wakeup.page import day
from mempalace.store.scope import OWN
from mempalace.work.command_queries import Lookback
from mempalace.work.fix.same_failure import same_failure

if TYPE_CHECKING:
    from mempalace.work.fix.fixes import DescribedAttempt

_OUTCOMES = {"held": "It held then", "failed": "It did not help", "unknown": "Outcome unknown"}
_MOST_ATTEMPTS = 3


def earlier_attempts(state: RecallState, output: str) -> list[Item]:
    """List the best earlier attempts to fix a failure, including one that did not help, if any."""
    tried = same_failure(state.ledger, Lookback(OWN, state.wing, state.now), output)
    if any(each.drawer in state.usage.given for each in tried):
        return []
    distinct = {(each.own_text, each.outcome == "failed"): each for each in reversed(tried)}
    tried = [e for e in tried if e in distinct.values() and state.may_quote(e.drawer)]
    failed = [each for each in tried[_MOST_ATTEMPTS - 1 :] if each.outcome == "failed"]
    chosen = tried[: _MOST_ATTEMPTS - 1] + (failed or tried[_MOST_ATTEMPTS - 1 :])[:1]
    return [_attempt_item(state, each) for each in chosen]


def _attempt_item(state: RecallState, tried: DescribedAttempt) -> Item:
    """Format an earlier attempt at a fix, with its outcome and any files changed since."""
    since = changed_since(state, tried.drawer, "") if tried.files else ""
    told = f"{tried.own_text}. {_OUTCOMES[tried.outcome]}: {tried.evidence}."
    return Item(f"- {day(tried.time)} [{tried.drawer}] {told}{since}", tried.drawer)

"""What was tried when a command failed in the same way before."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mempalace.recall.unasked.situation import Item, RecallState
from mempalace.store.scope import OWN
from mempalace.work.command_queries import Lookback
from mempalace.work.fix.same_failure import same_failure

if TYPE_CHECKING:
    from mempalace.work.fix.fixes import Tried

_OUTCOMES = {"held": "It held then", "failed": "It did not help", "unknown": "Outcome unknown"}
_MOST = 3


def attempts(situation: RecallState, output: str) -> list[Item]:
    """The best, and one that failed if there is any: that is as much worth knowing."""
    tried = same_failure(situation.ledger, Lookback(OWN, situation.wing, situation.now), output)
    if any(each.drawer in situation.account.given for each in tried):
        return []
    distinct = {(each.own_text, each.outcome == "failed"): each for each in reversed(tried)}
    tried = [e for e in tried if e in distinct.values() and situation.may_quote(e.drawer)]
    failed = [each for each in tried[_MOST - 1 :] if each.outcome == "failed"]
    chosen = tried[: _MOST - 1] + (failed or tried[_MOST - 1 :])[:1]
    return [_item(situation, each) for each in chosen]


def _item(situation: RecallState, tried: Tried) -> Item:
    from mempalace.recall.unasked.changes import changed_since
    from mempalace.recall.wakeup.page import day

    since = changed_since(situation, tried.drawer, "") if tried.files else ""
    told = f"{tried.own_text}. {_OUTCOMES[tried.outcome]}: {tried.evidence}."
    return Item(f"- {day(tried.time)} [{tried.drawer}] {told}{since}", tried.drawer)

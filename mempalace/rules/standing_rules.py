"""The user's standing rules, and what else they asked to have remembered. Hooks may call this."""

from __future__ import annotations

from mempalace.core import clock
from mempalace.rules import rule_queries
from mempalace.rules.kinds import StatementKind
from mempalace.rules.rule_queries import Stated
from mempalace.store.connection import Ledger

_WINDOW = 100  # of each kind


class StandingRule:
    """`latest` is what holds. `members` are it and all that it stands above, the latest first."""

    def __init__(self, latest: Stated) -> None:
        self.latest = latest
        self.members = [latest]
        self.pins: list[Stated] = []
        self.is_retired = False

    @property
    def is_pinned(self) -> bool:
        return bool(self.pins) and not self.is_retired

    @property
    def earlier(self) -> list[Stated]:
        """What was said on its subject before, in other words."""
        return _each_once(self.members)[1:]


def current_rules(ledger: Ledger, wing: int, before: int | None = None) -> list[StandingRule]:
    """Those of a wing and those for every project: the pinned first, and then the latest."""
    rules = [rule for rule in all_rules(ledger, wing, before, _WINDOW) if not rule.is_retired]
    return sorted(rules, key=lambda rule: not rule.is_pinned)


def all_rules(
    ledger: Ledger, wing: int, before: int | None = None, window: int | None = None
) -> list[StandingRule]:
    """The latest first, retired ones too."""
    before = before or clock.LATEST
    found = _latest(ledger, wing, (StatementKind.RULE, StatementKind.ADDED), before, window)
    if not found:
        return []
    marks = rule_queries.marks(ledger, before)
    pins = {key: time for key, (mark, time) in marks.items() if mark == StatementKind.PINNED}
    found += _latest(ledger, wing, (StatementKind.CHANGE,), before, window)
    found += rule_queries.with_keys(
        ledger, wing, pins.keys() - {each.key for each in found}, before
    )
    # To pin a rule is to say it again.
    found.sort(key=lambda each: (max(each.timestamp, pins.get(each.key, 0)), each.order))
    retired = {key for key, (mark, _) in marks.items() if mark == StatementKind.RETIRED}
    rules = _by_subject(found, retired)
    for rule in rules:
        rule.pins = [each for each in rule.members if each.key in pins]
    return sorted(rules, key=lambda rule: rule.latest.order, reverse=True)


def remembered(
    ledger: Ledger, wing: int, before: int | None = None, limit: int = 10
) -> list[Stated]:
    """Notes, and what the user asked in a prompt to have remembered, the latest first."""
    found = _latest(ledger, wing, (StatementKind.NOTE,), before or clock.LATEST, limit)
    return _each_once(sorted(found, key=lambda each: each.order, reverse=True))[:limit]


def current_facts(
    ledger: Ledger, wing: int, before: int | None = None, limit: int = 20
) -> list[tuple[str, str, str, int, str | None, int]]:
    """Each one's subject, predicate, object, time, cited drawer and row, the latest first."""
    return rule_queries.facts(ledger, wing, before or clock.now(), limit)


def _latest(
    ledger: Ledger, wing: int, kinds: tuple[str, ...], before: int, limit: int | None
) -> list[Stated]:
    return [
        each
        for kind in kinds
        for scope in (wing, None)
        for each in rule_queries.latest(ledger, scope, kind, before, limit)
    ]


def _by_subject(found: list[Stated], retired: set[str]) -> list[StandingRule]:
    """Goes from the oldest on. Each statement takes over the rules on its subject."""
    from mempalace.rules.grammar.subjects import Subject

    rules: dict[int, StandingRule] = {}
    subjects = [Subject(each.text) for each in found]
    holders: dict[object, set[int]] = {}
    for number, (stated, subject) in enumerate(zip(found, subjects, strict=True)):
        near = {other for key in subject.keys for other in holders.get(key, ()) if other in rules}
        same = [other for other in sorted(near, reverse=True) if subject.is_same(subjects[other])]
        if stated.kind == StatementKind.CHANGE:
            same = [other for other in same if subject.differs_from(subjects[other])]
            if not same:
                continue
        rule = rules[number] = StandingRule(stated)
        rule.is_retired = stated.key in retired
        beneath = [each for other in same for each in rules.pop(other).members]
        rule.members += sorted(beneath, key=lambda each: each.order, reverse=True)
        for key in () if rule.is_retired else subject.keys:
            holders.setdefault(key, set()).add(number)
    return [*rules.values()]


def _each_once(found: list[Stated]) -> list[Stated]:
    once: dict[str, Stated] = {}
    for each in found:
        once.setdefault(" ".join(each.text.lower().split()).rstrip(".!"), each)
    return [*once.values()]

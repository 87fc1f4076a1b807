"""Reads the user's standing rules, and what they asked to have remembered. Hooks call this."""

from mempalace.core import clock
from mempalace.rules import rule_queries
from mempalace.rules.kinds import StatementKind
from mempalace.rules.rule_queries import CurrentFact, StoredStatement
from mempalace.store.connection import Ledger

_WINDOW = 100  # how many of the latest statements of each kind a hook reads


class StandingRule:
    """A rule with its history.

    `latest` is the statement that holds. `members` are that and all the statements that it
    replaced, the latest first.
    """

    def __init__(self, latest: StoredStatement) -> None:
        self.latest = latest
        self.members = [latest]
        self.pins: list[StoredStatement] = []
        self.is_retired = False

    @property
    def is_pinned(self) -> bool:
        """True if the rule or an earlier version of it is pinned, and the rule is not retired."""
        return bool(self.pins) and not self.is_retired

    @property
    def earlier(self) -> list[StoredStatement]:
        """The rule's earlier versions that were worded differently, the latest first."""
        return _without_repeats(self.members)[1:]


def current_rules(ledger: Ledger, wing: int, before: int | None = None) -> list[StandingRule]:
    """List the rules that hold in a wing, those for every project included.

    The pinned come first, and then the latest.
    """
    rules = [rule for rule in all_rules(ledger, wing, before, _WINDOW) if not rule.is_retired]
    return sorted(rules, key=lambda rule: not rule.is_pinned)


def all_rules(
    ledger: Ledger, wing: int, before: int | None = None, window: int | None = None
) -> list[StandingRule]:
    """List a wing's rules and those for every project, retired ones too, the latest first.

    `window` limits how many statements of each kind are read.
    """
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
    # A pinned rule counts as said again at the time of its pin.
    found.sort(key=lambda each: (max(each.timestamp, pins.get(each.key, 0)), each.order))
    retired = {key for key, (mark, _) in marks.items() if mark == StatementKind.RETIRED}
    rules = _group_by_subject(found, retired)
    for rule in rules:
        rule.pins = [each for each in rule.members if each.key in pins]
    return sorted(rules, key=lambda rule: rule.latest.order, reverse=True)


def remembered_notes(
    ledger: Ledger, wing: int, before: int | None = None, limit: int = 10
) -> list[StoredStatement]:
    """List notes, and what the user asked in a prompt to have remembered, the latest first."""
    found = _latest(ledger, wing, (StatementKind.NOTE,), before or clock.LATEST, limit)
    return _without_repeats(sorted(found, key=lambda each: each.order, reverse=True))[:limit]


def current_facts(
    ledger: Ledger, wing: int, before: int | None = None, limit: int = 20
) -> list[CurrentFact]:
    """List the user's facts that hold in a wing, the latest first."""
    return rule_queries.facts(ledger, wing, before or clock.now(), limit)


def _latest(
    ledger: Ledger, wing: int, kinds: tuple[str, ...], before: int, limit: int | None
) -> list[StoredStatement]:
    """Read the latest rules or notes of the given kinds, for a wing and for every project."""
    return [
        each
        for kind in kinds
        for owner in (wing, None)
        for each in rule_queries.latest(ledger, owner, kind, before, limit)
    ]


def _group_by_subject(found: list[StoredStatement], retired: set[str]) -> list[StandingRule]:
    """Merge what the user said on one subject into one rule, with later words replacing earlier."""
    # Imported late, so that a session's start loads the vocabulary only if there are rules.
    from mempalace.rules.grammar.subjects import Subject

    rules: dict[int, StandingRule] = {}
    subjects = [Subject(each.text) for each in found]
    rules_by_key: dict[object, set[int]] = {}
    for number, (stated, subject) in enumerate(zip(found, subjects, strict=True)):
        near = {
            other for key in subject.keys for other in rules_by_key.get(key, ()) if other in rules
        }
        same = [other for other in sorted(near, reverse=True) if subject.is_same(subjects[other])]
        if stated.kind == StatementKind.CHANGE:
            same = [other for other in same if subject.differs_from(subjects[other])]
            if not same:
                continue
        rule = rules[number] = StandingRule(stated)
        rule.is_retired = stated.key in retired
        replaced = [each for other in same for each in rules.pop(other).members]
        rule.members += sorted(replaced, key=lambda each: each.order, reverse=True)
        if not rule.is_retired:
            for key in subject.keys:
                rules_by_key.setdefault(key, set()).add(number)
    return list(rules.values())


def _without_repeats(found: list[StoredStatement]) -> list[StoredStatement]:
    """Drop the rules or notes that repeat one before them but for case, spacing or a final stop."""
    once: dict[str, StoredStatement] = {}
    for each in found:
        once.setdefault(" ".join(each.text.lower().split()).rstrip(".!"), each)
    return list(once.values())

"""Works out which rules and learned facts hold, from all that was stated. Hooks call this."""

from __future__ import annotations

from collections.abc import Iterator

from mempalace.core import clock
from mempalace.rules import rule_queries
from mempalace.rules.kinds import RULES, USER_AUTHOR, StatementKind
from mempalace.rules.rule_queries import CurrentFact, Marks, StoredStatement
from mempalace.store.connection import Ledger

_WINDOW = 200  # how many of the latest statements of each kind a hook reads


class StandingRule:
    """A rule or learned fact, with each time that it was said.

    `first` is the statement that gives its wording and its id. `replaced` are the rules that it
    took the place of, the latest first.
    """

    def __init__(self, members: list[StoredStatement], marks: Marks) -> None:
        self.members = sorted(members, key=_precedence)
        self.first = self.members[0]
        self.last_said = max(each.order for each in members)
        self.replaced: list[StandingRule] = []
        keys = [each.key for each in members]
        edits = [marks.edits[key] for key in keys if key in marks.edits]
        self.text = max(edits)[1] if edits else self.first.text
        self.is_edited = bool(edits)
        marked, mark = max((marks.states.get(key, (0, "")) for key in keys), default=(0, ""))
        self.is_pinned = mark == StatementKind.PINNED
        # Saying a retired rule again brings it back, and pinning one counts as saying it again.
        self.is_retired = mark == StatementKind.RETIRED and marked > self.timestamp
        self.order = (max(self.timestamp, marked if self.is_pinned else 0), self.last_said)

    @property
    def timestamp(self) -> int:
        """When the rule was last said."""
        return self.last_said[0]

    @property
    def sources(self) -> list[str]:
        """The drawer of each message that says the rule, beginning with that of `first`."""
        return list(dict.fromkeys(each.drawer_id for each in self.members))

    @property
    def times_said(self) -> int:
        """In how many messages the rule was said. Recording it as a note does not count again."""
        return max(1, len({e.message for e in self.members if e.kind != StatementKind.ADDED}))

    @property
    def is_tentative(self) -> bool:
        """True if the rule may have been meant for one task, and nothing has confirmed it since."""
        is_confirmed = self.times_said > 1 or self.is_pinned or self.is_edited
        return not is_confirmed and all(e.kind == StatementKind.TENTATIVE for e in self.members)


def current_rules(
    ledger: Ledger, wing: int, before: int | None = None, kinds: tuple[str, ...] = RULES
) -> list[StandingRule]:
    """List the rules, or with other `kinds` the facts, that hold in a wing.

    The pinned come first, then the most repeated, then the latest.
    """
    rules = [r for r in all_rules(ledger, wing, before, _WINDOW, kinds) if not r.is_retired]
    return sorted(rules, key=lambda rule: (rule.is_pinned, rule.times_said), reverse=True)


def all_rules(
    ledger: Ledger,
    wing: int,
    before: int | None = None,
    window: int | None = None,
    kinds: tuple[str, ...] = RULES,
) -> list[StandingRule]:
    """List a wing's rules and those for every project, retired ones too, the latest first.

    `window` limits how many statements of each kind are read.
    """
    before = before or clock.LATEST
    found = _latest(ledger, wing, kinds, before, window)
    if not found:
        return []
    marks = rule_queries.marks(ledger, before)
    pinned = {key for key, (_, mark) in marks.states.items() if mark == StatementKind.PINNED}
    older = rule_queries.with_keys(ledger, wing, pinned - {each.key for each in found}, before)
    found += (each for each in older if each.kind in kinds)
    rules = _without_replaced([StandingRule(group, marks) for group in _group_repeats(found)])
    return sorted(rules, key=lambda rule: rule.last_said, reverse=True)


def remembered_notes(
    ledger: Ledger, wing: int, before: int | None = None, limit: int = 10
) -> list[StoredStatement]:
    """List notes, and what the user asked in a prompt to have remembered, the latest first."""
    found = _latest(ledger, wing, (StatementKind.NOTE,), before or clock.LATEST, limit)
    once: dict[str, StoredStatement] = {}
    for each in sorted(found, key=lambda each: each.order, reverse=True):
        once.setdefault(normalized(each.text), each)
    return list(once.values())[:limit]


def current_facts(
    ledger: Ledger, wing: int, before: int | None = None, limit: int = 20
) -> list[CurrentFact]:
    """List the facts that were added by hand and hold in a wing, the latest first."""
    return rule_queries.facts(ledger, wing, before or clock.now(), limit)


def normalized(text: str) -> str:
    """Reduce a statement to a form that ignores case, spacing and a final stop."""
    return " ".join(text.casefold().split()).rstrip(".!。")


def _latest(
    ledger: Ledger, wing: int, kinds: tuple[str, ...], before: int, limit: int | None
) -> list[StoredStatement]:
    """Read the latest statements of the given kinds, for a wing and for every project."""
    return [
        each
        for kind in kinds
        for owner in (wing, None)
        for each in rule_queries.latest(ledger, owner, kind, before, limit)
    ]


def _precedence(stated: StoredStatement) -> tuple[bool, int, bool]:
    """Sort a rule's statements: one that the user added, then the earliest.

    Of two from one prompt, a quoting note comes first, since its wording stands alone.
    """
    is_users_own = stated.kind == StatementKind.ADDED and stated.author == USER_AUTHOR
    return not is_users_own, stated.timestamp, not stated.quote


def _group_repeats(found: list[StoredStatement]) -> list[list[StoredStatement]]:
    """Put the statements that say the same thing into one group."""
    groups = {each: [each] for each in found}
    for one, other in _same_pairs(found):
        kept, absorbed = groups[one], groups[other]
        if kept is not absorbed:
            kept += absorbed
            groups.update(dict.fromkeys(absorbed, kept))
    return [group for each, group in groups.items() if group[0] is each]


def _same_pairs(found: list[StoredStatement]) -> Iterator[tuple[StoredStatement, StoredStatement]]:
    """Yield pairs that have the same wording or the same place, or that a model took for one."""
    first_with: dict[object, StoredStatement] = {}
    by_message: dict[int, list[StoredStatement]] = {}
    for each in found:
        for sign in ((each.wing, normalized(each.text)), each.key, each.repeats or each.key):
            yield first_with.setdefault(sign, each), each
        by_message.setdefault(each.message, []).append(each)
    for together in by_message.values():
        for plain in (each for each in together if not each.quote):
            overlapping = [each for each in together if each.quote and each.overlaps(plain)]
            # A model may quote several sentences for one rule, or one sentence for several.
            if len(overlapping) == 1 and not _spans_two(overlapping[0], together):
                yield plain, overlapping[0]


def _spans_two(learned: StoredStatement, together: list[StoredStatement]) -> bool:
    """True if a statement's quotation takes in more than one of a prompt's plain rules."""
    return sum(not each.quote and each.overlaps(learned) for each in together) > 1


def _without_replaced(rules: list[StandingRule]) -> list[StandingRule]:
    """Move each rule that a later one contradicts beneath that one, and return the rest.

    Both stand if the earlier is pinned, or the later may be for one task only.
    """
    by_key = {each.key: rule for rule in rules for each in rule.members}
    successors: dict[StandingRule, StandingRule] = {}
    for rule in rules:
        for other in (by_key[each.replaces] for each in rule.members if each.replaces in by_key):
            earlier, later = sorted((rule, other), key=lambda each: each.order)
            if earlier.order < later.order and not (earlier.is_pinned or later.is_tentative):
                successors[earlier] = later
    for earlier in sorted(successors, key=lambda each: each.order, reverse=True):
        holder = successors[earlier]
        while holder in successors:
            holder = successors[holder]
        holder.replaced.append(earlier)
    return [rule for rule in rules if rule not in successors]

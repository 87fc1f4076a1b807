"""Lists the user's standing rules and learned facts, and adds, pins, edits and retires them.

Each change is a note, so it is masked, exported, synced and salvaged as any other.
"""

from contextlib import suppress

from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.errors import NotFoundError, PalaceError
from mempalace.projects.wing_choice import find_wing_here
from mempalace.rules import rule_queries, topics
from mempalace.rules.kinds import FACTS, RULES, USER_AUTHOR, StatementKind
from mempalace.rules.quoting_notes import ROOM
from mempalace.rules.results import Rule, most_important_first
from mempalace.rules.standing_rules import StandingRule, all_rules, normalized
from mempalace.screen.by_hand import open_writer
from mempalace.store import lookup, notes, superseding, wings
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_snapshot

ALL_PROJECTS = "all-projects"  # the wing for rules that must outlast any one project's wing

_LISTED = 5


class Rules:
    """The user's standing rules and the facts that were learned, as `Palace.rules`.

    Where a method takes `which`, that is a rule's drawer id or the start of it, or words from the
    rule, or both. It may name a learned fact too.
    """

    def __init__(self, config: Config) -> None:
        self._config = config

    def __call__(
        self,
        *,
        wing: str | None = None,
        retired: bool = False,
        facts: bool = False,
        tentative: bool = False,
    ) -> list[Rule]:
        """List the rules, or the learned `facts`, that hold or are `retired`, the latest first.

        With `tentative`, it lists instead the rules that may have been meant for one task only.
        Without a `wing` they are those of the current project, or outside one those of all.
        """
        with open_snapshot(self._config.palace) as ledger:
            found = _rules_of_wings(ledger, self._wings(ledger, wing), FACTS if facts else RULES)
            return [
                _public(ledger, rule)
                for rule in found
                if rule.is_retired == retired and (retired or rule.is_tentative == tentative)
            ]

    def wing_here(self) -> str | None:
        """Return the name of the current project's wing, if it has one."""
        with open_snapshot(self._config.palace) as ledger:
            here = find_wing_here(ledger, self._config, self._config.current_folder)
            return wings.wing_name(ledger, here) if here else None

    def markdown(self, *, wing: str | None = None) -> str:
        """Format the rules as a section for a CLAUDE.md, pinned ones first; empty if none."""
        sections: dict[str | None, list[str]] = {}
        for rule in most_important_first(self(wing=wing)):
            sections.setdefault(rule.wing, []).append(f"- {' '.join(rule.text.split())}\n")
        headings = {name: f"Rules for {name or 'all projects'}" for name in sections}
        return "\n".join(f"## {headings[name]}\n\n{''.join(sections[name])}" for name in sections)

    def add(
        self,
        text: str,
        *,
        wing: str | None = None,
        everywhere: bool = False,
        pinned: bool = False,
        author: str = USER_AUTHOR,
    ) -> Rule:
        """Add a standing rule for one project, by default the current one, or for all projects."""
        if wing and everywhere:
            raise PalaceError("A rule is for one project or for all; leave one of the two out.")
        with open_writer(self._config) as writer:
            ledger = writer.ledger
            text = writer.name("rule", text)
            home = writer.wing(ALL_PROJECTS if everywhere else wing)
            owner = None if everywhere or wing == ALL_PROJECTS else home
            if not (rule := _find_added(ledger, home, text, owner)):
                topic = topics.RULE if owner else topics.RULE_EVERYWHERE
                author = writer.name("author", author)
                notes.add(
                    ledger, text, notes.NoteLabel(home, ROOM, author, clock.now(), topic=topic)
                )
                rule = _find_added(ledger, home, text, owner)
            if not rule:
                raise PalaceError("A rule on that subject has a later date; retire it first.")
            if pinned and not rule.is_pinned:
                _add_marks(ledger, rule, StatementKind.PINNED)
            return _reread(ledger, rule)

    def pin(self, which: str, *, wing: str | None = None) -> Rule:
        """Pin a rule so that new sessions are told it first, even if it was retired or replaced."""
        return self._change(which, wing, StatementKind.PINNED)

    def unpin(self, which: str, *, wing: str | None = None) -> Rule:
        """Take a rule's pin away. The rule still holds."""
        return self._change(which, wing, StatementKind.UNPINNED)

    def retire(self, which: str, *, wing: str | None = None) -> Rule:
        """Stop giving agents a rule and the rules that it replaced. The text stays saved."""
        return self._change(which, wing, StatementKind.RETIRED)

    def edit(self, which: str, text: str, *, wing: str | None = None) -> Rule:
        """Give a rule a new wording. It keeps its source, its pin and its count."""
        return self._change(which, wing, StatementKind.EDITED, text)

    def _change(self, which: str, wing: str | None, mark: StatementKind, text: str = "") -> Rule:
        """Pin, unpin, edit or retire a rule, and return it as it then is."""
        with open_snapshot(self._config.palace) as ledger:
            self._find(ledger, which, wing)  # a wrong id must not create a palace
        with open_writer(self._config) as writer:
            rule = self._find(writer.ledger, which, wing)
            wording = writer.name("rule", text) if mark == StatementKind.EDITED else ""
            _add_marks(writer.ledger, rule, mark, wording)
            if mark == StatementKind.RETIRED:
                for earlier in rule.replaced:
                    if earlier.first.wing == rule.first.wing:
                        _add_marks(writer.ledger, earlier, mark)
            return _reread(writer.ledger, rule)

    def _find(self, ledger: Ledger, which: str, wing: str | None) -> StandingRule:
        """Find the one rule that an id or some of its words identify, preferring rules in force."""
        first, _, rest = which.strip().partition(" ")
        if not first:
            raise PalaceError("No rule is named; give its id, or some of its words.")
        name = ""
        if len(first) > 3:  # a shorter word would be the start of an id too easily
            with suppress(PalaceError):
                name = lookup.drawer_id(ledger, lookup.drawer(ledger, first))
        chosen = rule_queries.wings_with_rules(ledger) if name else self._wings(ledger, wing)
        words = normalized(rest if name else which)

        def is_named(rule: StandingRule) -> bool:
            has_words = all(word in rule.text.casefold() for word in words.split())
            return has_words and (not name or name in rule.sources)

        rules = _rules_of_wings(ledger, chosen, RULES) + _rules_of_wings(ledger, chosen, FACTS)
        in_force = [rule for rule in rules if is_named(rule) and not rule.is_retired]
        every = [each for rule in rules for each in (rule, *rule.replaced) if is_named(each)]
        exact = [rule for rule in every if normalized(rule.text) == words]
        return _only(exact if len(exact) == 1 else in_force or every, which)

    def _wings(self, ledger: Ledger, wing: str | None) -> list[int]:
        """Choose the wings to read: the named one, else the current one, else all with rules."""
        if wing:
            return [lookup.wing(ledger, wing)]
        here = find_wing_here(ledger, self._config, self._config.current_folder)
        return [here] if here else rule_queries.wings_with_rules(ledger)


def _rules_of_wings(
    ledger: Ledger, chosen: list[int], kinds: tuple[str, ...]
) -> list[StandingRule]:
    """List the rules of these wings, the latest first. A rule for all projects is given once."""
    views = chosen if len(chosen) == 1 else [*chosen, 0]
    once = {rule.first.key: rule for wing in views for rule in all_rules(ledger, wing, kinds=kinds)}
    return sorted(once.values(), key=lambda rule: rule.last_said, reverse=True)


def _only(matches: list[StandingRule], which: str) -> StandingRule:
    """Return the only rule that matched, or raise an error if none or several did."""
    if not matches:
        raise NotFoundError(f"No rule goes by {which!r}; `mempalace rules` lists them with ids.")
    if len(matches) > 1:
        examples = "; ".join(f"{r.first.drawer_id} {r.text[:60]}" for r in matches[:_LISTED])
        raise PalaceError(f"Several rules go by {which!r} ({examples}); give an id and some words.")
    return matches[0]


def _find_added(ledger: Ledger, wing: int, text: str, owner: int | None) -> StandingRule | None:
    """Find the rule in force that was added by hand with this text, for a wing or for all wings."""
    wanted = (StatementKind.ADDED, text, owner)
    for rule in all_rules(ledger, wing):
        if not rule.is_retired and any((e.kind, e.text, e.wing) == wanted for e in rule.members):
            return rule
    return None


def _add_marks(ledger: Ledger, rule: StandingRule, mark: StatementKind, wording: str = "") -> None:
    """Save notes that record a change to a rule, and that searches leave out.

    Each time that it was said gets one, so that the change outlasts any one of them. Only an edit
    has the rule's words.
    """
    moment = max(clock.now(), rule.order[0] + 1)
    for stated in rule.members:
        if stated.wing == rule.first.wing:
            home = notes.label_of(ledger, lookup.drawer(ledger, stated.drawer_id)).wing
            label = notes.NoteLabel(home, ROOM, USER_AUTHOR, moment, topic=f"{mark} {stated.key}")
            text = wording or f"{mark.capitalize()} a rule in drawer {stated.drawer_id}."
            superseding.supersede_message(ledger, notes.add(ledger, text, label))


def _reread(ledger: Ledger, changed: StandingRule) -> Rule:
    """Read a rule again after a change, as the type that `Palace` returns."""
    first = changed.first
    rules = all_rules(ledger, first.wing or 0, kinds=FACTS if first.kind in FACTS else RULES)
    holders = (r for r in rules for each in (r, *r.replaced) if first in each.members)
    return _public(ledger, next(holders))


def _public(ledger: Ledger, rule: StandingRule) -> Rule:
    """Convert a rule to the type that `Palace` returns."""
    first = rule.first
    return Rule(
        text=rule.text,
        timestamp=clock.to_iso(rule.timestamp),
        drawer_id=first.drawer_id,
        wing=wings.wing_name(ledger, first.wing) if first.wing else None,
        author=first.author,
        is_pinned=rule.is_pinned,
        is_retired=rule.is_retired,
        earlier=[_public(ledger, each) for each in rule.replaced],
        is_learned=first.is_learned,
        is_tentative=rule.is_tentative,
        quote=first.quote if first.is_learned else None,
        times_said=rule.times_said,
        sources=rule.sources,
    )

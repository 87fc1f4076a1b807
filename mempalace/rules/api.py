"""Lists the user's standing rules, and adds, pins and retires them.

Each change is a note, so it is masked, exported, synced and salvaged as any other.
"""

from contextlib import suppress
from typing import NamedTuple

from mempalace.core import clock
from mempalace.core.config import Config
from mempalace.core.errors import NotFoundError, PalaceError
from mempalace.projects.wing_choice import find_wing_here
from mempalace.rules import rule_queries, statements
from mempalace.rules.grammar.vocabulary import REPEALS, has, plain
from mempalace.rules.kinds import StatementKind
from mempalace.rules.results import Rule
from mempalace.rules.rule_queries import StoredStatement
from mempalace.rules.standing_rules import StandingRule, all_rules
from mempalace.screen.by_hand import Writer, open_writer
from mempalace.store import lookup, notes, superseding, wings
from mempalace.store.connection import Ledger
from mempalace.store.opening import open_snapshot

ROOM = "rules"
ALL_PROJECTS = "all-projects"  # the wing for rules that must outlast any one project's wing

_LISTED = 5


class _Match(NamedTuple):
    """A statement that the user's words or id picked, and the rule that it is part of."""

    rule: StandingRule
    statement: StoredStatement


class Rules:
    """The user's standing rules, as `Palace.rules`.

    Where a method takes `which`, that is a rule's drawer id or the start of it, or words from the
    rule, or both.
    """

    def __init__(self, config: Config) -> None:
        self._config = config

    def __call__(self, *, wing: str | None = None, retired: bool = False) -> list[Rule]:
        """List the rules that hold, or the `retired` ones, the latest first.

        Without a `wing` they are those of the current project, or outside one those of all.
        """
        with open_snapshot(self._config.palace) as ledger:
            found = _rules_of_wings(ledger, self._wings(ledger, wing))
            return [_public(ledger, rule) for rule in found if rule.is_retired == retired]

    def wing_here(self) -> str | None:
        """Return the name of the current project's wing, if it has one."""
        with open_snapshot(self._config.palace) as ledger:
            here = find_wing_here(ledger, self._config, self._config.current_folder)
            return wings.wing_name(ledger, here) if here else None

    def markdown(self, *, wing: str | None = None) -> str:
        """Format the rules as a section for a CLAUDE.md, pinned ones first; empty if none."""
        sections: dict[str | None, list[str]] = {}
        for rule in sorted(self(wing=wing), key=lambda rule: not rule.is_pinned):
            if not (rule.earlier and has(plain(rule.text), REPEALS)):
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
        author: str = statements.USER_AUTHOR,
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
                topic = statements.RULE if owner else statements.RULE_EVERYWHERE
                author = writer.name("author", author)
                notes.add(
                    ledger, text, notes.NoteLabel(home, ROOM, author, clock.now(), topic=topic)
                )
                rule = _find_added(ledger, home, text, owner)
            if not rule:
                raise PalaceError("A rule on that subject has a later date; retire it first.")
            if pinned and not rule.is_pinned:
                _add_mark(writer, rule.latest, StatementKind.PINNED)
            return _reread(ledger, home, rule.latest)

    def pin(self, which: str, *, wing: str | None = None) -> Rule:
        """Pin a rule so that new sessions are told it first, even if it was retired or replaced."""
        return self._change(which, wing, StatementKind.PINNED)

    def unpin(self, which: str, *, wing: str | None = None) -> Rule:
        """Take a rule's pin away. The rule still holds."""
        return self._change(which, wing, StatementKind.UNPINNED)

    def retire(self, which: str, *, wing: str | None = None) -> Rule:
        """Stop giving agents a rule and the rules that it replaced. The text stays saved."""
        return self._change(which, wing, StatementKind.RETIRED)

    def _change(self, which: str, wing: str | None, mark: StatementKind) -> Rule:
        """Pin, unpin or retire a rule, and return it as it then is."""
        with open_snapshot(self._config.palace) as ledger:
            self._find(ledger, which, wing)  # a wrong id must not create a palace
        with open_writer(self._config) as writer:
            rule, stated = self._find(writer.ledger, which, wing)
            if mark == StatementKind.PINNED:
                changed = [stated]
            elif mark == StatementKind.UNPINNED:
                changed = rule.pins
            else:
                beneath = rule.members if stated is rule.latest else [stated]
                changed = [each for each in beneath if each.wing == stated.wing]
            for each in changed:
                _add_mark(writer, each, mark)
            return _reread(writer.ledger, stated.wing or 0, stated)

    def _find(self, ledger: Ledger, which: str, wing: str | None) -> _Match:
        """Find the one rule that an id or some of its words identify, preferring rules in force."""
        first, _, rest = which.strip().partition(" ")
        if not first:
            raise PalaceError("No rule is named; give its id, or some of its words.")
        name = ""
        if len(first) > 3:  # a shorter word would be the start of an id too easily
            with suppress(PalaceError):
                name = lookup.drawer_id(ledger, lookup.drawer(ledger, first))
        chosen = rule_queries.wings_with_rules(ledger) if name else self._wings(ledger, wing)
        words = (rest if name else which).casefold().split()
        matches = [
            _Match(rule, each)
            for rule in _rules_of_wings(ledger, chosen)
            for each in rule.members
            if name in ("", each.drawer_id) and all(word in each.text.casefold() for word in words)
        ]
        current = [match for match in matches if match.statement is match.rule.latest]
        in_force = [match for match in current if not match.rule.is_retired]
        return _only(in_force or current or matches, which)

    def _wings(self, ledger: Ledger, wing: str | None) -> list[int]:
        """Choose the wings to read: the named one, else the current one, else all with rules."""
        if wing:
            return [lookup.wing(ledger, wing)]
        here = find_wing_here(ledger, self._config, self._config.current_folder)
        return [here] if here else rule_queries.wings_with_rules(ledger)


def _rules_of_wings(ledger: Ledger, chosen: list[int]) -> list[StandingRule]:
    """List the rules of these wings, the latest first. A rule for all projects is given once."""
    views = chosen if len(chosen) == 1 else [*chosen, 0]
    once = {rule.latest.key: rule for wing in views for rule in all_rules(ledger, wing)}
    return sorted(once.values(), key=lambda rule: rule.latest.order, reverse=True)


def _only(matches: list[_Match], which: str) -> _Match:
    """Return the only rule that matched, or raise an error if none or several did."""
    if not matches:
        raise NotFoundError(f"No rule goes by {which!r}; `mempalace rules` lists them with ids.")
    if len(matches) > 1:
        examples = "; ".join(f"{each.drawer_id} {each.text[:60]}" for _, each in matches[:_LISTED])
        raise PalaceError(f"Several rules go by {which!r} ({examples}); give an id and some words.")
    return matches[0]


def _find_added(ledger: Ledger, wing: int, text: str, owner: int | None) -> StandingRule | None:
    """Find the rule in force that was added by hand with this text, for a wing or for all wings."""
    for rule in all_rules(ledger, wing):
        is_added = rule.latest.kind == StatementKind.ADDED and not rule.is_retired
        if is_added and rule.latest.text == text and rule.latest.wing == owner:
            return rule
    return None


def _add_mark(writer: Writer, stated: StoredStatement, mark: StatementKind) -> None:
    """Save a note that records the pinning, unpinning or retiring of a rule.

    The note names its rule and does not quote it, and is left out of searches.
    """
    ledger = writer.ledger
    home = notes.label_of(ledger, lookup.drawer(ledger, stated.drawer_id)).wing
    moment = max(clock.now(), stated.timestamp + 1)
    label = notes.NoteLabel(
        home, ROOM, statements.USER_AUTHOR, moment, topic=f"{mark} {stated.key}"
    )
    note = notes.add(ledger, f"{mark.capitalize()} a rule in drawer {stated.drawer_id}.", label)
    superseding.supersede_message(ledger, note)


def _reread(ledger: Ledger, wing: int, stated: StoredStatement) -> Rule:
    """Read a rule again after a change, given one of its wordings, as the type `Palace` returns."""
    holders = (r for r in all_rules(ledger, wing) if any(s.key == stated.key for s in r.members))
    gone = StandingRule(stated)  # a change of mind is in no rule once its own rule is gone
    gone.is_retired = True
    return _public(ledger, next(holders, gone))


def _public(ledger: Ledger, rule: StandingRule) -> Rule:
    """Convert a rule to the type that `Palace` returns."""
    latest = rule.latest
    return Rule(
        latest.text,
        clock.to_iso(latest.timestamp),
        latest.drawer_id,
        wings.wing_name(ledger, latest.wing) if latest.wing else None,
        latest.author,
        rule.is_pinned,
        rule.is_retired,
        [_public(ledger, StandingRule(each)) for each in rule.earlier],
    )
